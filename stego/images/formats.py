"""The file formats, and what each can hold."""

import re
from functools import cache
from typing import NamedTuple

from PIL import Image, features

from stego.system import extras


class ImageFormat(NamedTuple):
    name: str
    """As Pillow spells it."""
    suffixes: tuple[str, ...]
    has_quality: bool = False
    has_alpha: bool = True
    has_metadata: bool = True
    """A colour profile and EXIF data."""
    max_side: int = 2**31 - 1

    @property
    def when_missing(self) -> str:
        if self is HEIF:
            return extras.missing("heic", "HEIC")
        return f"this Pillow was built without {self.name}; install the one from PyPI"


JPEG = ImageFormat(
    "JPEG", (".jpg", ".jpeg", ".jpe", ".jfif"), True, has_alpha=False, max_side=65_500
)
PNG = ImageFormat("PNG", (".png",))
WEBP = ImageFormat("WEBP", (".webp",), True, max_side=16_383)
TIFF = ImageFormat("TIFF", (".tif", ".tiff"))
BMP = ImageFormat("BMP", (".bmp",), has_alpha=False, has_metadata=False)
AVIF = ImageFormat("AVIF", (".avif",), True, max_side=32_768)
HEIF = ImageFormat("HEIF", (".heic", ".heif", ".hif"), True, max_side=16_384)

_WRITTEN = (JPEG, PNG, WEBP, TIFF, BMP, AVIF, HEIF)
WRITTEN_BY_SUFFIX = {suffix: each for each in _WRITTEN for suffix in each.suffixes}

READ_SUFFIXES = (*WRITTEN_BY_SUFFIX, ".mpo", ".apng", ".gif", ".ppm", ".pgm", ".pbm", ".pnm")
READ_NAMES = "JPEG, PNG, WebP, TIFF, BMP, GIF, AVIF, HEIC or PPM"

# A Pillow without their codecs still lists them.
_OPTIONAL_CODECS = {AVIF.name: "avif", WEBP.name: "webp"}
_STARTS = {
    AVIF: rb"....ftyp(avi[fs]|.{8,24}avif)",
    HEIF: rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)",
    WEBP: rb"RIFF....WEBP",
    TIFF: rb"II[*+]\0|MM\0[*+]",
}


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
    missing = [name for name, codec in _OPTIONAL_CODECS.items() if not features.check(codec)]
    return tuple(name for name in names if name in Image.OPEN and name not in missing)


def started_by(start: bytes) -> ImageFormat | None:
    """Recognises the formats of which Pillow may not read a sound file."""
    return next((each for each, sign in _STARTS.items() if re.match(sign, start, re.S)), None)
