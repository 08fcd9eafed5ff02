"""libjpeg's "islow" DCT of 8x8 blocks.

Coefficients are (8, 8, N, C, rows, columns): with the frequencies first, every operation runs
over long stretches of memory.
"""

import torch
from torch import Tensor

from stego.images.geometry import BLOCK
from stego.lab.attacks.jpeg.fixed_point import descale, multiply

GAIN = 8
"""`to_coefficients` gives this many times the standard's coefficients."""

# The butterflies multiplied out. Their 13-bit constants are rounded one by one, so some entries
# differ by one from the rounded cosines.
_DCT = (
    (8192, 8192, 8192, 8192, 8192, 8192, 8192, 8192),
    (11363, 9633, 6437, 2260, -2260, -6437, -9633, -11363),
    (10703, 4433, -4433, -10703, -10703, -4433, 4433, 10703),
    (9633, -2259, -11362, -6436, 6436, 11362, 2259, -9633),
    (8192, -8192, -8192, 8192, 8192, -8192, -8192, 8192),
    (6437, -11362, 2261, 9633, -9633, -2261, 11362, -6437),
    (4433, -10704, 10704, -4433, -4433, 10704, -10704, 4433),
    (2260, -6436, 9633, -11363, 11363, -9633, 6436, -2260),
)
_INVERSE_DCT = tuple(zip(*_DCT, strict=True))


def to_coefficients(planes: Tensor) -> Tensor:
    """Transforms (N, C, H, W), whose last row and column are repeated to fill their blocks."""
    whole = extend(extend(planes, -1, BLOCK), -2, BLOCK)
    blocks = whole.unflatten(-1, (-1, BLOCK)).unflatten(2, (-1, BLOCK)).permute(3, 5, 0, 1, 2, 4)
    along_rows = descale(multiply(_DCT, blocks.contiguous(), axis=1), 11)
    return descale(multiply(_DCT, along_rows), 15)


def to_planes(coefficients: Tensor) -> Tensor:
    """Transforms the standard's coefficients to (N, C, 8 * rows, 8 * columns)."""
    along_columns = descale(multiply(_INVERSE_DCT, coefficients), 11)
    blocks = descale(multiply(_INVERSE_DCT, along_columns, axis=1), 18)
    return blocks.permute(2, 3, 4, 0, 5, 1).flatten(4, 5).flatten(2, 3)


def extend(values: Tensor, axis: int, multiple: int) -> Tensor:
    """Repeats the last entry of `axis` until its length is a multiple of `multiple`."""
    missing = -values.shape[axis] % multiple
    return torch.cat([values, *[values.narrow(axis, -1, 1)] * missing], axis) if missing else values
