"""Sizes, boxes, and the two ways in which photos are scaled."""

from PIL import Image, ImageOps

from stego.errors import InputError

BLOCK = 8
"""The side of JPEG's blocks."""

Size = tuple[int, int]
"""Width and height."""

Box = tuple[int, int, int, int]
"""Left, top, right and bottom."""


def whole_part(size: Size, multiple: int) -> Size:
    """Leaves out the blocks that the edge cuts, which a net would reveal as noise."""
    width, height = (side - side % multiple or side for side in size)
    return width, height


def padded_size(size: Size, multiple: int) -> Size:
    width, height = (side + -side % multiple for side in size)
    return width, height


def scaled_size(size: Size, scale: float) -> Size:
    width, height = (max(1, round(side * scale)) for side in size)
    return width, height


def check_cover_side(size: Size, min_side: int) -> None:
    if min(size) < min_side:
        raise InputError(
            f"a cover of {size[0]}x{size[1]} is too small; this model needs "
            f"{min_side} pixels a side"
        )


def scale_to_short_side(image: Image.Image, short_side: int) -> Image.Image:
    size = scaled_size(image.size, short_side / min(image.size))
    return image.resize(size, Image.Resampling.LANCZOS)


def centre_square(image: Image.Image, size: int) -> Image.Image:
    """The image as it is scored: its central square at `size` pixels, or all of it for 0."""
    return ImageOps.fit(image, (size, size), Image.Resampling.LANCZOS) if size else image


def cut_out(image: Image.Image, box: Box) -> Image.Image:
    """As Pillow's `crop`, without its limit on pixels, which is below ours."""
    left, top, right, bottom = box
    return image.transform((right - left, bottom - top), Image.Transform.EXTENT, box)


def middle(image: Image.Image, most: int) -> Image.Image:
    """Crops the middle, of at most `most` pixels a side, on JPEG's grid."""
    width, height = (min(side, most) for side in image.size)
    left, top = (max(0, side - most) // (2 * BLOCK) * BLOCK for side in image.size)
    return image.crop((left, top, left + width, top + height))
