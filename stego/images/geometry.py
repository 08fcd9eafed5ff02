"""Sizes, boxes, and the two ways in which photos are scaled."""

from PIL import Image, ImageOps

Size = tuple[int, int]
"""Width and height."""

Box = tuple[int, int, int, int]
"""Left, top, right and bottom."""


def scale_to_short_side(image: Image.Image, short_side: int) -> Image.Image:
    scale = short_side / min(image.size)
    size = (round(image.width * scale), round(image.height * scale))
    return image.resize(size, Image.Resampling.LANCZOS)


def centre_square(image: Image.Image, size: int) -> Image.Image:
    """The image as it is scored: its central square at `size` pixels, or all of it for 0."""
    return ImageOps.fit(image, (size, size), Image.Resampling.LANCZOS) if size else image
