# As config.yaml, for a kernel whose candidates are slow to compile.
targets: [x86-64-v3]
workloads:
  - {name: yolo-sppf, op: max, shape: [1, 256, 20, 20], kernel: 5, stride: 1, padding: 2, passes: forward_training}
