# I3D (Inception-v1 in three dimensions) on one clip of 64 frames of 224 x 224, for inference.
defaults:
  layout: channels_first
  passes: [forward]
workloads:
  - {name: maxpool-2a, op: max, shape: [1, 64, 32, 112, 112], kernel: [1, 3, 3], stride: [1, 2, 2], padding: same}
  - {name: maxpool-3a, op: max, shape: [1, 192, 32, 56, 56], kernel: [1, 3, 3], stride: [1, 2, 2], padding: same}
  - {name: mixed-3b, op: max, shape: [1, 192, 32, 28, 28], kernel: 3, stride: 1, padding: same}
  - {name: mixed-3c, op: max, shape: [1, 256, 32, 28, 28], kernel: 3, stride: 1, padding: same}
  - {name: maxpool-4a, op: max, shape: [1, 480, 32, 28, 28], kernel: 3, stride: 2, padding: same}
  - {name: mixed-4b, op: max, shape: [1, 480, 16, 14, 14], kernel: 3, stride: 1, padding: same}
  - {name: mixed-4cde, op: max, shape: [1, 512, 16, 14, 14], kernel: 3, stride: 1, padding: same}
  - {name: mixed-4f, op: max, shape: [1, 528, 16, 14, 14], kernel: 3, stride: 1, padding: same}
  - {name: maxpool-5a, op: max, shape: [1, 832, 16, 14, 14], kernel: 2, stride: 2, padding: same}
  - {name: mixed-5bc, op: max, shape: [1, 832, 8, 7, 7], kernel: 3, stride: 1, padding: same}
  - {name: logits, op: avg, shape: [1, 1024, 8, 7, 7], kernel: [2, 7, 7], stride: 1}
