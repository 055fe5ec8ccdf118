# Ten of the suite's kernels, for repeated tunings. The last five have some of its largest spaces.
threads: 1
budget: 5s
workloads:
  - {name: resnet-stem-b1, op: max, shape: [1, 64, 112, 112], kernel: 3, stride: 2, padding: 1, layout: channels_last,
     passes: backward}
  - {name: resnet-stem-b32, op: max, shape: [32, 64, 112, 112], kernel: 3, stride: 2, padding: 1, passes: forward_training}
  - {name: vgg-pool3, op: max, shape: [8, 256, 56, 56], kernel: 2, stride: 2}
  - {name: yolo-spp, op: max, shape: [1, 512, 19, 19], kernel: 13, stride: 1, padding: 6, passes: backward}
  - {name: pointnet-head, op: max, shape: [8, 1024, 1024], kernel: global}
  - {name: alexnet-pool2, op: max, shape: [8, 192, 27, 27], kernel: 3, stride: 2, layout: channels_last, passes: backward}
  - {name: googlenet-branch, op: max, shape: [8, 480, 14, 14], kernel: 3, stride: 1, padding: 1, layout: channels_last,
     passes: forward_training}
  - {name: yolo-sppf, op: max, shape: [1, 256, 20, 20], kernel: 5, stride: 1, padding: 2, layout: channels_last}
  - {name: inception-branch, op: avg, shape: [8, 288, 35, 35], kernel: 3, stride: 1, padding: 1, divisor: valid,
     layout: channels_last}
  - {name: i3d-branch, op: max, shape: [1, 192, 8, 28, 28], kernel: 3, stride: 1, padding: 1, layout: channels_last}
