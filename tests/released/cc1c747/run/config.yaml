version: 1
seed: 0
device: cpu
precision: fp32
data:
  train: /tmp/photos
  val: null
  val_count: 100
  val_size: 128
  image_size: 32
  photo_size: 256
  flip: true
  augment: true
  batch_size: 4
  progressive: []
  workers: auto
  cache_gb: 1.0
secret:
  kind: batch
model:
  kind: lattice
  width: 8
  depth: 1
  rnet_depth: 1
  carriers: 20
attacks:
- kind: jpeg
  weight: 1.0
  quality: 80
  subsampling: '4:2:0'
  backend: auto
  gradient: straight
train:
  epochs: null
  max_steps: 4
  max_minutes: null
  steps_per_epoch: 2
  start_from: null
  lr: 0.003
  rnet_lr: null
  optimizer:
    kind: muon
    betas:
    - 0.9
    - 0.99
    momentum: 0.95
    weight_decay: 0.0
  schedule:
    kind: constant
    warmup_steps: 2
  average: 0.9
  accumulate: 1
  beta: 0.75
  container_loss: null
  secret_loss: null
  bit_loss: cross_entropy
  adversarial: 0.0
  clip_norm: 1.0
  loss_scale: dynamic
  max_skips: 50
  memory_gb: null
  compile: false
  cover_jpeg: false
  cover_quality: 80
  val_attack: jpeg:80
  log_every: 100
  tensorboard: false
  picture_every: 1000
  checkpoint_every: 1000
  keep_checkpoints: 2
