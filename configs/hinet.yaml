# HiNet, for pictures, with no attack. Needs a GPU, and many photos as data.train.
#   stego train --config hinet --set data.train=PHOTOS
# docs/results.md has a small version for a CPU.
data:
  train: ../data/samples
  image_size: 224
  photo_size: 320
  batch_size: 4
model:
  kind: hinet
attacks:
  - kind: none
train:
  epochs: 1000
  lr: 3.1623e-5
  # The paper's weight decay of 1e-5 is against sums over 150,000 values, and so is next to none.
  optimizer:
    kind: adam
    betas: [0.5, 0.999]
  schedule:
    kind: constant
    warmup_steps: 0
  # Its sums, as means. An orthonormal low-pass band has a quarter of the values, at twice the size.
  container_loss: [{kind: mse}, {kind: low-pass}]
  beta: 5
  clip_norm: null
  val_attack: none
