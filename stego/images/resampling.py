"""The ways in which phones' apps shrink a photo. Each moves it by a fraction of a pixel.

A plan is made from the size alone, so that training can follow it on tensors.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from PIL import Image

from stego.images.arrays import Array
from stego.images.geometry import Size, scaled_size

_MOST_HALVED = 8
# Boxes are averaged for so many new rows at a time, which needs little memory.
_STRIP_ROWS = 32


@dataclass(frozen=True)
class Resampling(ABC):
    old: Size
    new: Size
    pitches: tuple[float, float]
    """How many old pixels a new one spans, across and down."""

    @property
    def exact_size(self) -> tuple[float, float]:
        """What the old picture measures in new pixels, before the canvas is rounded."""
        return self.old[0] / self.pitches[0], self.old[1] / self.pitches[1]

    def __call__(self, image: Image.Image) -> Image.Image:
        return image if self.new == self.old else self._resampled(image)

    @abstractmethod
    def _resampled(self, image: Image.Image) -> Image.Image: ...

    @abstractmethod
    def weights(self, axis: int) -> Array:
        """Returns (old, new): each old pixel's share in each new one, across or down."""


class _Boxes(Resampling):
    def _resampled(self, image: Image.Image) -> Image.Image:
        across, down = self._edges(0), self._edges(1)
        strips = []
        for first in range(0, len(down) - 1, _STRIP_ROWS):
            edges = down[first : first + _STRIP_ROWS + 1]
            pixels = np.asarray(image.crop((0, int(edges[0]), image.width, int(edges[-1]))))
            columns = np.ascontiguousarray(_box_sums(pixels, edges - edges[0]).swapaxes(0, 1))
            areas = np.outer(np.diff(across), np.diff(edges)).astype("I")[..., None]
            means = (_box_sums(columns, across) + areas // 2) // areas
            strips.append(means.astype(np.uint8).swapaxes(0, 1))
        return Image.fromarray(np.concatenate(strips))

    def weights(self, axis: int) -> Array:
        edges, pixels = self._edges(axis), np.arange(self.old[axis])[:, None]
        shares: Array = ((edges[:-1] <= pixels) & (pixels < edges[1:])) / np.diff(edges)
        return shares

    def _edges(self, axis: int) -> Array:
        exact = np.arange(self.new[axis] + 1) * self.pitches[axis]
        edges: Array = np.ceil(exact - 1e-6).astype(int).clip(max=self.old[axis])
        return edges


class _Halved(_Boxes):
    def _resampled(self, image: Image.Image) -> Image.Image:
        return image.reduce(int(self.pitches[0]))


class _Bilinear(Resampling):
    def _resampled(self, image: Image.Image) -> Image.Image:
        to_old = (self.pitches[0], 0, 0, 0, self.pitches[1], 0)
        return image.transform(self.new, Image.Transform.AFFINE, to_old, Image.Resampling.BILINEAR)

    def weights(self, axis: int) -> Array:
        places = (np.arange(self.new[axis]) + 0.5) * self.pitches[axis] - 0.5
        distances = np.arange(self.old[axis])[:, None] - places.clip(0, self.old[axis] - 1)
        shares: Array = (1 - np.abs(distances)).clip(min=0)
        return shares


def halving(size: Size, least_side: int) -> Resampling:
    """As libjpeg decodes at a half, a quarter or an eighth: a cut box becomes a whole pixel."""
    factor = 1
    while factor < _MOST_HALVED and max(size) >= 2 * factor * least_side:
        factor *= 2
    width, height = (math.ceil(side / factor) for side in size)
    return _Halved(size, (width, height), (factor, factor))


def bilinear_sampling(size: Size, long_side: int, is_one_factor: bool) -> Resampling:
    """With no antialiasing. One factor for both axes leaves the rounded canvas a little off."""
    pitch = max(1, max(size) / long_side)
    new = scaled_size(size, 1 / pitch)
    across, down = (min(pitch, x) for x in size) if is_one_factor else _pitches(size, new)
    return _Bilinear(size, new, (across, down))


def box_averaging(size: Size, square_side: int) -> Resampling:
    """To the area of that square, over boxes whose edges are rounded up to whole pixels."""
    new = scaled_size(size, min(1, square_side / math.sqrt(math.prod(size))))
    return _Boxes(size, new, _pitches(size, new))


def _pitches(old: Size, new: Size) -> tuple[float, float]:
    return old[0] / new[0], old[1] / new[1]


def _box_sums(lines: Array, edges: Array) -> Array:
    """Adds up the lines between each two edges, many times faster than NumPy's `reduceat`."""
    starts, lengths = edges[:-1], np.diff(edges)
    sums: Array = lines[starts].astype("I")
    for offset in range(1, lengths.max()):
        is_longer = lengths > offset
        sums[slice(None) if is_longer.all() else is_longer] += lines[starts[is_longer] + offset]
    return sums
