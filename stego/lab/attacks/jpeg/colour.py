"""libjpeg's colour conversion, with 16-bit constants. All values are centred on zero."""

from torch import Tensor

from stego.lab.attacks.jpeg.fixed_point import descale, multiply

_BITS = 16
_TO_LUMA = ((19595, 38470, 7471),)
_TO_CHROMA = ((-11059, -21709, 32768), (32768, -27439, -5329))
_FROM_CHROMA = ((0, 91881), (-22554, -46802), (116130, 0))

LUMA_WEIGHTS = tuple((weight / 2**_BITS,) for weight in _TO_LUMA[0])


def split_colour(rgb: Tensor) -> tuple[Tensor, Tensor]:
    """Splits (N, 3, H, W) into luma (N, 1, H, W) and chroma (N, 2, H, W)."""
    luma = descale(multiply(_TO_LUMA, rgb, axis=1), _BITS)
    # Just under a half, so that pure blue and pure red stay within 8 bits.
    return luma, descale(multiply(_TO_CHROMA, rgb, axis=1), _BITS, 2 ** (_BITS - 1) - 1)


def join_colour(luma: Tensor, chroma: Tensor) -> Tensor:
    return descale(multiply(_FROM_CHROMA, chroma, axis=1), _BITS).add_(luma)
