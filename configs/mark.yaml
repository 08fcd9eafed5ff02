# The shipped mark model. Needs data.train, and two hours of one core.
#   stego train --config mark --set data.train=PHOTOS
data:
  train: ../data/samples
  image_size: 128  # A chip sees only its neighbours, so many small crops teach the most.
  photo_size: null
  val_size: 384
  val_count: 16
  batch_size: 6
  augment: true
secret:
  kind: bits
model:
  kind: mark-2
# Hnet is told how far each attack shrinks, so that one model serves marks and kilobytes.
attacks:
  - kind: chain
    weight: 5
    steps:
      - {kind: resize, scale: [0.45, 0.65], filter: [bicubic, bilinear, lanczos, box]}
      - {kind: jpeg, quality: [62, 80]}
  - kind: chain
    weight: 4
    steps:
      - {kind: resize, scale: [0.65, 0.95], filter: [bicubic, bilinear, lanczos]}
      - {kind: jpeg, quality: [65, 80]}
  - kind: chain
    weight: 3
    steps:
      - {kind: resize, scale: [0.6, 1], filter: [bicubic, lanczos]}
      - {kind: webp, quality: [70, 85]}
  # The crop takes the chips off JPEG's grid.
  - kind: chain
    weight: 2
    steps:
      - {kind: crop, keep: [0.85, 1]}
      - {kind: jpeg, quality: [45, 85]}
  - kind: jpeg
    quality: [50, 80]
  - kind: chain
    steps:
      - {kind: crop, keep: [0.85, 1]}
      - {kind: jpeg, quality: [12, 45]}
  # A large photo in a chat app. Its chips were enlarged from the view, and are shrunk again.
  - kind: chain
    steps:
      - {kind: resize, scale: [1.3, 3.2], filter: lanczos}
      - {kind: app-halve, side: 128}
      - {kind: app-sample, side: [128, 160]}
      - {kind: jpeg, quality: [70, 80]}
      - {kind: fit, side: 128, filter: lanczos}
  - kind: chain
    steps:
      - {kind: resize, scale: [1.3, 3.2], filter: lanczos}
      - {kind: app-boxes, side: [128, 150]}
      - {kind: jpeg, quality: [70, 80]}
      - {kind: fit, side: 128, filter: lanczos}
  - kind: chain
    weight: 2
    steps:
      - {kind: rotate, degrees: [-180, 180]}
      - {kind: resize, scale: [0.6, 1.25]}
      - {kind: jpeg, quality: [65, 90]}
  # A JPEG that is edited, and not saved as one again.
  - kind: chain
    steps:
      - {kind: jpeg, quality: [70, 95]}
      - {kind: gamma, gamma: [0.7, 1.4]}
      - {kind: page, scale: [0.5, 1], size: 152x152}
  - kind: chain
    steps:
      - {kind: blur, sigma: [0.3, 1.2]}
      - {kind: noise, sigma: [0, 0.03]}
      - {kind: resize, scale: [0.7, 1]}
      - {kind: jpeg, quality: [30, 80]}
train:
  max_steps: 35000
  steps_per_epoch: 2000
  lr: 4e-3
  optimizer:
    kind: muon
    momentum: 0.9
    weight_decay: 0.02
  schedule:
    kind: linear
    warmup_steps: 30
    decay_share: 1
  secret_loss:
    - {kind: log_capacity, floor: 0.01}
  beta: 1
  val_attack: resize:0.7+jpeg:50
