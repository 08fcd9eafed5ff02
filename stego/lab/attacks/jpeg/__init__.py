"""JPEG: the real codec, and the layer that lets gradients through it."""
