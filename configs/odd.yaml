# Shapes that the suite lacks, for checking that the general kernels and default schedules have no slow corner.
defaults:
  dtype: f32
  layout: [channels_first, channels_last]
  passes: [forward, forward_training, backward]
workloads:
  - {name: prime-max, op: max, shape: [3, 37, 61, 67], kernel: 3, stride: 2, padding: 1}
  - {name: prime-avg, op: avg, shape: [5, 43, 29, 31], kernel: 5, stride: 3, padding: 2, divisor: valid}
  - {name: prime-3d, op: max, shape: [1, 19, 13, 29, 37], kernel: 3, stride: 2}
  - {name: prime-1d, op: max, shape: [3, 53, 1009], kernel: 7, stride: 3, ceil_mode: true}
  - {name: 3-channels, op: max, shape: [8, 3, 224, 224], kernel: 3, stride: 2, padding: 1}
  - {name: 1000-channels, op: max, shape: [4, 1000, 13, 13], kernel: 3, stride: 2}
  - {name: 1000-channels-global, op: avg, shape: [4, 1000, 13, 13], kernel: global}
  - {name: 4k-max, op: max, shape: [1, 3, 2160, 3840], kernel: 3, stride: 1, padding: 1}
  - {name: 4k-avg, op: avg, shape: [1, 3, 2160, 3840], kernel: 2, stride: 2}
  - {name: 64-elements, op: max, shape: [1, 4, 4, 4], kernel: 2, stride: 2}
  - {name: even-2x2-same, op: max, shape: [1, 512, 13, 13], kernel: 2, stride: 1, padding: same}
  - {name: even-4x4, op: avg, shape: [4, 64, 56, 56], kernel: 4, stride: 2, padding: 1, divisor: padded}
  - {name: even-6x6, op: max, shape: [4, 64, 56, 56], kernel: 6, stride: 3, padding: 2}
  - {name: window-2x1, op: max, shape: [8, 256, 8, 100], kernel: [2, 1], stride: [2, 1]}
  - {name: window-3x5, op: max, shape: [4, 64, 40, 101], kernel: [3, 5], stride: [1, 2], padding: [1, 2]}
  - {name: window-1x7, op: avg, shape: [4, 128, 17, 17], kernel: [1, 7], stride: 1, padding: [0, 3], divisor: valid}

  # Layers that users have reported as slow, each named for the report: github.com/pytorch/pytorch/issues/51393 and so
  # on. The batch of pytorch-43267 is cut from 10, to keep its tensors under 400 MB.
  - {name: pytorch-51393, op: max, shape: [10, 64, 112, 112], kernel: 3, stride: 2, padding: 1}
  - {name: pytorch-28733, op: max, shape: [1, 16, 3000, 2000], kernel: 3, stride: 2}
  - {name: pytorch-43267, op: max, shape: [1, 16, 2048, 2048], kernel: 2, stride: 2}
  - {name: pytorch-43267-dilated, op: max, shape: [1, 16, 2048, 2048], kernel: 4, stride: 2, padding: 1, dilation: 2,
     ceil_mode: true}
  - {name: onnxruntime-3548-k3, op: max, shape: [1, 32, 4096], kernel: 3, stride: 1, padding: same}
  - {name: onnxruntime-3548-k33, op: max, shape: [1, 32, 4096], kernel: 33, stride: 1, padding: same}
  - {name: onnxruntime-3548-k257, op: max, shape: [1, 32, 4096], kernel: 257, stride: 1, padding: same}
  - {name: onednn-588, op: max, shape: [1, 64, 112, 112], kernel: 3, stride: 2, padding: 1}
  - {name: onednn-588-global, op: avg, shape: [1, 2048, 7, 7], kernel: global}
  - {name: onednn-26, op: max, shape: [1, 64, 112, 112], kernel: 3, stride: 2, padding: [[0, 1], [0, 1]]}
  - {name: onednn-1289, op: max, shape: [1, 512, 19, 19], kernel: 13, stride: 1, padding: 6}
