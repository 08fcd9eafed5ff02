"""Colours that a file describes by tags in place of a profile: gAMA, cHRM, cICP, nclx, EXIF."""

import re
import struct
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from stego.images.arrays import Array
from stego.images.metadata import icc
from stego.images.metadata.exif import Exif
from stego.images.metadata.exif_tags import names_adobe_rgb

# The white point's x and y, then red's, green's and blue's.
Chromaticities = tuple[float, ...]

_D65 = (0.3127, 0.329)
_SRGB = (*_D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
_P3 = (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
# By their numbers in ITU-T H.273. Viewers take the others for sRGB's, or nearly.
_PRIMARIES = {
    9: (*_D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, *_P3),
    12: (*_D65, *_P3),
}
_GAMMAS = {5: 2.8, 8: 1.0}
_HDR_CURVES = (16, 18)
_SRGB_GAMMA = 2.2
_GAMMA_TOLERANCE = 0.1

_D50 = np.array([0.9642, 1.0, 0.8249])
_BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
_CODES = re.compile(rb"(?s)colrnclx\0(.)\0(.)|\0\0\0\x04cICP(.)(.)")


class TaggedColours(NamedTuple):
    chromaticities: Chromaticities
    gamma: float | None
    """None for sRGB's own curve."""
    name: str = "Tagged RGB"

    @property
    def needs_conversion(self) -> bool:
        """Whether its curve is too far from sRGB's for the picture to stay as it is."""
        return self.gamma is not None and abs(self.gamma - _SRGB_GAMMA) > _GAMMA_TOLERANCE


_ADOBE_RGB = TaggedColours(
    (*_D65, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06), 563 / 256, "Compatible with Adobe RGB (1998)"
)


def note_codes(file: Image.Image, start: bytes) -> None:
    """Puts an AVIF's or a PNG's numbers where pillow-heif puts a HEIC's: Pillow passes them by."""
    if file.format in ("AVIF", "PNG") and (found := _CODES.search(start)):
        primaries, curve = (ord(each) for each in found.groups() if each)
        file.info["nclx_profile"] = {
            "color_primaries": primaries,
            "transfer_characteristics": curve,
        }


def is_hdr(image: Image.Image) -> bool:
    return image.info.get("nclx_profile", {}).get("transfer_characteristics") in _HDR_CURVES


def tagged_colours(image: Image.Image) -> TaggedColours | None:
    """Returns None for sRGB, for senseless tags, and where a profile says more."""
    info = image.info
    if info.get("icc_profile") or is_hdr(image):
        return None
    if codes := info.get("nclx_profile"):
        points = _PRIMARIES.get(codes.get("color_primaries"), _SRGB)
        gamma = _GAMMAS.get(codes.get("transfer_characteristics"), _SRGB_GAMMA)
    elif "srgb" in info:
        return None
    elif image.mode == "RGB" and _exif_names_adobe_rgb(info.get("exif")):
        return _ADOBE_RGB
    else:
        points, gamma = info.get("chromaticity", _SRGB), 1 / (info.get("gamma") or 1 / _SRGB_GAMMA)
    is_sound = len(points) == len(_SRGB) and min(points) > 0 and _area(points[2:]) > 0.01
    has_own_points = is_sound and not np.allclose(points, _SRGB, atol=0.005)
    has_own_curve = 0.2 < gamma < 5 and abs(gamma - _SRGB_GAMMA) > _GAMMA_TOLERANCE
    if not has_own_points and not has_own_curve:
        return None
    return TaggedColours(
        tuple(points) if has_own_points else _SRGB, gamma if has_own_curve else None
    )


@lru_cache(maxsize=8)
def profile_for(colours: TaggedColours) -> bytes:
    """Builds an ICC profile of version 2. Little CMS could, but Pillow does not offer that."""
    levels = np.linspace(0, 1, 256)
    as_srgb = np.where(levels < 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    light = as_srgb if colours.gamma is None else levels**colours.gamma
    curve = b"curv" + struct.pack(">4xI256H", 256, *np.rint(light * 65535).astype(int))
    red, green, blue = _colorants(colours.chromaticities).T
    name = colours.name.encode() + b"\0"
    tags = {
        b"desc": b"desc" + struct.pack(f">4xI{len(name)}s78x", len(name), name),
        b"cprt": b"text" + struct.pack("4x8s", b"None"),
        **dict.fromkeys([b"rTRC", b"gTRC", b"bTRC"], curve),
        **{
            tag: b"XYZ " + bytes(4) + _fixed_point(xyz)
            for tag, xyz in {b"wtpt": _D50, b"rXYZ": red, b"gXYZ": green, b"bXYZ": blue}.items()
        },
    }
    fields = 0x02100000, b"mntrRGB XYZ ", 2000, 1, 1, b"acsp", _fixed_point(_D50)
    return icc.packed(struct.pack(">8xI12s3H6x4s28x12s", *fields), tags)


def _exif_names_adobe_rgb(content: bytes | None) -> bool:
    try:
        return content is not None and names_adobe_rgb(Exif.parsed(content))
    except Exception:  # Damaged EXIF data is no reason to refuse a photo.
        return False


def _area(corners: Chromaticities) -> float:
    return abs(float(np.linalg.det(np.c_[np.reshape(corners, (3, 2)), np.ones(3)]))) / 2


def _colorants(points: Chromaticities) -> Array:
    """Returns the matrix from linear RGB to XYZ, adapted to the D50 light that profiles assume."""
    x, y = np.reshape(points, (4, 2)).T
    xyz = np.stack([x / y, np.ones(4), (1 - x - y) / y])
    white, primaries = xyz[:, 0], xyz[:, 1:]
    gains = np.diag(_BRADFORD @ _D50 / (_BRADFORD @ white))
    adapted: Array = np.linalg.solve(_BRADFORD, gains @ _BRADFORD @ primaries)
    return adapted * np.linalg.solve(primaries, white)


def _fixed_point(values: Array) -> bytes:
    return bytes(np.rint(values * 65536).astype(">i4").tobytes())
