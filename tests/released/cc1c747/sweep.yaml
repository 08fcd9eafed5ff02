device: cpu
precision: fp32
data: {image_size: 32, batch_size: 4, val_size: 32}
model: {kind: blocks, width: 8, depth: 1}
train: {max_steps: 2, steps_per_epoch: 2}
