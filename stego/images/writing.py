"""From a picture to a file's bytes."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image

from stego.errors import InputError
from stego.images import formats
from stego.images.exif import without_storage_tags
from stego.images.formats import Format
from stego.images.pixels import as_shown, on_white
from stego.images.reading import ImageFile

DEFAULT_QUALITY = 95
# Above this, halving the colours' resolution would be the largest loss by far.
_FULL_CHROMA_ABOVE = 90


def output_format(path: Path, quality: int | None = None) -> Format:
    """Returns the format that `path`'s extension asks for, if it exists and can take `quality`."""
    found = formats.WRITTEN_BY_SUFFIX.get(path.suffix.lower())
    if found is None:
        suffixes = ", ".join(formats.WRITTEN_BY_SUFFIX)
        raise InputError(f"{path}: the name must end in one of {suffixes}, or in / for a folder")
    if found.name not in formats.installed():
        is_heic = found is formats.HEIF
        raise InputError(f"{path}: {formats.HEIC_EXTRA if is_heic else 'this Pillow lacks it'}")
    if quality is not None and not found.has_quality:
        raise InputError(f"{path}: {found.name} is lossless; drop --quality, or save a .jpg")
    return found


def suited_to(target: Format, image: Image.Image) -> Image.Image:
    """Returns a normalised picture, without what `target` cannot hold."""
    if max(image.size) > target.max_side:
        raise InputError(
            f"a side of {max(image.size):,} pixels is more than {target.name}'s "
            f"{target.max_side:,}; save a .png"
        )
    if not target.has_metadata:
        return as_shown(image)
    return image if target.has_alpha else on_white(image)


def losses(target: Format, file: ImageFile) -> Iterator[str]:
    """Yields what the user should know about saving `file` as `target`."""
    if file.converted_from:
        yield f"its {file.converted_from} colours are converted to sRGB"
    if file.image.mode == "RGBA" and not target.has_alpha:
        yield f"it is laid on white, since {target.name} has no transparency"
    if file.image.info and not target.has_metadata:
        yield f"it is converted to sRGB, since {target.name} has no colour profile"
    if file.exif and not target.has_metadata:
        yield f"its EXIF data is dropped, since {target.name} has none"


def encode_as(
    target: Format, image: Image.Image, quality: int | None = None, exif: bytes = b""
) -> bytes:
    """Encodes with the profile in `image.info`. WebP is lossless unless a quality is given."""
    options: dict[str, Any] = {}
    if profile := image.info.get("icc_profile"):
        options["icc_profile"] = profile
    if exif:
        options["exif"] = _for_tiff(exif) if target is formats.TIFF else exif
    if target is formats.WEBP:
        # Or it would clear transparent pixels, which carry their part of the secret.
        options |= {"exact": True, "lossless": quality is None}
    if target.has_quality and not options.get("lossless"):
        options["quality"] = quality or DEFAULT_QUALITY
        if options["quality"] > _FULL_CHROMA_ABOVE:
            options["subsampling"] = "4:4:4"
    return encode(image, target.name, **options)


def _for_tiff(content: bytes) -> bytes:
    # There they would replace the tags that describe the new file's pixels.
    exif = Image.Exif()
    exif.load(content)
    return without_storage_tags(exif)


def encode(image: Image.Image, image_format: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    try:
        image.save(buffer, image_format, **options)
    except (OSError, ValueError, RuntimeError) as error:
        size = f"{image.width}x{image.height}"
        raise InputError(f"cannot save a {size} picture as {image_format}: {error}") from None
    return buffer.getvalue()
