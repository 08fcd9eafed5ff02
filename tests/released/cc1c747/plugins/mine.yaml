extends: blocks
model: {kind: twin, width: 48}
attacks:
  - {kind: jpeg, quality: [70, 90], weight: 3}
  - {kind: darken, power: 1.1}
train:
  max_steps: 600
  container_loss: [{kind: mse}, {kind: ssim, weight: 0.01}]
  secret_loss: [{kind: charbonnier, weight: 0.2}]
