# Three YOLO detectors, for inference on one image.
defaults:
  layout: channels_first
  passes: [forward]
workloads:
  # YOLOv3-tiny at 416 x 416, as in Darknet. Its last pool keeps the size, so it pads only the end of each axis.
  - {name: v3-tiny-pool1, op: max, shape: [1, 16, 416, 416], kernel: 2, stride: 2}
  - {name: v3-tiny-pool2, op: max, shape: [1, 32, 208, 208], kernel: 2, stride: 2}
  - {name: v3-tiny-pool3, op: max, shape: [1, 64, 104, 104], kernel: 2, stride: 2}
  - {name: v3-tiny-pool4, op: max, shape: [1, 128, 52, 52], kernel: 2, stride: 2}
  - {name: v3-tiny-pool5, op: max, shape: [1, 256, 26, 26], kernel: 2, stride: 2}
  - {name: v3-tiny-pool6, op: max, shape: [1, 512, 13, 13], kernel: 2, stride: 1, padding: [[0, 1], [0, 1]]}
  # YOLOv3-SPP at 608 x 608, as in Darknet.
  - {name: v3-spp-5, op: max, shape: [1, 512, 19, 19], kernel: 5, stride: 1, padding: 2}
  - {name: v3-spp-9, op: max, shape: [1, 512, 19, 19], kernel: 9, stride: 1, padding: 4}
  - {name: v3-spp-13, op: max, shape: [1, 512, 19, 19], kernel: 13, stride: 1, padding: 6}
  # YOLOv5s at 640 x 640, whose SPPF block runs this layer three times.
  - {name: v5s-sppf, op: max, shape: [1, 256, 20, 20], kernel: 5, stride: 1, padding: 2}
