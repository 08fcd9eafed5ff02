"""A grey change that is made for a cover's view, and drawn on the cover at any gain."""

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
_MOST_TRIES = 12
_STRONGEST_ERASED, _ERASING_ROUNDS = 30, 7


class StrengthLimits(NamedTuple):
    visibility: float
    """How much the residual may show at a gain of 1, by the graph `visibility`."""
    min_psnr: float
    """No gain takes a container below this."""


class Residual:
    def __init__(self, cover: Image.Image, levels: Array) -> None:
        """`levels` (H, W) are grey levels, at the view's size."""
        self._wide = Image.fromarray(levels).resize(
            (cover.width, len(levels)), Image.Resampling.LANCZOS
        )
        self._cover, self._rms = cover, rms(np.asarray(self._wide))

    def container(self, gain: float, min_psnr: float) -> tuple[Image.Image, bool]:
        """A gain past the least PSNR gives the container at that PSNR, which the flag tells."""
        if gain < math.inf:
            pixels, error = self._paint(gain)
            if error <= error_at(min_psnr):
                return image_of(pixels), False
        most = self.gain_at(min_psnr)
        return image_of(strongest(self._paint, most, min_psnr, _PSNR_SLACK, _MOST_TRIES)[0]), True

    def erased(self, is_marked: Callable[[Image.Image], bool]) -> Image.Image:
        """Subtracts it, at the gain where the last of it goes."""
        low, high = 0.0, self.gain_at(_STRONGEST_ERASED)
        for _ in range(_ERASING_ROUNDS):
            image = image_of(self._paint(-(gain := (low + high) / 2))[0])
            low, high = (gain, high) if is_marked(image) else (low, gain)
        return image

    def subtracted(self) -> Image.Image:
        return image_of(self._paint(-1)[0])

    def gain_at(self, decibels: float) -> float:
        return math.sqrt(error_at(decibels)) / self._rms

    def _paint(self, gain: float) -> Painted:
        def levels(rows: slice) -> Array:
            """Enlarged a strip at a time, to need little memory."""
            (width, height), scale = self._wide.size, self._wide.height / self._cover.height
            box = (0, rows.start * scale, width, min(height, rows.stop * scale))
            strip = self._wide.resize(
                (width, rows.stop - rows.start), Image.Resampling.LANCZOS, box
            )
            return np.float32(gain) * np.asarray(strip, np.float32)

        return with_grey(pixels_of(self._cover), levels)


def gain_for(visibility: float, runtime: Runtime, view: Array, residuals: Array) -> float:
    """Returns the gain at which Hnet's residuals show so much on the view."""
    gain, kept_before = 1 / (255 * rms(residuals)), 0.0
    for _ in range(2):
        change = (np.clip(view + gain * residuals, 0, 1) - view).mean(1)
        # Visibility goes as the gain's square, unless clipping now takes another share.
        if math.isclose(kept := rms(change) / gain, kept_before, rel_tol=0.002):
            break
        shown = runtime.run("visibility", view, change[:, None])[0]
        gain, kept_before = gain * math.sqrt(visibility / (float(shown[0]) + 1e-9)), kept
    return gain


def rms(values: Array) -> float:
    return float(np.linalg.norm(values)) / math.sqrt(values.size) + 1e-12
