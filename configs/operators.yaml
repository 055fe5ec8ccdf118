# What suite.yaml lacks: the other operators, gradient rules and types, on real models' layers.
defaults:
  layout: [channels_first, channels_last]
  passes: [forward]
workloads:
  # Adaptive. Only the last two have uneven windows.
  - {name: pspnet-1, op: avg, shape: [1, 2048, 60, 60], output_size: 1}
  - {name: pspnet-2, op: avg, shape: [1, 2048, 60, 60], output_size: 2}
  - {name: pspnet-3, op: avg, shape: [1, 2048, 60, 60], output_size: 3}
  - {name: pspnet-6, op: avg, shape: [1, 2048, 60, 60], output_size: 6, passes: [forward, backward]}
  - {name: upernet-6, op: avg, shape: [8, 768, 16, 16], output_size: 6, passes: [forward, backward]}
  - {name: sppnet-6, op: max, shape: [8, 256, 10, 10], output_size: 6, passes: [forward, forward_training, backward]}

  # Lp
  - {name: facenet-l2, op: lp, shape: [8, 256, 28, 28], kernel: 3, stride: 1, padding: 1, passes: [forward, backward]}
  - {name: gem-head, op: lp, p: 3, shape: [8, 2048, 7, 7], kernel: global, passes: [forward, backward]}

  # Unpooling. The benchmark also times index conversion for a name that ends in -indices.
  - {name: segnet-indices, op: max, shape: [1, 256, 90, 120], kernel: 2, stride: 2, passes: [forward_training]}
  - {name: segnet-unpool3, op: unpool, shape: [1, 256, 45, 60], output_size: [90, 120], passes: [forward, backward]}

  # Gradients from x and y
  - &stem {name: resnet-stem, op: max, shape: [1, 64, 112, 112], kernel: 3, stride: 2, padding: 1, passes: [backward_from_xy]}
  - {name: cbam-gate-all, op: max, shape: [8, 512, 28, 28], kernel: global, ties: all, passes: [backward_from_xy]}
  - {name: pointnet-split, op: max, shape: [8, 1024, 1024], kernel: global, ties: split, passes: [backward_from_xy]}
  - {name: vgg-pool3-all, op: max, shape: [2, 256, 56, 56], kernel: 2, stride: 2, ties: all, passes: [backward_from_xy]}

  # Types
  - {<<: *stem, dtype: [f16, f64, i8, u8], passes: [forward]}
  - {<<: *stem, dtype: bf16, passes: [forward_training, backward]}
  - {name: resnet-head, op: avg, shape: [32, 2048, 7, 7], kernel: global, dtype: [bf16, i8]}
  - {name: densenet-transition, op: avg, shape: [8, 128, 56, 56], kernel: 2, stride: 2, dtype: u8, zero_point: 128}
  - {name: densenet-transition, op: avg, shape: [8, 128, 56, 56], kernel: 2, stride: 2, dtype: f16, passes: [backward]}
