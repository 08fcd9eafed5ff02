# The message model, tuned to your covers or attacks. Needs 5 minutes of a CPU.
#   stego train --config finetune-message --set data.train=PHOTOS
extends: message
data:
  train: ../data/samples
train:
  start_from: message-1
  max_steps: null
  max_minutes: 5
  steps_per_epoch: 500
  lr: 3e-4
