# MBRS, for 64 bits. Needs a GPU, and many photos as data.train.
#   stego train --config mbrs --set data.train=PHOTOS
# docs/results.md has a small version for a CPU.
data:
  train: ../data/samples
  image_size: 128
  photo_size: 160
  val_size: 128
  batch_size: 16
secret:
  kind: bits
model:
  kind: mbrs
  bits: 64
attacks:
  - kind: none
  - {kind: jpeg, quality: 50, subsampling: "4:4:4", backend: imitation, gradient: mask}
  - {kind: jpeg, quality: 50}
train:
  epochs: 100
  lr: 1e-3
  optimizer:
    kind: adam
    betas: [0.9, 0.999]
  schedule:
    kind: constant
    warmup_steps: 0
  # The paper's 1 * image + 10 * message + 0.0001 * adversary. Its pictures span 2, so divided by 4.
  beta: 2.5
  adversarial: 2.5e-5
  secret_loss: [{kind: mse}]
  clip_norm: null
  val_attack: jpeg:50
