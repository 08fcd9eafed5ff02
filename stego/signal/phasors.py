"""Complex numbers of size 1."""

import numpy as np

from stego.images.arrays import Array


def phasors(angles: Array) -> Array:
    """Returns exp(i x angles) in single precision, which is many times as fast as `np.exp`."""
    angles = angles.astype(np.float32, copy=False)
    result = np.empty(angles.shape, np.complex64)
    result.real, result.imag = np.cos(angles), np.sin(angles)
    return result
