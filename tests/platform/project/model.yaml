workloads:
  - {name: stem, op: max, shape: [1, 64, 112, 112], kernel: 3, stride: 2, padding: 1, search: {algorithm: separable}}
