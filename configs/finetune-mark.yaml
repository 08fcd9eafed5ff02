# The mark model, tuned to your covers or attacks. Needs 5 minutes of a CPU.
#   stego train --config finetune-mark --set data.train=PHOTOS
extends: mark
data:
  train: ../data/samples
train:
  start_from: mark-2
  max_steps: null
  max_minutes: 5
  steps_per_epoch: 500
  lr: 3e-4
