"""Draws a video's residuals, which follow the picture where it changes and stand still elsewhere.

A residual that was drawn anew for each frame would flicker with the camera's noise, and one that
was kept for several would trail behind edges. So each block keeps its residual until its own
picture has changed, and is then blended towards what Hnet draws for the present frame.

The binding chips say that the mark is tied to no picture. They would otherwise have to change with
every motion, and a frame whose chips lagged behind its picture could pass for a forgery.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from PIL import Image

from stego.formats.base import Strength
from stego.formats.mark.v2.embedding import CoverView, Layer
from stego.formats.mark.v2.format import BLOCK, MIDDLE_SIDE, MIN_SIDE, mark_frame, pattern_of
from stego.formats.mark.v2.tuning import TUNING
from stego.formats.mark.v2.video.tuning import VIDEO, written_view
from stego.formats.video import VideoWriter
from stego.images.arrays import Array
from stego.images.difference import error_at
from stego.images.geometry import Size, check_cover_side
from stego.runtime.contract import Runtime
from stego.secrets import Mark
from stego.signal.residual import rms
from stego.system.threads import in_threads


class Mark2VideoWriter(VideoWriter):
    def __init__(
        self,
        runtime: Runtime,
        size: Size,
        marks: Sequence[Mark],
        strength: Strength,
        key: str | None,
    ) -> None:
        check_cover_side(size, MIN_SIDE)
        self._runtime = runtime
        self._pattern = pattern_of(key)
        self._frames = [mark_frame(self._pattern.keys, mark.value) for mark in marks]
        self.view = written_view(size)
        is_middle = max(self.view) == MIDDLE_SIDE
        self._scale = TUNING.middle_scale if is_middle else TUNING.coarse_scale
        self._gain = _Gain(size, strength)
        self._flat_share = VIDEO.flat_share_by_side.at(max(size))
        self._given_gain = 0.0
        self._layer: Layer
        self._drawn_at = -math.inf
        self._drawn_for = np.full(self.view[::-1], -255, np.float32)
        """The luma that each pixel's residual was drawn for. At first it is unlike any."""
        self._residuals = [np.zeros_like(self._drawn_for) for _ in marks]
        """Each has an RMS of about 1."""

    def residuals(self, luma: Array, time: float) -> list[Array] | None:
        change = luma - self._drawn_for
        block_weights = _weights_of(change)
        changed_share = float(block_weights.mean())
        is_due = self._is_due(changed_share, time - self._drawn_at)
        if is_due:
            self._gain.detail = _detail_of(luma)
        gain = self._gain.at(time, changed_share)
        if is_due:
            weights = self._for_each_pixel(block_weights)
            self._draw(luma, weights)
            self._drawn_at = time
            self._drawn_for += weights * change
        elif math.isclose(gain, self._given_gain, rel_tol=VIDEO.min_gain_step):
            return None
        self._given_gain = gain
        return [gain * residual for residual in self._residuals]

    def _draw(self, luma: Array, weights: Array) -> None:
        """Runs Hnet once for all marks, and moves each pixel's residual so far to the new one."""
        view = CoverView(Image.fromarray(luma).convert("RGB"))
        self._layer = Layer(self._runtime, view, self._scale, VIDEO.pilot_share)
        pilots, signs = self._pilots, self._signs
        sparing = 1 - (1 - self._flat_share) * view.flatness

        def blend(number: int) -> None:
            drawn = self._layer.residual(signs[number], pilots)[0, 0, : len(luma), : self.view[0]]
            drawn *= sparing
            self._residuals[number] += weights * (drawn / rms(drawn) - self._residuals[number])

        in_threads(blend, range(len(signs)))

    @cached_property
    def _pilots(self) -> Array:
        return self._layer.pilots(self._pattern)

    @cached_property
    def _signs(self) -> list[Array]:
        return [
            self._layer.signs(self._pattern, x.form, x.codeword, x, is_bound=False)
            for x in self._frames
        ]

    @staticmethod
    def _is_due(changed_share: float, age: float) -> bool:
        if changed_share > VIDEO.cut_share:
            return True
        return changed_share > 0 and age > VIDEO.kept_seconds_by_share.at(changed_share)

    def _for_each_pixel(self, by_block: Array) -> Array:
        """Spreads each block's weight to its neighbours, whose chips overlap it, and smooths it."""
        padded = np.pad(by_block, 1)
        across = np.maximum.reduce([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]])
        spread = np.maximum.reduce([across[:-2], across[1:-1], across[2:]])
        box = 0, 0, self.view[0] / BLOCK, self.view[1] / BLOCK
        return np.asarray(Image.fromarray(spread).resize(self.view, Image.Resampling.BILINEAR, box))


class _Gain:
    """The residual's RMS in grey levels. At a named strength, it follows motion and detail."""

    def __init__(self, size: Size, strength: Strength) -> None:
        self._side, self._strength = max(size), strength
        self.detail = 0.0
        self._motion = 0.0
        self._time: float | None = None

    def at(self, time: float, changed_share: float) -> float:
        if self._time is not None:
            # A frame counts for no more than a tenth of a second, so a slide show stays still.
            step = 1 - math.exp(-min(time - self._time, 0.1) / VIDEO.motion_seconds)
            self._motion += step * (changed_share - self._motion)
        self._time = time
        return math.sqrt(error_at(self._psnr()))

    def _psnr(self) -> float:
        if not isinstance(self._strength, str):
            return self._strength
        usual = VIDEO.psnr_by_side.at(self._side) + VIDEO.psnr_offsets[self._strength]
        drops = (
            VIDEO.psnr_drop_by_motion.at(self._motion),
            VIDEO.psnr_drop_by_detail.at(self.detail),
        )
        smoothness = VIDEO.smoothness_by_detail.at(self.detail)
        return usual - max(drops) + smoothness * VIDEO.smooth_psnr_rise_by_side.at(self._side)


def _detail_of(luma: Array) -> float:
    """Returns the blocks' typical step between neighbouring pixels, by the geometric mean."""
    levels = luma.astype(np.float32)
    steps = np.abs(np.diff(levels, axis=0))[:, 1:] + np.abs(np.diff(levels, axis=1))[1:]
    by_block = np.asarray(Image.fromarray(steps / 2).reduce(BLOCK))
    return float(np.expm1(np.log1p(by_block).mean()))


def _weights_of(change: Array) -> Array:
    """Returns (rows, columns), from 0 to 1: how much of each block's residual is out of date."""
    mean_changes = np.asarray(Image.fromarray(np.abs(change)).reduce(BLOCK))
    low, high = VIDEO.change_range
    weights: Array = ((mean_changes - low) / (high - low)).clip(0, 1)
    return weights
