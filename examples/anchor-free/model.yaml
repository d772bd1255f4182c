# A toy model for the `ultralytics` package, whose heads have no anchors.
nc: 2

backbone:
  - [-1, 1, Conv, [8, 3, 2]]
  - [-1, 1, Conv, [16, 3, 2]]
  - [-1, 1, Conv, [32, 3, 2]]  # 2: stride 8
  - [-1, 1, Conv, [32, 3, 2]]  # 3: stride 16
  - [-1, 1, Conv, [32, 3, 2]]  # 4: stride 32

head:
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 3], 1, Concat, [1]]
  - [-1, 1, Conv, [32, 3, 1]]  # 7
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 2], 1, Concat, [1]]
  - [-1, 1, Conv, [32, 3, 1]]  # 10
  - [[10, 7, 4], 1, Detect, [nc]]
