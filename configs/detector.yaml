# Detectors whose input changes size with each batch. Examples are small, usual and large inputs.
defaults:
  op: max
  layout: [channels_first, channels_last]
  passes: [forward, forward_training, backward]
workloads:
  # Faster R-CNN with a ResNet-50 FPN, as in torchvision: images of up to 800 x 1333, padded to multiples of 32.
  - name: stem
    shape: [1, 64, any, any]
    examples: [[240, 320], [400, 544], [400, 672]]
    kernel: 3
    stride: 2
    padding: 1
  - name: fpn-top
    shape: [1, 256, any, any]
    examples: [[15, 20], [25, 34], [25, 42]]
    kernel: 1
    stride: 2
  # YOLOv5s, trained at several scales and run on rectangles. Its SPPF block runs this layer three times.
  - name: sppf
    shape: [1, 256, any, any]
    examples: [[12, 20], [20, 20], [30, 30]]
    kernel: 5
    stride: 1
    padding: 2
  # SSD's VGG-16, whose third pool rounds up.
  - name: vgg-pool3
    shape: [1, 256, any, any]
    examples: [[75, 75], [96, 128]]
    kernel: 2
    stride: 2
    ceil_mode: true
