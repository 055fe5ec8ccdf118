# Layers small enough to interpret, for rehearsing scripts/gpu-check with no GPU.
targets: [cuda]
budget: 500ms
workloads:
  - {name: stem, op: max, shape: [1, 4, 8, 8], kernel: 3, stride: 2, padding: 1, layout: channels_last,
     passes: [forward_training, backward]}
  - {name: head, op: avg, shape: [2, 4, 7, 7], kernel: global}
  - {name: unpool, op: unpool, dtype: f16, shape: [1, 2, 3, 3], kernel: 2, stride: 2}
