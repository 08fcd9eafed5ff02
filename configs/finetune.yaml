# The picture model, tuned to your covers or secrets. Needs 5 minutes of a CPU.
#   stego train --config finetune --set data.train=PHOTOS secret.kind=folder secret.path=SECRETS
extends: picture
data:
  train: ../data/samples
  image_size: 128
  batch_size: 8
  progressive: []
train:
  start_from: picture-1
  max_steps: null
  max_minutes: 5
  steps_per_epoch: 250
  lr: 1e-3
