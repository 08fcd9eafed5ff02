"""Scaling any container's change to one PSNR, so that models can be compared."""

import math

import numpy as np
from PIL import Image

from stego.images.arrays import image_of_levels
from stego.images.difference import psnr

_TOLERANCE = 0.005
# Rounding would move all pixels with one change at once, so each gets a slightly different gain.
_JITTER = 0.01
_WIDEST_FACTOR, _MOST_HALVINGS = 16, 24


def at_psnr(container: Image.Image, cover: Image.Image, wanted: float) -> Image.Image:
    """Returns it as it is if it has no change to scale."""
    levels = np.asarray(cover, np.float32)
    change, excess = np.asarray(container) - levels, psnr(container, cover) - wanted
    if abs(excess) <= _TOLERANCE or not change.any():
        return container
    change *= np.random.default_rng(0).uniform(1 - _JITTER, 1 + _JITTER, (*change.shape[:2], 1))
    low, high = (10 ** (excess / 20) * x for x in (1 / _WIDEST_FACTOR, _WIDEST_FACTOR))
    for _ in range(_MOST_HALVINGS):
        gain = math.sqrt(low * high)
        scaled = image_of_levels(levels + gain * change)
        if abs(excess := psnr(scaled, cover) - wanted) <= _TOLERANCE:
            break
        low, high = (gain, high) if excess > 0 else (low, gain)
    return scaled
