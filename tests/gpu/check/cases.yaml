# Layers that are hard on tuned kernels. scripts/gpu-bundle packs a few candidates of each, and pooltune-gpu-check
# verifies them at these batch sizes.
targets: [cuda]
defaults: {passes: [forward_training, backward]}
workloads:
  # Small enough for compute-sanitizer.
  - {name: odd-stem, op: max, shape: [3, 6, 37, 41], kernel: 3, stride: 2, padding: 1, ceil_mode: true,
     layout: [channels_first, channels_last]}
  - {name: wide-window, op: max, shape: [2, 8, 20, 20], kernel: 9, stride: 1, padding: 4}
  - {name: volume, op: avg, shape: [2, 8, 6, 9, 12], kernel: 3, stride: 2, padding: 1, divisor: valid,
     layout: channels_last}
  - {name: global-max, op: max, shape: [5, 12, 1001], kernel: global, layout: [channels_first, channels_last]}
  - {name: global-avg, op: avg, shape: [5, 36, 7, 7], kernel: global}
  - {name: halves, op: max, dtype: [f16, bf16], shape: [2, 16, 9, 32], kernel: 3, stride: 2, padding: 1,
     layout: channels_last, passes: [forward_training, backward_from_xy]}
  - {name: bytes, op: avg, dtype: i8, zero_point: 3, shape: [2, 3, 9, 32], kernel: 3, stride: 1, padding: 1,
     divisor: valid, passes: forward}
  - {name: lp, op: lp, p: 2.5, dtype: [f32, f64], shape: [2, 4, 10, 12], kernel: 2, stride: 2}
  - {name: global-split, op: max, ties: split, dtype: f64, shape: [5, 12, 200], kernel: global,
     passes: [forward_training, backward_from_xy]}
  - {name: global-all, op: max, ties: all, dtype: f16, shape: [5, 12, 200], kernel: global, passes: backward_from_xy}
  # At the limits of grids and of 32-bit offsets.
  - {name: batch-65536, op: max, shape: [65536, 4, 4, 4], kernel: 2, stride: 2, layout: channels_last}
  - {name: huge-plane, op: max, shape: [1, 1, 4099, 4100], kernel: 3, stride: 2, padding: 1}
  - {name: past-31-bits, op: max, shape: [190, 64, 64, 2932], kernel: 2, stride: 2}
