# ResNet-50 on 224 x 224 images, as in torchvision. The kernels serve any batch size.
budget: 3s
defaults:
  layout: [channels_first, channels_last]
  passes: [forward, forward_training, backward]
workloads:
  - {name: stem, op: max, shape: [8, 64, 112, 112], kernel: 3, stride: 2, padding: 1}
  - {name: head, op: avg, shape: [8, 2048, 7, 7], kernel: global}
