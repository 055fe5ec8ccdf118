# VGG-16's third pooling layer, with channels last.
workloads:
  - {name: pool3, op: max, shape: [1, 256, 56, 56], kernel: 2, stride: 2, layout: channels_last}
