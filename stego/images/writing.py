"""From a picture to a file's bytes."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image, PngImagePlugin

from stego.errors import InputError
from stego.images import formats
from stego.images.exif import parsed
from stego.images.formats import Format
from stego.images.pixels import as_shown, on_white
from stego.images.properties import Properties, resolution_as_exif
from stego.images.reading import ImageFile

DEFAULT_QUALITY = 95
# Above this, halving the colours' resolution would be the largest loss by far.
_FULL_CHROMA_ABOVE = 90
_NOTABLE_GROWTH = 1.5
_NO_PROPERTIES = Properties()


def output_format(path: Path, quality: int | None = None) -> Format:
    """Returns the format that `path`'s extension asks for, if it exists and can take `quality`."""
    found = formats.WRITTEN_BY_SUFFIX.get(path.suffix.lower())
    if found is None:
        suffixes = ", ".join(formats.WRITTEN_BY_SUFFIX)
        raise InputError(f"{path}: the name must end in one of {suffixes}, or in / for a folder")
    if found.name not in formats.installed():
        raise InputError(f"{path}: {found.when_missing}")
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
    if (file.properties.exif or file.properties.xmp) and not target.has_metadata:
        yield f"its EXIF data is dropped, since {target.name} has none"
    if file.properties.drops_authorship:
        yield "its author and rights are dropped; --keep-authorship keeps them, and no location"


def growth(target: Format, file: ImageFile, content: bytes) -> Iterator[str]:
    """Yields a remark if the default quality has made a much larger file."""
    before = file.lossy_bytes
    if before and target.has_quality and len(content) > _NOTABLE_GROWTH * before:
        yield (
            f"its container has {len(content) / 1000:,.0f} kB, against its own "
            f"{before / 1000:,.0f} kB; --quality 80 makes a smaller one"
        )


def encode_as(
    target: Format,
    image: Image.Image,
    quality: int | None = None,
    properties: Properties = _NO_PROPERTIES,
) -> bytes:
    """Encodes with the profile in `image.info`. WebP is lossless unless a quality is given."""
    options = _options_for(target, properties)
    if profile := image.info.get("icc_profile"):
        options["icc_profile"] = profile
    if target is formats.WEBP:
        # Or it would clear transparent pixels, which carry their part of the secret.
        options |= {"exact": True, "lossless": quality is None}
    if target.has_quality and not options.get("lossless"):
        options["quality"] = quality or DEFAULT_QUALITY
        if options["quality"] > _FULL_CHROMA_ABOVE:
            options["subsampling"] = "4:4:4"
    return encode(image, target.name, **options)


def _options_for(target: Format, properties: Properties) -> dict[str, Any]:
    dpi, exif, xmp, _ = properties
    options: dict[str, Any] = {"dpi": dpi, "exif": exif, "xmp": xmp}
    if target is formats.TIFF:
        # Without the old file's storage tags, which would replace the new one's.
        tags = parsed(exif)
        tags.update({ExifTags.Base.XMLPacket: xmp} if xmp else {})
        options["exif"] = tags
    elif target is formats.PNG and xmp:
        options["pnginfo"] = PngImagePlugin.PngInfo()
        options["pnginfo"].add_itxt("XML:com.adobe.xmp", xmp)
    elif target in (formats.WEBP, formats.AVIF, formats.HEIF) and dpi:
        options["exif"] = resolution_as_exif(dpi, exif)
    return {name: value for name, value in options.items() if value}


def encode(image: Image.Image, image_format: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    try:
        image.save(buffer, image_format, **options)
    except (OSError, ValueError, RuntimeError) as error:
        size = f"{image.width}x{image.height}"
        raise InputError(f"cannot save a {size} picture as {image_format}: {error}") from None
    return buffer.getvalue()
