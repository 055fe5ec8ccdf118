# SegNet on 360 x 480 images. Its decoder unpools with the indices of its encoder's pooling.
defaults:
  layout: [channels_first, channels_last]
  passes: [forward_training, backward]
workloads:
  - {name: pool1-indices, op: max, shape: [1, 64, 360, 480], kernel: 2, stride: 2}
  - {name: pool2-indices, op: max, shape: [1, 128, 180, 240], kernel: 2, stride: 2}
  - {name: pool3-indices, op: max, shape: [1, 256, 90, 120], kernel: 2, stride: 2}
  - {name: pool4-indices, op: max, shape: [1, 512, 45, 60], kernel: 2, stride: 2, ceil_mode: true}
  - {name: pool5-indices, op: max, shape: [1, 512, 23, 30], kernel: 2, stride: 2, ceil_mode: true}
  - {name: unpool5, op: unpool, shape: [1, 512, 12, 15], output_size: [23, 30]}
  - {name: unpool4, op: unpool, shape: [1, 512, 23, 30], output_size: [45, 60]}
  - {name: unpool3, op: unpool, shape: [1, 256, 45, 60], output_size: [90, 120]}
  - {name: unpool2, op: unpool, shape: [1, 128, 90, 120], output_size: [180, 240]}
  - {name: unpool1, op: unpool, shape: [1, 64, 180, 240], output_size: [360, 480]}
