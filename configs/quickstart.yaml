# Small lattice nets, on the sample photos. Needs 2 minutes of a CPU.
data:
  train: ../data/samples
  image_size: 64
  photo_size: 184
  augment: true
  batch_size: 16
model:
  kind: lattice
  width: 128
  depth: 2
  rnet_depth: 4
attacks:
  - kind: jpeg
    quality: [70, 94]
    weight: 3
  - kind: jpeg
    quality: [40, 70]
train:
  max_steps: 1320
  max_minutes: 4  # Only a slow or busy machine meets this first.
  steps_per_epoch: 440
  lr: 1e-2
  optimizer:
    kind: muon
    momentum: 0.9
    weight_decay: 0.2
  schedule:
    kind: linear
    warmup_steps: 30
    decay_share: 1
  beta: 0.2
  clip_norm: 0.002
