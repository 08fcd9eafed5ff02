"""The attacks on batches of tensors, with gradients."""
