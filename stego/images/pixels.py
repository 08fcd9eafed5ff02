"""From any of Pillow's modes to what a viewer shows."""

import numpy as np
from PIL import ExifTags, Image

from stego.errors import InputError
from stego.images.colour_tags import profile_for, tagged_colours
from stego.images.metadata.icc import safe_profile
from stego.images.orientation import orientation_of, turn_upright
from stego.images.profiles import profile_of, to_srgb

MID_GREY = (128, 128, 128)

_GREY_MODES = ("1", "L", "LA")
# Pillow scales these PNG pixels to 8 bits, but not the colour that stands for transparent.
_SHALLOW_GREY_WHITES = {"L;2": 3, "L;4": 15}
_DEEP_RGB = "RGB;16B"
_WHITE_IS_ZERO = 0
# The first ground wins on which little of an outline is within so many levels of it.
_GROUNDS, _LEAST_CONTRAST, _TOLERATED_LOSS = (255, 0, 128), 32, 0.15


def normalised(image: Image.Image) -> Image.Image:
    """Returns a new picture: upright, and RGB, or RGBA if any of it is transparent.

    Its `info` holds the safe part of an RGB colour profile, or nothing. Grey and CMYK become sRGB,
    and so does a picture with a gamma of its own, whose shadows would magnify the signal.
    """
    eight_bits = _in_8_bits(image)
    alpha = _alpha_of(eight_bits)
    mode = "L" if eight_bits.mode in _GREY_MODES else "CMYK" if image.mode == "CMYK" else "RGB"
    if alpha is not None:
        eight_bits = eight_bits.convert("RGBA")  # Undoes premultiplied alpha.
    result = eight_bits.convert(mode)
    if mode != "RGB":
        result.info = dict(image.info)
        result = to_srgb(result)
    profile = profile_of(image, "RGB")
    if colours := tagged_colours(image):
        profile = result.info["icc_profile"] = profile_for(colours)
        if colours.needs_conversion:
            result, profile = to_srgb(result), None
    result.info = {}
    if alpha is not None:
        result.putalpha(alpha)
    turn_upright(result, orientation_of(image))
    if profile and (profile := safe_profile(profile)):
        result.info["icc_profile"] = profile
    return result


def checked_image(image: object, role: str) -> Image.Image:
    """Returns a caller's picture, normalised. `role` names it if it is refused."""
    if not isinstance(image, Image.Image):
        raise InputError(f"the {role} must be a PIL image, not a {type(image).__name__}")
    if 0 in image.size:
        raise InputError(f"the {role} has no pixels")
    try:
        return normalised(image)
    except OSError as error:  # Pillow decodes a file only when its pixels are needed.
        raise InputError(f"cannot read the {role}: {error}") from None


def on_white(image: Image.Image) -> Image.Image:
    """Returns a normalised picture as RGB."""
    return image if image.mode == "RGB" else _laid_on(image, 255)


def as_shown(image: Image.Image) -> Image.Image:
    """Returns a normalised picture as sRGB on white, with no `info`."""
    flat = on_white(image)
    return to_srgb(flat) if flat.info else flat


def as_secret(image: Image.Image) -> Image.Image:
    """As `as_shown`, but on black or grey where white would swallow its outline, as a logo's."""
    if image.mode != "RGBA":
        return as_shown(image)
    alpha = np.asarray(image.getchannel("A"))
    around = np.pad(alpha, 1, "edge")
    clearest = np.minimum.reduce(
        [around[2:, 1:-1], around[:-2, 1:-1], around[1:-1, 2:], around[1:-1, :-2]]
    )
    is_outline = (alpha > 0) & (clearest < 255)
    weights = alpha[is_outline] * (255.0 - clearest[is_outline])
    colours = np.asarray(image)[is_outline][:, :3].astype(int)

    def lost_share(level: int) -> float:
        is_lost = np.abs(colours - level).max(axis=1, initial=0) < _LEAST_CONTRAST
        return max(_TOLERATED_LOSS, float(weights @ is_lost) / max(1, weights.sum()))

    return as_shown(_laid_on(image, min(_GROUNDS, key=lost_share)))


def _laid_on(image: Image.Image, level: int) -> Image.Image:
    flat = Image.new("RGB", image.size, (level,) * 3)
    flat.paste(image, mask=image)
    flat.info = dict(image.info)
    return flat


def _in_8_bits(image: Image.Image) -> Image.Image:
    # Read first: loading forgets how the pixels were stored.
    stored_as = next((tile[3] for tile in getattr(image, "tile", None) or ()), None)
    image.load()
    clear = image.info.get("transparency")
    if image.mode.startswith("I") or image.mode == "F":
        # Pillow's own conversion clips these to white instead of scaling them.
        values = np.asarray(image)
        tiff_tags = getattr(image, "tag_v2", {})
        depth = 12 if tiff_tags.get(ExifTags.Base.BitsPerSample) == (12,) else 16
        shares = np.nan_to_num(values / np.float32(1 if image.mode == "F" else 2**depth - 1))
        if tiff_tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO:
            shares = 1 - shares
        grey = Image.fromarray(np.rint(shares.clip(0, 1) * 255).astype(np.uint8))
        if clear is not None:
            grey.putalpha(Image.fromarray(values != clear))
        return grey
    if clear is None or image.format != "PNG":
        return image
    keyed = image.copy()
    if stored_as == _DEEP_RGB:
        keyed.info["transparency"] = tuple(value >> 8 for value in clear)
    elif clear in range(1 + (white := _SHALLOW_GREY_WHITES.get(str(stored_as), 255))):
        keyed.info["transparency"] = clear * 255 // white
    return keyed


def _alpha_of(image: Image.Image) -> Image.Image | None:
    if not image.has_transparency_data:
        return None
    alpha = image.convert("RGBA").getchannel("A")
    return None if alpha.getextrema()[0] == 255 else alpha
