# The benchmark suite at batch sizes that fill a GPU.
targets: [cuda]
defaults:
  dtype: f32
  layout: [channels_first, channels_last]
  passes: [forward, forward_training, backward]
workloads:
  - {name: resnet-stem-b1, op: max, shape: [1, 64, 112, 112], kernel: 3, stride: 2, padding: 1}
  - {name: resnet-stem-b128, op: max, shape: [128, 64, 112, 112], kernel: 3, stride: 2, padding: 1}
  - {name: vgg-pool3, op: max, shape: [64, 256, 56, 56], kernel: 2, stride: 2}
  - {name: alexnet-pool2, op: max, shape: [256, 192, 27, 27], kernel: 3, stride: 2}
  - {name: googlenet-pool3, op: max, shape: [128, 480, 28, 28], kernel: 3, stride: 2, ceil_mode: true}
  - {name: googlenet-branch, op: max, shape: [128, 480, 14, 14], kernel: 3, stride: 1, padding: 1}
  - {name: yolo-sppf, op: max, shape: [64, 256, 20, 20], kernel: 5, stride: 1, padding: 2}
  - {name: yolo-spp, op: max, shape: [32, 512, 19, 19], kernel: 13, stride: 1, padding: 6}
  - {name: superpoint-nms, op: max, shape: [16, 1, 480, 640], kernel: 9, stride: 1, padding: 4}
  - {name: inception-branch, op: avg, shape: [128, 288, 35, 35], kernel: 3, stride: 1, padding: 1, divisor: valid}
  - {name: densenet-transition, op: avg, shape: [128, 128, 56, 56], kernel: 2, stride: 2}
  - {name: resnet-head, op: avg, shape: [256, 2048, 7, 7], kernel: global}
  - {name: squeeze-excite, op: avg, shape: [64, 144, 56, 56], kernel: global}
  - {name: pointnet-head, op: max, shape: [32, 1024, 1024], kernel: global}
  - {name: cbam-gate, op: max, shape: [128, 512, 28, 28], kernel: global}
  - {name: unet3d-pool, op: max, shape: [8, 32, 32, 64, 64], kernel: 2, stride: 2}
  - {name: i3d-branch, op: max, shape: [16, 192, 8, 28, 28], kernel: 3, stride: 1, padding: 1}
  - {name: slowfast-stem, op: max, shape: [16, 8, 32, 112, 112], kernel: [1, 3, 3], stride: [1, 2, 2], padding: [0, 1, 1]}
  - {name: m5-audio, op: max, shape: [128, 128, 2000], kernel: 4, stride: 4}
  - {name: autoformer-trend, op: avg, shape: [128, 512, 120], kernel: 25, stride: 1}
  # The other types, operators and gradients, in one layout each.
  - {name: resnet-stem-half, op: max, dtype: f16, layout: channels_last, shape: [128, 64, 112, 112], kernel: 3, stride: 2,
     padding: 1, passes: [forward_training, backward, backward_from_xy]}
  - {name: resnet-stem-int8, op: max, dtype: i8, layout: channels_last, shape: [128, 64, 112, 112], kernel: 3, stride: 2,
     padding: 1, passes: forward}
  - {name: resnet-head-bfloat, op: avg, dtype: bf16, layout: channels_last, shape: [256, 2048, 7, 7], kernel: global}
  - {name: pointnet-head-ties, op: max, ties: all, layout: channels_first, shape: [32, 1024, 1024], kernel: global,
     passes: backward_from_xy}
  - {name: gem-head, op: lp, p: 3, layout: channels_first, shape: [64, 2048, 16, 16], kernel: global}
  - {name: vgg-pool3-l2, op: lp, layout: channels_first, shape: [64, 256, 56, 56], kernel: 2, stride: 2}
  - {name: pspnet-pyramid, op: avg, layout: channels_first, shape: [8, 2048, 65, 65], output_size: 6}
  - {name: segnet-unpool, op: unpool, layout: channels_first, shape: [8, 64, 180, 240], kernel: 2, stride: 2}
