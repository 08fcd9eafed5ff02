# The shipped picture model. Needs data.train, and an hour of a CPU.
#   stego train --config picture --set data.train=PHOTOS
data:
  image_size: 64
  batch_size: 32
  progressive:
    # Small crops are mostly border. The last steps learn the inside of a picture.
    - {step: 10000, image_size: 128, batch_size: 12}
model:
  kind: lattice
  width: 192
  depth: 4
  rnet_depth: 6
  carriers: 20
attacks:
  - kind: jpeg
    quality: [70, 94]
    weight: 3
  - kind: jpeg
    quality: [40, 70]
train:
  max_steps: 13000
  steps_per_epoch: 1000
  lr: 6e-3
  optimizer:
    kind: muon
    momentum: 0.9
    weight_decay: 0.05
  schedule:
    kind: linear
    warmup_steps: 30
    decay_share: 1
  beta: 0.28
  clip_norm: 0.002
  checkpoint_every: 500
