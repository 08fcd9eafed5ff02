"""From a picture to a file's bytes."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image

from stego.errors import InputError
from stego.images import formats
from stego.images.formats import ImageFormat
from stego.images.metadata import embedding
from stego.images.pixels import as_shown, on_white
from stego.images.properties import Properties
from stego.images.reading import ImageFile, decode
from stego.remedies import Advice, Remedy

DEFAULT_QUALITY = 95
# Above this, halving the colours' resolution would be the largest loss by far.
_FULL_CHROMA_ABOVE = 90
_NOTABLE_GROWTH = 1.5
_NO_PROPERTIES = Properties()


def output_format(path: Path, quality: int | None = None) -> ImageFormat:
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


def suited_to(target: ImageFormat, image: Image.Image) -> Image.Image:
    """Returns a normalised picture, without what `target` cannot hold."""
    if max(image.size) > target.max_side:
        raise InputError(
            f"a side of {max(image.size):,} pixels is more than {target.name}'s "
            f"{target.max_side:,}; save a .png"
        )
    if not target.has_metadata:
        return as_shown(image)
    return image if target.has_alpha else on_white(image)


def losses(target: ImageFormat, file: ImageFile, kept: Properties) -> Iterator[str]:
    """Yields what saving `file` as `target` loses, of its picture and of what is to be `kept`."""
    if file.converted_from:
        yield f"its {file.converted_from} colours are converted to sRGB"
    if file.image.mode == "RGBA" and not target.has_alpha:
        yield f"it is laid on white, since {target.name} has no transparency"
    if file.image.info and not target.has_metadata:
        yield f"it is converted to sRGB, since {target.name} has no colour profile"
    yield from (f"its {extra} is dropped" for extra in file.extras)
    yield from embedding.fitted(target, kept, file.image).losses


def growth(target: ImageFormat, file: ImageFile, content: bytes) -> Iterator[Advice]:
    """Yields a remark if the default quality has made a much larger file."""
    before = file.lossy_bytes
    if before and target.has_quality and len(content) > _NOTABLE_GROWTH * before:
        sizes = f"{len(content) / 1000:,.0f} kB, against the original's {before / 1000:,.0f} kB"
        yield Advice(f"the container has {sizes}", [Remedy("quality", "80")])


def encode_as(
    target: ImageFormat,
    image: Image.Image,
    quality: int | None = None,
    properties: Properties = _NO_PROPERTIES,
) -> bytes:
    """Encodes with the profile in `image.info`. WebP is lossless unless a quality is given."""
    properties = embedding.fitted(target, properties, image)
    options = embedding.save_options(target, properties)
    if profile := image.info.get("icc_profile"):
        options["icc_profile"] = properties.profile or profile
    if target is formats.WEBP:
        # Or it would clear transparent pixels, which carry their part of the secret.
        options |= {"exact": True, "lossless": quality is None}
    if target.has_quality and not options.get("lossless"):
        options["quality"] = quality or DEFAULT_QUALITY
        if options["quality"] > _FULL_CHROMA_ABOVE:
            options["subsampling"] = "4:4:4"
    return embedding.spliced(target, encode(image, target.name, **options), properties)


def encode(image: Image.Image, image_format: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    try:
        image.save(buffer, image_format, **options)
    except (OSError, ValueError, RuntimeError) as error:
        size = f"{image.width}x{image.height}"
        raise InputError(f"cannot save a {size} picture as {image_format}: {error}") from None
    return buffer.getvalue()


def through_jpeg(image: Image.Image, quality: int, subsampling: str = "4:2:0") -> Image.Image:
    """Returns an RGB picture after saving it as a JPEG and opening it again."""
    content = encode(image, "JPEG", quality=quality, subsampling=subsampling)
    # Straight to the decoder: `Image.open` would first parse the header in Python.
    return Image.frombytes("RGB", image.size, content, "jpeg", "RGB", "")


def through_webp(image: Image.Image, quality: int) -> Image.Image:
    return decode(encode(image, "WEBP", quality=quality))
