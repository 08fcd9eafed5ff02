"""The one image reader, for training, scoring, hiding and revealing."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from PIL import Image, UnidentifiedImageError

from stego.errors import InputError
from stego.images import formats
from stego.images.exif import exif_of_upright
from stego.images.geometry import scale_to_short_side
from stego.images.pixels import as_shown, normalised
from stego.images.profiles import profile_of
from stego.terminal import remark

MAX_PIXELS = 250_000_000


class UnreadableImage(InputError):
    """A file that cannot be decoded as an image."""


class _NotAnImage(UnreadableImage):
    """A file that does not even start as one."""


class ImageFile(NamedTuple):
    image: Image.Image
    """Normalised."""
    exif: bytes
    converted_from: str | None
    """`CMYK` or `grey`, if its colours were described in a way that RGB cannot keep."""


def read_image(path: Path, short_side: int | None = None, *, quiet: bool = False) -> Image.Image:
    """What a viewer shows of a file, in sRGB on white, shrunk to `short_side` if it is larger."""
    with _opened(path) as file:
        if short_side is not None:
            # JPEG decodes several times faster at a fraction of its size.
            file.draft(None, (2 * short_side, 2 * short_side))
        image = as_shown(_first_frame(path, file, quiet))
    if short_side is not None and min(image.size) > short_side:
        return scale_to_short_side(image, short_side)
    return image


def read_image_file(path: Path, *, with_exif: bool = False) -> ImageFile:
    """The picture in its own colours and with its transparency, as a cover or a container."""
    with _opened(path) as file:
        image = _first_frame(path, file, quiet=False)
        source = "CMYK" if file.mode == "CMYK" else "grey" if profile_of(file, "L") else None
        return ImageFile(image, exif_of_upright(file) if with_exif else b"", source)


def decode(content: bytes) -> Image.Image:
    """The picture in bytes that `encode` made."""
    with _OUR_PIXEL_LIMIT:
        image = Image.open(io.BytesIO(content))
        image.load()
    return image


def looks_like_image(path: Path) -> bool:
    """Whether a file starts as an image does, whatever its name."""
    try:
        with _opened(path):
            return True
    except UnreadableImage as error:
        return not isinstance(error, _NotAnImage)


def _first_frame(path: Path, file: Image.Image, quiet: bool) -> Image.Image:
    # A phone's MPO counts its depth map or preview as a frame.
    has_more = getattr(file, "is_animated", False) and file.format != "MPO"
    image = normalised(file)
    if has_more and not quiet:
        remark(f"{path} has several frames or pages; only the first is used")
    return image


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    start = b""
    try:
        with _OUR_PIXEL_LIMIT, path.open("rb") as stream:
            start = stream.peek(12)
            with Image.open(stream, formats=formats.installed()) as file:
                if file.width * file.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                yield file
    except Image.DecompressionBombError:
        reason = f"it is larger than the limit of {MAX_PIXELS // 10**6} megapixels; scale it down"
    except UnidentifiedImageError:
        if formats.starts_as_heic(start) and formats.HEIF.name not in formats.installed():
            reason = formats.HEIC_EXTRA
        else:
            reason = f"it is not a {formats.READ_NAMES} image, or its start is damaged"
            raise _NotAnImage(f"cannot read {path}: {reason}") from None
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds on damaged files.
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
    else:
        return
    raise UnreadableImage(f"cannot read {path}: {reason}")


class _PixelLimit:
    """Pillow's own limit is below a phone's 200 megapixels, and belongs to the whole process.

    So ours replaces it only for as long as any thread is reading.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readers = 0
        self._theirs: int | None = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._readers:
                self._theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
            self._readers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._readers -= 1
            if not self._readers:
                Image.MAX_IMAGE_PIXELS = self._theirs


_OUR_PIXEL_LIMIT = _PixelLimit()
