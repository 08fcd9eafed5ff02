"""Adding a signal to 8-bit pixels, and finding the largest gain that keeps to a PSNR.

To *paint* is to compute a container's 8-bit pixels from the cover's. That is done a *strip* of rows
at a time, so that a large photo needs little memory. Pixels are always (1, H, W, 3) bytes.
"""

import math
from collections.abc import Callable

import numpy as np

from stego.images.arrays import Array
from stego.images.difference import decibels
from stego.system.threads import in_threads

_STRIP_PIXELS = 2**18
"""A strip has about this many pixels."""
_MIN_STRIP_ROWS = 64
"""A strip has at least this many rows, however wide the photo is. The last may have fewer."""
_MAX_ATTEMPTS = 32
"""The search for a gain paints at most this many times."""
_MAX_RISE_DB = 6
"""One attempt raises the gain by at most this many decibels, which about doubles it."""

Painted = tuple[Array, float]
"""New pixels (1, H, W, 3), and their mean squared error against the cover, in grey levels."""


def strips(pixels: Array) -> list[slice]:
    """Returns the rows of each strip of these pixels, from the top down."""
    height, width = pixels.shape[1:3]
    strip_rows = max(_MIN_STRIP_ROWS, math.ceil(_STRIP_PIXELS / width))
    return [slice(top, min(height, top + strip_rows)) for top in range(0, height, strip_rows)]


def painted(pixels: Array, new_rows: Callable[[slice], Array]) -> Painted:
    """Builds a new picture strip by strip, and measures its error against the cover's `pixels`.

    `new_rows` takes a strip's rows, and returns its new pixels (rows, W, 3), from 0 to 255.
    """
    result = np.empty_like(pixels)

    def squared_error_of(rows: slice) -> float:
        result[0, rows] = new_rows(rows)
        change = np.subtract(result[0, rows], pixels[0, rows], dtype=np.int16)
        return float(np.square(change, dtype=np.float32).sum())

    return result, sum(in_threads(squared_error_of, strips(pixels))) / pixels.size


def with_grey(pixels: Array, grey_levels: Callable[[slice], Array]) -> Painted:
    """Adds a residual to red, green and blue alike, rounded and clipped as in a saved file.

    `grey_levels` takes a strip's rows, and returns the residual (rows, W) there, in grey levels.
    """

    def new_rows(rows: slice) -> Array:
        rounded = np.rint(grey_levels(rows)).clip(-255, 255).astype(np.int16)
        sums: Array = np.stack([rounded] * 3, axis=-1)
        sums += pixels[0, rows]
        return sums.clip(0, 255, out=sums)

    return painted(pixels, new_rows)


def strongest(
    paint: Callable[[float], Painted], gain: float, min_psnr: float, slack: float, patience: int
) -> tuple[Array, float]:
    """Searches for the gain that leaves the PSNR at most `slack` decibels above `min_psnr`.

    `paint` paints at a given gain, and `gain` is the first one to try. Rounding makes the PSNR
    jump, so after `patience` attempts any PSNR above the minimum will do. Returns the pixels and
    their gain.
    """
    for attempt in range(_MAX_ATTEMPTS):
        pixels, error = paint(gain)
        margin_db = decibels(error / 255**2) - min_psnr
        if margin_db >= 0 and (margin_db <= slack or attempt >= patience):
            break
        # The error goes roughly as the gain's square. The aim is the middle of the slack.
        rise_db = min(margin_db, _MAX_RISE_DB) - slack / 2
        gain *= 10 ** (rise_db / 20)
    return pixels, gain
