"""Adding Hnet's residual to a cover, and choosing its gain.

The *residual* is a grey change that Hnet makes for the cover's *view*, which is the cover at its
working size. The *gain* is the factor on the residual. A container is the cover plus the residual,
enlarged to the cover's size, multiplied by the gain, and rounded to 8 bits.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image

from stego.images.arrays import Array, image_of, pixels_of
from stego.images.difference import error_at
from stego.runtime.contract import Runtime
from stego.signal.painting import Painted, strongest, with_grey

_PSNR_SLACK = 0.05
"""The strongest container should be at most this many decibels above the minimum PSNR."""
_EXACT_PSNR_ATTEMPTS = 12
"""After this many attempts to meet that slack, any PSNR above the minimum is accepted."""
_MIN_ERASING_PSNR = 30
"""Erasing subtracts a residual of at most the strength that has this PSNR, in decibels."""
_ERASING_BISECTIONS = 7
"""Erasing halves the range of possible gains this many times."""
_VISIBILITY_ROUNDS = 2
"""The gain for a visibility is corrected at most this many times."""
_CLIPPING_TOLERANCE = 0.002
"""No further correction is needed if what clipping leaves has changed by less than this share."""


class StrengthLimits(NamedTuple):
    """What one of the user's strengths, such as "normal", allows a residual."""

    visibility: float
    """How much the residual may show at a gain of 1, by the model's graph `visibility`."""
    min_psnr: float
    """No gain takes a container below this PSNR, in decibels."""


class Residual:
    """A residual for one cover, which can be added to that cover at any gain, or subtracted.

    `levels` (H, W; float32) is the residual at a gain of 1, in grey levels, at the view's size.
    """

    def __init__(self, cover: Image.Image, levels: Array) -> None:
        self._cover = cover
        self._widened = Image.fromarray(levels).resize(
            (cover.width, len(levels)), Image.Resampling.LANCZOS
        )
        """The residual at the cover's width, but still at the view's height."""
        self._rms = rms(np.asarray(self._widened))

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

    def subtracted(self) -> Image.Image:
        """Returns the cover less the residual, at a gain of 1."""
        pixels, _ = self._paint(-1)
        return image_of(pixels)

    def gain_at(self, psnr: float) -> float:
        """Returns the gain that would give this PSNR, if there were no rounding or clipping."""
        return math.sqrt(error_at(psnr)) / self._rms

    def _paint(self, gain: float) -> Painted:
        """Returns the container's pixels at this gain, and their mean square error."""
        width, height = self._widened.size
        rows_per_cover_row = height / self._cover.height

        def grey_levels(rows: slice) -> Array:
            """Enlarges the residual for these rows of the cover only, to need little memory."""
            top = rows.start * rows_per_cover_row
            bottom = min(height, rows.stop * rows_per_cover_row)
            strip = self._widened.resize(
                (width, rows.stop - rows.start), Image.Resampling.LANCZOS, (0, top, width, bottom)
            )
            return np.float32(gain) * np.asarray(strip, np.float32)

        return with_grey(pixels_of(self._cover), grey_levels)


def gain_for(visibility: float, runtime: Runtime, view: Array, residuals: Array) -> float:
    """Returns the gain at which Hnet's residual has this visibility on the view.

    `view` is (1, 3, H, W) and `residuals` is (1, 1, H, W). In both, white is 1.
    """
    gain = 1 / (255 * rms(residuals))  # The first try has an RMS of one grey level.
    previous_clipped_rms = 0.0
    for _ in range(_VISIBILITY_ROUNDS):
        change = (np.clip(view + gain * residuals, 0, 1) - view).mean(axis=1)
        # Visibility goes as the gain's square, so one correction is enough, unless clipping at
        # black and white now takes another share of the residual.
        clipped_rms = rms(change) / gain
        if math.isclose(clipped_rms, previous_clipped_rms, rel_tol=_CLIPPING_TOLERANCE):
            break
        measured = runtime.run("visibility", view, change[:, None])[0]
        gain *= math.sqrt(visibility / (float(measured[0]) + 1e-9))
        previous_clipped_rms = clipped_rms
    return gain


def rms(values: Array) -> float:
    """Returns an array's root mean square, plus a trifle that makes it safe to divide by."""
    return float(np.linalg.norm(values)) / math.sqrt(values.size) + 1e-12
