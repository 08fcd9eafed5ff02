"""Adding a signal to 8-bit pixels, in strips, and finding the strength that keeps to a PSNR."""

from collections.abc import Callable

import numpy as np

from stego.images.arrays import Array
from stego.images.difference import decibels

_STRIP_PIXELS, _LEAST_STRIP_ROWS = 2**18, 64
_MOST_TRIES = 32

Painted = tuple[Array, float]
"""Pixels (1, H, W, 3), and their mean squared error in grey levels."""


def strips(pixels: Array) -> list[slice]:
    height, length = pixels.shape[1], max(_LEAST_STRIP_ROWS, -(-_STRIP_PIXELS // pixels.shape[2]))
    return [slice(top, min(height, top + length)) for top in range(0, height, length)]


def painted(pixels: Array, new_rows: Callable[[slice], Array]) -> Painted:
    result, squares = np.empty_like(pixels), 0.0
    for rows in strips(pixels):
        result[0, rows] = new_rows(rows)
        change = np.subtract(result[0, rows], pixels[0, rows], dtype=np.int16)
        squares += float(np.square(change, dtype="f").sum())
    return result, squares / pixels.size


def with_grey(pixels: Array, levels: Callable[[slice], Array]) -> Painted:
    """Adds the grey levels of each strip's rows, rounded and clipped as a saved file is."""

    def new_rows(rows: slice) -> Array:
        steps = np.rint(levels(rows)).clip(-255, 255).astype(np.int16).repeat(3, axis=1)
        sums: Array = steps.reshape(pixels[0, rows].shape) + pixels[0, rows]
        return sums.clip(0, 255, out=sums)

    return painted(pixels, new_rows)


def strongest(
    paint: Callable[[float], Painted], scale: float, min_psnr: float, slack: float, patience: int
) -> tuple[Array, float]:
    """Returns the pixels and the scale at which the PSNR is within `slack` above `min_psnr`.

    Rounding makes the PSNR jump, so after `patience` tries any that is above will do.
    """
    for attempt in range(_MOST_TRIES):
        pixels, error = paint(scale)
        spare = decibels(error / 255**2) - min_psnr
        if spare >= 0 and (spare <= slack or attempt >= patience):
            break
        scale *= 10 ** ((min(spare, 6) - slack / 2) / 20)
    return pixels, scale
