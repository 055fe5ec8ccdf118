# ResNet-50's two pooling layers, for inference.
workloads:
  - {name: stem, op: max, shape: [1, 64, 112, 112], kernel: 3, stride: 2, padding: 1}
  - {name: head, op: avg, shape: [1, 2048, 7, 7], kernel: global}
