# The shipped file model. Needs data.train, and 15 minutes of a CPU.
#   stego train --config file --set data.train=PHOTOS
data:
  train: ../data/samples
  image_size: 384
  photo_size: 768  # Large photos are smoother, pixel for pixel, than small copies of them.
  val_size: 384
  val_count: 4
  batch_size: 2
secret:
  kind: bits
model:
  kind: file-2
attacks:
  # A resize takes the stretched grid, and the others JPEG's own.
  - kind: chain
    weight: 6
    steps:
      - {kind: resize, scale: [0.55, 0.95], filter: [bicubic, bilinear, bilinear, lanczos, box]}
      - {kind: jpeg, quality: [60, 85]}
  - kind: chain
    steps:
      - {kind: jpeg, quality: [85, 95]}
      - {kind: resize, scale: [0.55, 0.95], filter: [bicubic, lanczos, hamming]}
      - {kind: webp, quality: [70, 90]}
  - {kind: jpeg, quality: [60, 92], weight: 3}
train:
  max_steps: 2400
  steps_per_epoch: 2400
  lr: 5e-3
  optimizer:
    kind: muon
    momentum: 0.9
  schedule:
    kind: linear
    warmup_steps: 30
    decay_share: 1
  # Hnet's own term prices the container's error, against the lattice's step.
  container_loss: [{kind: mse, weight: 1e-6}]
  bit_loss: log_capacity
  beta: 1
  val_attack: resize:0.9:bilinear+jpeg:80
