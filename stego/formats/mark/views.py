"""The sizes at which a photo is marked and read.

A *view* is the whole photo, resized to the size at which the signal is embedded. This file defines
the fine view of docs/spec/mark-2.md, section 2, which mark-1 uses too.

A reader does not know how a photo has been scaled since, so it searches *octaves*: the photo at
sizes that halve. In each it looks for a range of *periods*. A period is the side of the pilots'
tile, in that octave's pixels.
"""

import math
from typing import NamedTuple

from PIL import Image

from stego.formats.mark.pilots import TILE_SIDE
from stego.images.arrays import as_rgb
from stego.images.geometry import Size, scaled_size

# What containers depend on

VIEW_SIDE = 1280
"""A larger photo is marked as it looks on a screen: shrunk to a long side of this many pixels."""
_PANORAMA_SHORT_SIDE = 256
"""A panorama's view keeps a short side of this many pixels, so that a tile fits into it."""


def view_scale(size: Size) -> float:
    """Returns the factor from a photo of this size to its fine view, before it is capped at 1."""
    # The nets' memory limits a panorama to as many pixels as the largest square view has.
    max_scale_by_area = VIEW_SIDE / math.sqrt(math.prod(size))
    panorama_scale = min(_PANORAMA_SHORT_SIDE / min(size), max_scale_by_area)
    return max(VIEW_SIDE / max(size), panorama_scale)


def view_size(size: Size) -> Size:
    """Returns the width and height of a photo's fine view, which is never larger than the photo."""
    return scaled_size(size, min(1, view_scale(size)))


def view_of(photo: Image.Image, size: Size | None = None) -> Image.Image:
    """Returns a photo's view of this size, as RGB. The default is the fine view."""
    if size is None:
        size = view_size(photo.size)
    return as_rgb(photo).resize(size, Image.Resampling.LANCZOS)


# What only the search chooses

MAX_NET_PIXELS = 3_200_000
"""A reader shrinks a photo to at most this many pixels before Rnet sees it."""
SHORTEST_PERIOD = 56
"""The largest octave is searched down to this period in pixels, about a third of the tile's own."""
LONGEST_PERIOD = 1.3 * TILE_SIDE
"""Each octave is searched up to this period, in pixels. A longer one is left to the next octave."""
_SHORTEST_PERIOD_AFTER_HALVING = 0.46 * LONGEST_PERIOD
"""Smaller octaves are searched down to this period, which just overlaps the octave before."""
MIN_OCTAVE_SIDE = 64
"""An octave whose short side has fewer pixels than this is not searched."""
_MAX_WHOLE_PHOTO_SIDE = VIEW_SIDE * LONGEST_PERIOD / TILE_SIDE
"""If a whole marked photo has a longer side than this, in pixels, its period is out of range."""


class Octave(NamedTuple):
    image: Image.Image
    factor: int
    """How many of the photo's pixels there are for one of the octave's, along a side."""
    shortest_period: float


def octaves(photo: Image.Image) -> list[Octave]:
    """Returns the octaves, the largest first, but after them any too large for a whole photo."""
    factor = 1
    while math.prod(photo.size) > MAX_NET_PIXELS * factor**2:
        factor *= 2
    image = _shrunk(photo, factor)
    shortest_period: float = SHORTEST_PERIOD
    all_octaves = []
    while min(image.size) >= MIN_OCTAVE_SIDE:
        all_octaves.append(Octave(image, factor, shortest_period))
        image = _shrunk(image, 2)
        factor *= 2
        shortest_period = _SHORTEST_PERIOD_AFTER_HALVING
    return sorted(all_octaves, key=lambda octave: max(octave.image.size) > _MAX_WHOLE_PHOTO_SIDE)


def _shrunk(image: Image.Image, factor: int) -> Image.Image:
    """Shrinks an image, less its last few pixels, so that both sides shrink by exactly `factor`."""
    width, height = (max(1, side // factor) for side in image.size)
    box = (0, 0, min(image.width, width * factor), min(image.height, height * factor))
    return image.resize((width, height), Image.Resampling.LANCZOS, box)
