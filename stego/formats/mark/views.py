"""The sizes at which a photo is marked and read."""

import math
from collections.abc import Iterator

from PIL import Image

from stego.formats.mark.pilots import TILE_SIDE
from stego.images.arrays import as_rgb
from stego.images.geometry import Size, scaled_size

VIEW_SIDE = 1280
"""A larger photo is marked as it looks on a screen: shrunk to this long side."""
MAX_NET_PIXELS = 3_200_000
SHORTEST_PERIOD, LONGEST_PERIOD = 56, 1.3 * TILE_SIDE
"""Of the tiles that the search looks for, in pixels."""

_PANORAMA_SIDE = 256
_LEAST_READ_SIDE = 64


def view_scale(size: Size) -> float:
    """A panorama keeps a short side that a tile fits into, as far as the nets' memory allows."""
    fits_tile = min(_PANORAMA_SIDE / min(size), VIEW_SIDE / math.sqrt(math.prod(size)))
    return max(VIEW_SIDE / max(size), fits_tile)


def view_size(size: Size) -> Size:
    return scaled_size(size, min(1, view_scale(size)))


def view_of(photo: Image.Image, size: Size | None = None) -> Image.Image:
    return as_rgb(photo).resize(size or view_size(photo.size), Image.Resampling.LANCZOS)


def octaves(photo: Image.Image) -> Iterator[tuple[Image.Image, int, float]]:
    """Yields the photo at halved sizes, each with its divisor and the shortest period to look for.

    Those in which a whole marked photo would be found come first.
    """
    factor = 1
    while math.prod(photo.size) > MAX_NET_PIXELS * factor**2:
        factor *= 2
    level, levels = _shrunk(photo, factor), list[tuple[Image.Image, int, float]]()
    while min(level.size) >= _LEAST_READ_SIDE:
        levels.append((level, factor, 0.46 * LONGEST_PERIOD if levels else SHORTEST_PERIOD))
        level, factor = _shrunk(level, 2), 2 * factor
    yield from sorted(
        levels, key=lambda each: max(each[0].size) > VIEW_SIDE * LONGEST_PERIOD / TILE_SIDE
    )


def _shrunk(image: Image.Image, factor: int) -> Image.Image:
    """Leaves out the last few pixels, so that both sides shrink by exactly as much."""
    width, height = (max(1, side // factor) for side in image.size)
    box = (0, 0, min(image.width, width * factor), min(image.height, height * factor))
    return image.resize((width, height), Image.Resampling.LANCZOS, box)
