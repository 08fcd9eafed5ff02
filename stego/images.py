"""Image files in and out. Everything that is read becomes upright 8-bit RGB."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from stego.errors import InputError

MID_GREY = (128, 128, 128)

Box = tuple[int, int, int, int]
"""Left, top, right and bottom."""

# Not every format that Pillow knows: EPS, for one, would hand the file to Ghostscript.
_READ_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "PPM")
_WRITE_FORMATS = {
    ".png": "PNG",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".webp": "WEBP",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".bmp": "BMP",
}
_LOSSY_FORMATS = {"JPEG", "WEBP"}
_DEFAULT_QUALITY = 95


class UnreadableImage(InputError):
    """A file that cannot be decoded as an image."""


def read_image(path: Path, short_side: int | None = None) -> Image.Image:
    """The picture in a file, shrunk to `short_side` if it is larger."""
    try:
        with Image.open(path, formats=_formats()) as file:
            if short_side is not None:
                # JPEG decodes several times faster at a fraction of its size.
                file.draft(None, (2 * short_side, 2 * short_side))
            image = to_rgb(file)
    except UnidentifiedImageError:
        reason = "it is not a JPEG, PNG, WebP, TIFF, BMP, GIF, AVIF or PPM image"
        raise UnreadableImage(f"cannot read {path}: {reason}") from None
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds on damaged files.
        reason = getattr(error, "strerror", None) or str(error)
        raise UnreadableImage(f"cannot read {path}: {reason}") from None
    if short_side is not None and min(image.size) > short_side:
        return scale_to_short_side(image, short_side)
    return image


def looks_like_image(path: Path) -> bool:
    """Whether a file starts as an image does, whatever its name."""
    try:
        with Image.open(path, formats=_formats()):
            return True
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False


def _formats() -> list[str]:
    Image.init()
    return [name for name in _READ_FORMATS if name in Image.OPEN]


def to_rgb(image: Image.Image) -> Image.Image:
    """What a viewer shows: upright, 8 bits deep, and laid on white where it is transparent."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I") or image.mode == "F":
        image = _deep_grey_to_8_bits(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    rgb = image.convert("RGB")
    rgb.info = {}
    return rgb


def _deep_grey_to_8_bits(image: Image.Image) -> Image.Image:
    # Pillow's own conversion clips these to white instead of scaling them.
    values = np.asarray(image)
    white = 1.0 if image.mode == "F" else 65535.0
    grey = np.rint(np.clip(np.nan_to_num(values / np.float32(white)), 0, 1) * 255).astype(np.uint8)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def scale_to_short_side(image: Image.Image, short_side: int) -> Image.Image:
    scale = short_side / min(image.size)
    size = (round(image.width * scale), round(image.height * scale))
    return image.resize(size, Image.Resampling.LANCZOS)


def centre_square(image: Image.Image, size: int) -> Image.Image:
    """The image as it is scored: its central square at `size` pixels, or all of it for 0."""
    return ImageOps.fit(image, (size, size), Image.Resampling.LANCZOS) if size else image


def check_output_format(path: Path, quality: int | None = None) -> str:
    """The format that `path`'s extension asks for, if it exists and can take `quality`."""
    image_format = _WRITE_FORMATS.get(path.suffix.lower())
    if image_format is None:
        raise InputError(f"{path}: the name must end in one of {', '.join(_WRITE_FORMATS)}")
    if quality is not None and image_format not in _LOSSY_FORMATS:
        raise InputError(f"{path}: {image_format} is lossless; drop --quality, or save a .jpg")
    return image_format


def encode_for(path: Path, image: Image.Image, quality: int | None = None) -> bytes:
    """The bytes to save at `path`. WebP is lossless unless a quality is given."""
    image_format = check_output_format(path, quality)
    if image_format == "WEBP" and quality is None:
        return encode(image, image_format, lossless=True)
    if image_format in _LOSSY_FORMATS:
        return encode(image, image_format, quality=quality or _DEFAULT_QUALITY)
    return encode(image, image_format)


def encode(image: Image.Image, image_format: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    try:
        image.save(buffer, image_format, **options)
    except (OSError, ValueError) as error:
        size = f"{image.width}x{image.height}"
        raise InputError(f"cannot save a {size} picture as {image_format}: {error}") from None
    return buffer.getvalue()


def decode(content: bytes) -> Image.Image:
    """The picture in bytes that `encode` made."""
    image = Image.open(io.BytesIO(content))
    image.load()
    return image
