# The pin makes sure that the library holds code of its own, instead of choosing the general kernel.
workloads:
  - {name: layer, op: avg, shape: [1, 2, 64], kernel: 2, stride: 2, search: {algorithm: separable}}
