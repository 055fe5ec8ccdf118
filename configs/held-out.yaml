# Ten more layers from real models, for checking that speed carries over. Do not fit generators or estimates to them.
defaults:
  dtype: f32
  layout: [channels_first, channels_last]
  passes: [forward, forward_training, backward]
workloads:
  - {name: squeezenet-pool3, op: max, shape: [8, 128, 55, 55], kernel: 3, stride: 2, ceil_mode: true}
  - {name: shufflenet-stem, op: max, shape: [8, 24, 112, 112], kernel: 3, stride: 2, padding: 1}
  - {name: yolo-tiny-pool6, op: max, shape: [1, 512, 13, 13], kernel: 2, stride: 1, padding: [[0, 1], [0, 1]]}
  - {name: centernet-nms, op: max, shape: [1, 80, 128, 128], kernel: 3, stride: 1, padding: 1}
  - {name: c3d-pool3, op: max, shape: [1, 256, 8, 28, 28], kernel: 2, stride: 2}
  - {name: crnn-pool3, op: max, shape: [32, 256, 8, 25], kernel: 2, stride: [2, 1], padding: [0, 1]}
  - {name: dpcnn-down, op: max, shape: [32, 250, 257], kernel: 3, stride: 2}
  - {name: poolformer-mixer, op: avg, shape: [8, 128, 28, 28], kernel: 3, stride: 1, padding: 1, divisor: valid}
  - {name: panns-block1, op: avg, shape: [1, 64, 1001, 64], kernel: 2, stride: 2}
  - {name: mobilenet-squeeze, op: avg, shape: [8, 672, 14, 14], kernel: global}
