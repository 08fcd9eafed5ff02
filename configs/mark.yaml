# The shipped mark model. Needs data.train, and 25 minutes of a CPU.
#   stego train --config mark --set data.train=PHOTOS
data:
  train: ../data/samples
  image_size: 256  # A sixth of a small photo: as little as a mark is meant to be read from.
  photo_size: 384
  val_size: 384
  batch_size: 4
secret:
  kind: bits
model:
  kind: mark
attacks:
  # By far the hardest. With less weight on it, Hnet takes to a grain too fine to outlast it.
  - kind: chain
    weight: 12
    steps:
      - {kind: resize, scale: [0.47, 0.54], filter: [bicubic, bilinear, lanczos, box]}
      - {kind: jpeg, quality: [62, 80]}
  # The crop takes the mark off JPEG's grid.
  - kind: chain
    weight: 2
    steps:
      - {kind: crop, keep: [0.85, 1]}
      - {kind: jpeg, quality: [50, 90]}
  - kind: chain
    weight: 2
    steps:
      - {kind: rotate, degrees: [-180, 180]}
      - {kind: resize, scale: [0.6, 1.3]}
      - {kind: jpeg, quality: [65, 90]}
  # A JPEG that is edited, and not saved as one again.
  - kind: chain
    steps:
      - {kind: jpeg, quality: [70, 95]}
      - {kind: gamma, gamma: [0.7, 1.4]}
      - {kind: resize, scale: [0.45, 1.1]}
      - {kind: crop, keep: [0.5, 0.8]}
  - kind: chain
    steps:
      - {kind: page, scale: [0.6, 1], size: 304x304}
      - {kind: jpeg, quality: [70, 100]}
  - kind: chain
    steps:
      - {kind: crop, keep: [0.85, 1]}
      - {kind: webp, quality: [60, 90]}
  - kind: chain
    steps:
      - {kind: blur, sigma: [0.3, 1.2]}
      - {kind: noise, sigma: [0, 0.03]}
      - {kind: crop, keep: [0.85, 1]}
      - {kind: jpeg, quality: [30, 80]}
train:
  max_steps: 3600
  steps_per_epoch: 600
  lr: 4e-3
  optimizer:
    kind: muon
    momentum: 0.9
    weight_decay: 0.02
  schedule:
    kind: linear
    warmup_steps: 30
    decay_share: 1
  bit_loss: log_capacity
  beta: 1
  val_attack: resize:0.5+jpeg:70
