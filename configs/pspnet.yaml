# PSPNet on 473 x 473 images: its ResNet stem, and the pyramid over its features.
defaults:
  layout: [channels_first, channels_last]
  passes: [forward, forward_training, backward]
workloads:
  - {name: stem, op: max, shape: [1, 128, 237, 237], kernel: 3, stride: 2, padding: 1}
  - {name: pyramid-1, op: avg, shape: [1, 2048, 60, 60], output_size: 1}
  - {name: pyramid-2, op: avg, shape: [1, 2048, 60, 60], output_size: 2}
  - {name: pyramid-3, op: avg, shape: [1, 2048, 60, 60], output_size: 3}
  - {name: pyramid-6, op: avg, shape: [1, 2048, 60, 60], output_size: 6}
