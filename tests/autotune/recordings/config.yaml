# Three of the suite's kernels. Their files are copies from tuned/search/recordings/, after scripts/bench-search record.
targets: [x86-64-v3]
workloads:
  - {name: vgg-pool3, op: max, shape: [8, 256, 56, 56], kernel: 2, stride: 2}
  - {name: yolo-spp, op: max, shape: [1, 512, 19, 19], kernel: 13, stride: 1, padding: 6, passes: backward}
  - {name: resnet-stem-b1, op: max, shape: [1, 64, 112, 112], kernel: 3, stride: 2, padding: 1, passes: backward,
     layout: channels_last}
