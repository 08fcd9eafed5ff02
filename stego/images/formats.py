"""The file formats, and what each can hold."""

from functools import cache
from typing import NamedTuple

from PIL import Image


class Format(NamedTuple):
    name: str
    """As Pillow spells it."""
    suffixes: tuple[str, ...]
    has_quality: bool = False
    has_alpha: bool = True
    has_metadata: bool = True
    """A colour profile and EXIF data."""
    max_side: int = 2**31 - 1


JPEG = Format("JPEG", (".jpg", ".jpeg", ".jpe", ".jfif"), True, has_alpha=False, max_side=65_500)
PNG = Format("PNG", (".png",))
WEBP = Format("WEBP", (".webp",), True, max_side=16_383)
TIFF = Format("TIFF", (".tif", ".tiff"))
BMP = Format("BMP", (".bmp",), has_alpha=False, has_metadata=False)
AVIF = Format("AVIF", (".avif",), True, max_side=32_768)
HEIF = Format("HEIF", (".heic", ".heif", ".hif"), True, max_side=16_384)

_WRITTEN = (JPEG, PNG, WEBP, TIFF, BMP, AVIF, HEIF)
WRITTEN_BY_SUFFIX = {suffix: each for each in _WRITTEN for suffix in each.suffixes}

READ_SUFFIXES = (*WRITTEN_BY_SUFFIX, ".mpo", ".apng", ".gif", ".ppm", ".pgm", ".pbm", ".pnm")
READ_NAMES = "JPEG, PNG, WebP, TIFF, BMP, GIF, AVIF, HEIC or PPM"

HEIC_EXTRA = "HEIC needs an extra: pip install 'stego[heic]'"
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")


@cache
def installed() -> tuple[str, ...]:
    """Lists the formats to try. Not all of Pillow's: EPS would hand the file to Ghostscript."""
    Image.init()
    try:
        import pillow_heif
    except ImportError:
        pass
    else:
        pillow_heif.register_heif_opener()
    names = (*(each.name for each in _WRITTEN), "GIF", "PPM")
    return tuple(name for name in names if name in Image.OPEN)


def starts_as_heic(start: bytes) -> bool:
    return start[4:8] == b"ftyp" and start[8:12] in _HEIC_BRANDS
