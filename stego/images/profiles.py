"""Colour profiles. A picture without one is sRGB."""

import io
from functools import lru_cache
from itertools import product

import numpy as np
from PIL import Image, ImageCms

_MODES = {b"RGB ": "RGB", b"GRAY": "L", b"CMYK": "CMYK"}


def profile_of(image: Image.Image, mode: str) -> bytes | None:
    """Returns `image`'s profile, if it is one for pixels of `mode`."""
    profile = image.info.get("icc_profile")
    return profile if isinstance(profile, bytes) and _MODES.get(profile[16:20]) == mode else None


def to_srgb(image: Image.Image) -> Image.Image:
    """Returns an RGB, L or CMYK picture in its profile's colours, as RGB with no `info`."""
    profile = profile_of(image, image.mode)
    transform = _transform(profile, image.mode) if profile else None
    converted = transform.apply(image) if transform else image.convert("RGB")
    converted.info = {}
    return converted


@lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Builds the transform to sRGB: None for sRGB itself, and for a damaged profile."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None
    levels = product(range(0, 256, 51), repeat=Image.getmodebands(mode))
    colours = np.array(list(levels), np.uint8)
    probe = Image.frombytes(mode, (len(colours), 1), colours.tobytes())
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > 1 else None
