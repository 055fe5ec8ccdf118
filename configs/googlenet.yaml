# GoogLeNet on 224 x 224 images, as in torchvision, for inference: the auxiliary heads run only in training.
defaults:
  layout: channels_last
  passes: [forward]
workloads:
  - {name: maxpool1, op: max, shape: [8, 64, 112, 112], kernel: 3, stride: 2, ceil_mode: true}
  - {name: maxpool2, op: max, shape: [8, 192, 56, 56], kernel: 3, stride: 2, ceil_mode: true}
  - {name: inception3a, op: max, shape: [8, 192, 28, 28], kernel: 3, stride: 1, padding: 1, ceil_mode: true}
  - {name: inception3b, op: max, shape: [8, 256, 28, 28], kernel: 3, stride: 1, padding: 1, ceil_mode: true}
  - {name: maxpool3, op: max, shape: [8, 480, 28, 28], kernel: 3, stride: 2, ceil_mode: true}
  - {name: inception4a, op: max, shape: [8, 480, 14, 14], kernel: 3, stride: 1, padding: 1, ceil_mode: true}
  - {name: inception4bcd, op: max, shape: [8, 512, 14, 14], kernel: 3, stride: 1, padding: 1, ceil_mode: true}
  - {name: inception4e, op: max, shape: [8, 528, 14, 14], kernel: 3, stride: 1, padding: 1, ceil_mode: true}
  - {name: maxpool4, op: max, shape: [8, 832, 14, 14], kernel: 2, stride: 2, ceil_mode: true}
  - {name: inception5ab, op: max, shape: [8, 832, 7, 7], kernel: 3, stride: 1, padding: 1, ceil_mode: true}
  - {name: avgpool, op: avg, shape: [8, 1024, 7, 7], kernel: global}
