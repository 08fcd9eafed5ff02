"""Between pictures, uint8 pixels (N, H, W, 3) and the nets' floats (N, 3, H, W), in NumPy."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from stego.images.geometry import padded_size

Array = NDArray[Any]

LUMA_SHARES = (0.299, 0.587, 0.114)
"""Of red, green and blue, as JPEG has them."""


def as_rgb(image: Image.Image) -> Image.Image:
    """Drops any transparency. Unlike `convert`, it makes no copy of a picture that has none."""
    return image if image.mode == "RGB" else image.convert("RGB")


def checksum(image: Image.Image) -> int:
    return zlib.crc32(image.tobytes())


def pixels_of(image: Image.Image) -> Array:
    """Returns a copy of an RGB or RGBA picture's colours, as a batch of one."""
    content = bytearray(image.tobytes("raw", "RGB"))
    return np.frombuffer(content, np.uint8).reshape(1, image.height, image.width, 3)


def image_of(pixels: Array) -> Image.Image:
    return Image.fromarray(pixels[0])


def to_floats(pixels: Array) -> Array:
    floats: Array = np.divide(pixels.transpose(0, 3, 1, 2), np.float32(255), order="C")
    return floats


def to_pixels(floats: Array) -> Array:
    return quantised(floats).transpose(0, 2, 3, 1)


def quantised(floats: Array) -> Array:
    """Clips and rounds values from 0 to 1 to uint8, as a saved file is. A NaN is mid-grey."""
    levels = np.clip(floats, 0, 1)
    levels *= 255
    np.copyto(levels, 128, where=np.isnan(levels))
    result: Array = np.rint(levels, out=levels).astype(np.uint8)
    return result


def luma_planes(image: Image.Image) -> Array:
    """Returns (1, H, W) grey levels, not rounded."""
    return np.asarray(as_rgb(image).convert("F"))[None]


def padded_pixels(image: Image.Image, size: tuple[int, int]) -> Array:
    """Returns its pixels, with the last column and row repeated up to a width and height."""
    more = (0, 0), (0, size[1] - image.height), (0, size[0] - image.width), (0, 0)
    return np.pad(pixels_of(image), more, "edge")


def net_input(image: Image.Image, multiple: int) -> Array:
    return to_floats(padded_pixels(image, padded_size(image.size, multiple)))


def image_of_levels(levels: Array) -> Image.Image:
    """Rounds and clips grey levels (H, W, 3), as saving does."""
    return Image.fromarray(np.rint(levels).clip(0, 255).astype(np.uint8))
