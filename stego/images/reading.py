"""The one image reader, for training, scoring, hiding and revealing."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image, TiffImagePlugin, UnidentifiedImageError

from stego.errors import InputError, Remark
from stego.images import formats
from stego.images.colour_tags import is_hdr, note_codes, tagged_colours
from stego.images.geometry import scale_to_short_side
from stego.images.metadata.stored import FURTHER_IMAGE, Stored, stored_in
from stego.images.pixels import as_shown, normalised
from stego.images.profiles import profile_of
from stego.system.sharing import SharedSetting
from stego.system.terminal import remark

MAX_PIXELS = 250_000_000

_START_BYTES = 4096
_LOSSY = ("JPEG", "MPO", "WEBP", "AVIF", "HEIF")


class UnreadableImage(InputError):
    """A file that cannot be decoded as an image."""


class _NotAnImage(UnreadableImage):
    """A file that does not even start as one."""


class ImageFile(NamedTuple):
    name: str
    path: Path | None
    image: Image.Image
    """Normalised."""
    properties: Stored
    converted_from: str | None
    """How its colours were described, if a container cannot keep that."""
    lossy_bytes: int | None
    """The file's size, if its format has a quality."""
    remarks: list[Remark]
    is_animated: bool
    is_hdr: bool
    extras: list[str]
    """What else the file has, which no container can keep."""

    def with_true_colours(self) -> Image.Image:
        """Returns the picture, for a job whose result would look wrong if it did."""
        if self.is_hdr:
            raise InputError(
                f"{self.name} has HDR colours, which would come out pale; "
                "convert it to an ordinary JPEG or PNG first"
            )
        return self.image


def read_image(path: Path, short_side: int | None = None, *, quiet: bool = False) -> Image.Image:
    """Reads what a viewer shows, in sRGB on white, shrunk to `short_side` if it is larger."""
    with _opened(path, str(path)) as file:
        if short_side is not None:
            # JPEG decodes several times faster at a fraction of its size.
            file.draft(None, (2 * short_side, 2 * short_side))
        for each in () if quiet else _remarks(str(path), file):
            remark(str(each))
        image = as_shown(normalised(file))
    if short_side is not None and min(image.size) > short_side:
        return scale_to_short_side(image, short_side)
    return image


def read_image_file(source: Path | bytes, *, name: str | None = None) -> ImageFile:
    """Reads a cover or a container, in its own colours and with its transparency."""
    name = name or ("the photo" if isinstance(source, bytes) else str(source))
    with _opened(source, name) as file:
        remarks, image = _remarks(name, file), normalised(file)
        content = source if isinstance(source, bytes) else source.read_bytes()
        properties = stored_in(file, content, image.size)
        return ImageFile(
            name,
            source if isinstance(source, Path) else None,
            image,
            properties,
            _converted_from(file),
            len(content) if file.format in _LOSSY else None,
            remarks,
            _is_animated(file),
            is_hdr(file),
            [*_extras(file, content[:_START_BYTES]), *properties.extras],
        )


def decode(content: bytes) -> Image.Image:
    """Returns the picture in bytes that `encode` made."""
    with _OUR_PIXEL_LIMIT:
        image = Image.open(io.BytesIO(content))
        image.load()
    return image


def looks_like_image(path: Path) -> bool:
    """Returns whether a file starts as an image does, whatever its name."""
    try:
        with _opened(path, str(path)):
            return True
    except UnreadableImage as error:
        return not isinstance(error, _NotAnImage)


def _converted_from(file: Image.Image) -> str | None:
    if (colours := tagged_colours(file)) and colours.needs_conversion:
        return f"gamma {colours.gamma:.2g}"
    return "CMYK" if file.mode == "CMYK" else "grey" if profile_of(file, "L") else None


def _extras(file: Image.Image, start: bytes) -> Iterator[str]:
    boxes = start.partition(b"mdat")[0] if file.format in ("AVIF", "HEIF") else b""
    depths = {
        "PNG": start[24:25],
        "TIFF": getattr(file, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, ()),
        "AVIF": boxes.partition(b"pixi")[2][5:6],
        "HEIF": [file.info.get("bit_depth", 8)],
    }
    if (depth := max(depths.get(str(file.format), ()), default=8)) > 8:
        yield f"depth of {depth} bits"
    auxiliary = list(file.info.get("aux", ()))
    if b"tmap" in boxes or any("gainmap" in kind for kind in auxiliary):
        yield "HDR gain map"
    if file.info.get("depth_images") or any("gainmap" not in kind for kind in auxiliary):
        yield FURTHER_IMAGE


def _is_animated(file: Image.Image) -> bool:
    # A phone's MPO counts its depth map or preview as a frame.
    return getattr(file, "is_animated", False) and file.format != "MPO"


def _remarks(name: str, file: Image.Image) -> list[Remark]:
    notes = {
        "it has several frames or pages; only the first is used": _is_animated(file),
        "its HDR colours are read as ordinary ones, and look pale; convert it first": is_hdr(file),
    }
    return [Remark(name, note) for note, applies in notes.items() if applies]


@contextmanager
def _opened(source: Path | bytes, name: str) -> Iterator[Image.Image]:
    start = b""
    try:
        with _OUR_PIXEL_LIMIT, _stream(source) as stream:
            start = stream.peek(_START_BYTES)[:_START_BYTES]
            with Image.open(stream, formats=formats.installed()) as file:
                if file.width * file.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                note_codes(file, start)
                yield file
    except Image.DecompressionBombError:
        reason = f"it is larger than the limit of {MAX_PIXELS // 10**6} megapixels; scale it down"
    except UnidentifiedImageError:
        started = formats.started_by(start)
        if started and started.name not in formats.installed():
            reason = started.when_missing
        elif started is formats.TIFF and _has_unknown_pixels(source):
            reason = (
                "this variant of TIFF is not supported (such as float RGB, or 16-bit grey or CMYK "
                "with transparency); save it as RGB of 8 or 16 bits"
            )
        else:
            reason = f"it is not a {formats.READ_NAMES} image, or its start is damaged"
            raise _NotAnImage(f"cannot read {name}: {reason}") from None
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds on damaged files.
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
    else:
        return
    raise UnreadableImage(f"cannot read {name}: {reason}")


def _has_unknown_pixels(tiff: Path | bytes) -> bool:
    try:
        with _stream(tiff) as stream:
            TiffImagePlugin.TiffImageFile(stream)
    except Exception as error:
        return str(error).startswith("unknown")
    return False


def _stream(source: Path | bytes) -> io.BufferedReader:
    return io.BufferedReader(io.BytesIO(source)) if isinstance(source, bytes) else source.open("rb")


def _replace_pillows_limit() -> Callable[[], None]:
    """Its own is below a phone's 200 megapixels."""
    theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
    return lambda: setattr(Image, "MAX_IMAGE_PIXELS", theirs)


_OUR_PIXEL_LIMIT = SharedSetting(_replace_pillows_limit)
