# Written by `pooltune tune`. `pooltune build` makes these kernels again.
format: 1
workloads:
  - name: "gate"
    op: avg
    dtype: f32
    layout: channels_last
    shape: [2, 16, 5, 5]
    kernel: global
    kernels:
      - pass: forward
        target: x86-64-v3
        schedule: {algorithm: reduce, lanes: channels, vector_width: 8}
      - pass: backward
        target: x86-64-v3
        schedule: {algorithm: broadcast, lanes: channels, vector_width: 8, tile_width: 5}
  - name: "stem"
    op: max
    dtype: f32
    layout: channels_first
    shape: [1, 4, 16, 16]
    kernel: 2
    stride: 2
    kernels:
      - pass: forward
        target: x86-64
        schedule: {algorithm: separable, lanes: rows, vector_width: 4, tile_height: 2}
      - pass: forward_training
        target: x86-64
        schedule: {algorithm: general}
      - pass: backward
        target: x86-64
        schedule: {algorithm: scatter, lanes: rows, vector_width: 4}
