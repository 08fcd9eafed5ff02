# The shipped message model. Needs data.train, and 16 minutes of a CPU.
#   stego train --config message --set data.train=PHOTOS
data:
  image_size: 384  # The grid lies over a whole photo, so a crop is all of its short side.
  photo_size: 384
  batch_size: 4
secret:
  kind: bits
model:
  kind: message
  bits: 1152
attacks:
  # A chat app: the sender's JPEG, a resize, and the app's JPEG.
  - kind: chain
    weight: 4
    steps:
      - {kind: jpeg, quality: [85, 100]}
      - {kind: resize, scale: [0.6, 0.9], filter: [bicubic, bilinear, lanczos, box]}
      - {kind: jpeg, quality: [35, 70]}
  # At 256 pixels, JPEG's blocks lie on the grid's cells.
  - kind: chain
    weight: 2
    steps:
      - {kind: resize, scale: 0.6667, filter: lanczos}
      - {kind: jpeg, quality: [35, 65]}
  - kind: jpeg
    quality: [20, 60]
  - kind: webp
    quality: [30, 80]
    weight: 0.5
  - kind: chain
    steps:
      - {kind: brightness, factor: [0.85, 1.2]}
      - {kind: jpeg, quality: [60, 100]}
  - kind: chain
    steps:
      - {kind: contrast, factor: [0.85, 1.2]}
      - {kind: jpeg, quality: [60, 100]}
train:
  max_steps: 6000
  steps_per_epoch: 1000
  lr: 4e-3
  optimizer:
    kind: muon
    momentum: 0.9
    weight_decay: 0.05
  schedule:
    kind: linear
    warmup_steps: 30
    decay_share: 1
  beta: 8e-4
  clip_norm: 1e-4
  val_attack: jpeg:50
