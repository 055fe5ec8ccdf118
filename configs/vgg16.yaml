# VGG-16 on 224 x 224 images, as in torchvision. At that size its adaptive average is a copy, so it is left out.
defaults:
  layout: channels_first
  passes: [forward, forward_training, backward]
workloads:
  - {name: pool1, op: max, shape: [8, 64, 224, 224], kernel: 2, stride: 2}
  - {name: pool2, op: max, shape: [8, 128, 112, 112], kernel: 2, stride: 2}
  - {name: pool3, op: max, shape: [8, 256, 56, 56], kernel: 2, stride: 2}
  - {name: pool4, op: max, shape: [8, 512, 28, 28], kernel: 2, stride: 2}
  - {name: pool5, op: max, shape: [8, 512, 14, 14], kernel: 2, stride: 2}
