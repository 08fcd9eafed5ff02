"""Adding Hnet's residual to a cover, and choosing its gain.

The *residual* is the change that Hnet makes for the cover's *view*, which is the cover at its
working size. The *gain* is the factor on the residual. A container is the cover plus the residual,
enlarged to the cover's size, multiplied by the gain, and rounded to 8 bits.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from PIL import Image

from stego.images.arrays import Array, image_of, pixels_of
from stego.images.difference import error_at
from stego.signal.painting import Painted, painted, strongest, with_grey

_PSNR_SLACK = 0.05
"""The strongest container should be at most this many decibels above the minimum PSNR."""
_EXACT_PSNR_ATTEMPTS = 12
"""After this many attempts to meet that slack, any PSNR above the minimum is accepted."""
_MIN_ERASING_PSNR = 30
"""Erasing subtracts a residual of at most the strength that has this PSNR, in decibels."""
_ERASING_BISECTIONS = 7
"""Erasing halves the range of possible gains this many times."""


class Residual:
    """A residual for one cover, which can be added to that cover at any gain, or subtracted.

    `levels` (float32) is the residual at a gain of 1, in grey levels, at the view's size. It is
    (H, W) for a grey residual, or (H, W, 3).
    """

    def __init__(self, cover: Image.Image, levels: Array) -> None:
        self._cover = cover
        planes = np.atleast_3d(levels).transpose(2, 0, 1)
        size = cover.width, len(levels)
        self._widened = [Image.fromarray(x).resize(size, Image.Resampling.LANCZOS) for x in planes]
        """The residual's planes at the cover's width, but still at the view's height."""
        self._rms = rms(np.stack([np.asarray(plane) for plane in self._widened]))

    def container(self, gain: float, min_psnr: float) -> tuple[Image.Image, bool]:
        """Returns the container at this gain, and whether the gain had to be capped.

        A gain that would take the container below `min_psnr`, as infinity does, gives the container
        at that PSNR instead.
        """
        if gain < math.inf:
            pixels, error = self._paint(gain)
            if error <= error_at(min_psnr):
                return image_of(pixels), False
        first_gain = self.gain_at(min_psnr)
        pixels, _ = strongest(self._paint, first_gain, min_psnr, _PSNR_SLACK, _EXACT_PSNR_ATTEMPTS)
        return image_of(pixels), True

    def erased(self, is_marked: Callable[[Image.Image], bool]) -> Image.Image:
        """Subtracts the residual from a cover that already holds it at an unknown gain.

        Bisection finds the gain at which `is_marked`, a test for a remaining trace, turns false.
        """
        low_gain = 0.0
        high_gain = self.gain_at(_MIN_ERASING_PSNR)
        for _ in range(_ERASING_BISECTIONS):
            gain = (low_gain + high_gain) / 2
            pixels, _error = self._paint(-gain)
            image = image_of(pixels)
            if is_marked(image):
                low_gain = gain
            else:
                high_gain = gain
        return image

    def added(self) -> Image.Image:
        """Returns the cover plus the residual, at a gain of 1."""
        pixels, _ = self._paint(1)
        return image_of(pixels)

    def subtracted(self) -> Image.Image:
        """Returns the cover less the residual, at a gain of 1."""
        pixels, _ = self._paint(-1)
        return image_of(pixels)

    def gain_at(self, psnr: float) -> float:
        """Returns the gain that would give this PSNR, if there were no rounding or clipping."""
        return math.sqrt(error_at(psnr)) / self._rms

    def _paint(self, gain: float) -> Painted:
        """Returns the container's pixels at this gain, and their mean square error."""
        width, height = self._widened[0].size
        rows_per_cover_row = height / self._cover.height
        pixels = pixels_of(self._cover)

        def enlarged(plane: Image.Image, rows: slice) -> Array:
            """Enlarges a plane for these rows of the cover only, to need little memory."""
            top = rows.start * rows_per_cover_row
            bottom = min(height, rows.stop * rows_per_cover_row)
            strip = plane.resize(
                (width, rows.stop - rows.start), Image.Resampling.LANCZOS, (0, top, width, bottom)
            )
            return np.float32(gain) * np.asarray(strip, np.float32)

        def coloured(rows: slice) -> Array:
            sums: Array = np.dstack([enlarged(plane, rows) for plane in self._widened])
            sums += pixels[0, rows]
            return np.rint(sums, out=sums).clip(0, 255, out=sums)

        if len(self._widened) == 1:
            return with_grey(pixels, partial(enlarged, self._widened[0]))
        return painted(pixels, coloured)


def rms(values: Array) -> float:
    """Returns an array's root mean square, plus a trifle that makes it safe to divide by."""
    return float(np.linalg.norm(values)) / math.sqrt(values.size) + 1e-12
