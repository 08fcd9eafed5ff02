"""The best AVIF of a picture that fits in so many bytes."""

import io
import math
from collections.abc import Callable, Iterator

from PIL import Image

from stego.errors import InputError
from stego.images import formats
from stego.images.av1 import coded_pixels
from stego.images.geometry import scaled_size
from stego.images.writing import encode

MAX_PIXELS = 2**22

_QUALITIES = (0, 90)
# A file's size about doubles with so many points of quality.
_QUALITY_PER_DOUBLING = 13
# Fewer bits a pixel than this never beat a smaller picture.
_LEAST_BITS = 0.12
_SHRINKAGE = 0.8
_MIN_SIDE = 16
_SPEED = 5


def best_avif(
    picture: Image.Image,
    fits: Callable[[bytes], bool],
    room: int,
    score: Callable[[Image.Image], float],
    enough: float = math.inf,
) -> bytes | None:
    """Tries smaller and smaller sizes, for as long as `score` rises and is not `enough`.

    `room` guides the search.
    """
    _check_codec()
    pixels = min(MAX_PIXELS, 8 * room / _LEAST_BITS)
    scale = min(1, math.sqrt(pixels / math.prod(picture.size)), 2**14 / max(picture.size))
    best, best_score, quality = None, -math.inf, 40
    while True:
        small = picture.resize(scaled_size(picture.size, scale), Image.Resampling.LANCZOS)
        found = None
        for found in _ever_better(small, fits, room, quality):
            if enough < math.inf and score(read_avif(found[0])) >= enough:
                return found[0]
        if found:
            content, quality = found
            if (own_score := score(read_avif(content))) <= best_score:
                return best
            best, best_score = content, own_score
        scale *= _SHRINKAGE
        if quality == _QUALITIES[1] or max(picture.size) * scale < _MIN_SIDE:
            return best
        quality = min(quality + 7, _QUALITIES[1] - 1)


def read_avif(content: bytes) -> Image.Image:
    """Raises ValueError or OSError for anything but an AVIF within the limit."""
    _check_codec()
    try:
        with Image.open(io.BytesIO(content), formats=["AVIF"]) as file:
            if max(math.prod(file.size), coded_pixels(content)) > 1.01 * MAX_PIXELS:
                raise ValueError("too large")
            picture = file.convert("RGB")
    except (Image.DecompressionBombError, RuntimeError, SyntaxError, ZeroDivisionError) as error:
        raise ValueError(error) from None
    picture.info = {}
    return picture


def _ever_better(
    picture: Image.Image, fits: Callable[[bytes], bool], room: int, quality: int
) -> Iterator[tuple[bytes, int]]:
    """Yields those that fit, each with its quality."""
    low, high = _QUALITIES
    while low <= high:
        quality = min(max(quality, low), high)
        options = {"quality": quality, "speed": _SPEED, "advanced": {"tune": "psnr"}}
        # Tiles would cost bytes.
        content = encode(picture, "AVIF", autotiling=False, **options)
        if fits(content):
            yield content, quality
            low = quality + 1
        else:
            high = quality - 1
        quality += round(_QUALITY_PER_DOUBLING * math.log2(room / max(1, len(content) - 240)))


def _check_codec() -> None:
    if formats.AVIF.name not in formats.installed():
        raise InputError(f"a picture goes through this model as AVIF: {formats.AVIF.when_missing}")
