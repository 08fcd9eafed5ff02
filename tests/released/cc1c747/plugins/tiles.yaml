extends: blocks
model: {kind: tiles, bits: 48}
secret: {kind: bits}
data: {image_size: 128}
attacks:
  - {kind: jpeg, quality: [50, 90]}
train: {max_steps: 400, beta: 0.002, lr: 0.003}
