# Some of the suite's kernels, for repeated tunings: four with small spaces, and then all 16 with over 800 schedules.
threads: 1
budget: 5s
defaults: {layout: channels_last, passes: [forward, forward_training, backward]}
workloads:
  - {name: resnet-stem-b1, op: max, shape: [1, 64, 112, 112], kernel: 3, stride: 2, padding: 1, passes: backward}
  - {name: vgg-pool3, op: max, shape: [8, 256, 56, 56], kernel: 2, stride: 2, layout: channels_first, passes: forward}
  - {name: yolo-spp, op: max, shape: [1, 512, 19, 19], kernel: 13, stride: 1, padding: 6, layout: channels_first,
     passes: backward}
  - {name: pointnet-head, op: max, shape: [8, 1024, 1024], kernel: global, layout: channels_first, passes: forward}
  - {name: alexnet-pool2, op: max, shape: [8, 192, 27, 27], kernel: 3, stride: 2, passes: backward}
  - {name: googlenet-pool3, op: max, shape: [8, 480, 28, 28], kernel: 3, stride: 2, ceil_mode: true}
  - {name: googlenet-branch, op: max, shape: [8, 480, 14, 14], kernel: 3, stride: 1, padding: 1}
  - {name: yolo-sppf, op: max, shape: [1, 256, 20, 20], kernel: 5, stride: 1, padding: 2}
  - {name: inception-branch, op: avg, shape: [8, 288, 35, 35], kernel: 3, stride: 1, padding: 1, divisor: valid}
  - {name: i3d-branch, op: max, shape: [1, 192, 8, 28, 28], kernel: 3, stride: 1, padding: 1}
  - {name: slowfast-stem, op: max, shape: [1, 8, 32, 112, 112], kernel: [1, 3, 3], stride: [1, 2, 2], padding: [0, 1, 1],
     passes: backward}
