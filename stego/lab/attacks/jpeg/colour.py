"""libjpeg's colour conversion, with 16-bit constants. All values are centred on zero."""

import numpy as np
from torch import Tensor

from stego.lab.attacks.jpeg.fixed_point import descale, multiply

_BITS = 16
_TO_LUMA = np.array([[19595, 38470, 7471]], np.int32)
_TO_CHROMA = np.array([[-11059, -21709, 32768], [32768, -27439, -5329]], np.int32)
_FROM_CHROMA = np.array([[0, 91881], [-22554, -46802], [116130, 0]], np.int32)

LUMA_WEIGHTS = _TO_LUMA[0] / 2**_BITS


def split_colour(rgb: Tensor) -> tuple[Tensor, Tensor]:
    """Splits (N, 3, H, W) into luma (N, 1, H, W) and chroma (N, 2, H, W)."""
    luma = descale(multiply(_TO_LUMA, rgb, axis=1), _BITS)
    # Just under a half, so that pure blue and pure red stay within 8 bits.
    return luma, descale(multiply(_TO_CHROMA, rgb, axis=1), _BITS, 2 ** (_BITS - 1) - 1)


def join_colour(luma: Tensor, chroma: Tensor) -> Tensor:
    return descale(multiply(_FROM_CHROMA, chroma, axis=1), _BITS).add_(luma)
