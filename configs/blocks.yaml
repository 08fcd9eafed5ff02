# Block nets, which add a signal to the cover. Needs 3 minutes of a CPU.
data:
  train: ../data/samples
  image_size: 64
  photo_size: 160  # More detail in each crop: it learns faster than at 256.
  batch_size: 8
model:
  kind: blocks
  width: 128
  depth: 2
attacks:
  - kind: jpeg
    quality: 80
    weight: 15
  - kind: none  # Without it, a container saved as PNG reveals worse than a JPEG does.
train:
  max_steps: 5000
  max_minutes: 4  # Only a slow or busy machine meets this first.
  steps_per_epoch: 500
  lr: 6e-3
  optimizer:
    kind: adam
    betas: [0.8, 0.95]
  beta: 0.5
  log_every: 250
