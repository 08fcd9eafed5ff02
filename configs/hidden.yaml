# HiDDeN, for 30 bits. Needs a GPU, and many photos as data.train.
#   stego train --config hidden --set data.train=PHOTOS
# docs/results.md has a small version for a CPU.
data:
  train: ../data/samples
  image_size: 128
  photo_size: 160
  val_size: 128
  batch_size: 12
secret:
  kind: bits
model:
  kind: hidden
  bits: 30
attacks:
  - kind: none
  - {kind: crop, keep: 0.035}
  - {kind: cropout, keep: 0.3}
  - {kind: dropout, keep: 0.3}
  - {kind: blur, sigma: 2}
  - {kind: resize, scale: [0.7, 0.8]}
  - {kind: jpeg, quality: 50, subsampling: "4:4:4", backend: imitation, gradient: mask}
  - {kind: jpeg, quality: 50, subsampling: "4:4:4", backend: imitation, gradient: drop}
train:
  epochs: 400
  lr: 1e-3
  optimizer:
    kind: adam
    betas: [0.9, 0.999]
  schedule:
    kind: constant
    warmup_steps: 0
  # The paper's 0.7 * image + 1 * message + 0.001 * adversary, divided by 0.7.
  beta: 1.4286
  adversarial: 0.0014286
  bit_loss: mse
  clip_norm: null
  val_attack: jpeg:50
