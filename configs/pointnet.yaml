# PointNet takes the maximum of each of 1,024 features over a cloud's points: in its two transform networks, and for
# its global feature. So one layer serves all three, for each size of cloud.
defaults:
  layout: [channels_first, channels_last]
  passes: [forward, forward_training, backward]
workloads:
  - {name: 1024-points, op: max, shape: [8, 1024, 1024], kernel: global}
  - {name: 2500-points, op: max, shape: [8, 1024, 2500], kernel: global}
