# The classic U-Net, for pictures. Needs a GPU, and many photos as data.train.
#   stego train --config reference --set data.train=PHOTOS --set data.batch_size=32
data:
  train: ../data/samples
  image_size: 256
  photo_size: 320
  batch_size: 4  # Fits a laptop's memory.
secret:
  kind: batch
model:
  kind: unet
attacks:
  - kind: jpeg
    quality: 80
train:
  epochs: 100
  lr: 1e-3
  optimizer:
    kind: adam
    betas: [0.5, 0.999]
  beta: 0.75
  clip_norm: null
  cover_jpeg: true
  cover_quality: 80
  schedule:
    kind: plateau
    warmup_steps: 0
    factor: 0.2
    hnet_patience: 5
    rnet_patience: 8
  log_every: 10
  picture_every: 100
