"""A container that replaces its own cover, and so must keep all else that the file has."""

from collections.abc import Iterator

from PIL import Image

from stego.images import formats
from stego.images.formats import ImageFormat
from stego.images.metadata.selection import select
from stego.images.orientation import as_stored, orientation_of
from stego.images.properties import Keep, Properties
from stego.images.reading import ImageFile, decode
from stego.images.segments import APP0, APP14, Jpeg, Png
from stego.images.writing import encode_as, losses

# These describe the stored samples, which are now RGB.
_STORAGE_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"bKGD", b"hIST", b"sBIT", b"iDOT", b"IEND")


class Replacement:
    """A JPEG or a PNG keeps its own bytes, and the way up that they describe, around new pixels."""

    def __init__(self, target: ImageFormat, cover: ImageFile, content: bytes, keep: Keep) -> None:
        self._kept = select(cover.properties, keep).properties
        self._target, self._cover, self._content = target, cover, content
        self._old = decode(content)
        self._is_spliced = bool(keep) and target in (formats.JPEG, formats.PNG)

    def losses(self) -> Iterator[str]:
        """Yields all that would be gone for good."""
        old, cover = self._old, self._cover
        if (name := "JPEG" if old.format == "MPO" else old.format) != self._target.name:
            yield f"it is a {name} file, and its name asks for {self._target.name}"
        if cover.is_animated:
            yield "all but its first frame or page are dropped"
        if self._is_spliced and self._target is formats.JPEG:
            cover = cover._replace(extras=[])
        yield from losses(self._target, cover, Properties() if self._is_spliced else self._kept)

    def remarks(self) -> Iterator[str]:
        """Yields what stays in the file without the secret, where it might be taken out."""
        if self._is_spliced:
            yield from (f"its {x} stays as it is, and holds no secret" for x in self._cover.extras)

    def encode(self, container: Image.Image, quality: int | None) -> bytes:
        if not self._is_spliced:
            return encode_as(self._target, container, quality, self._kept)
        stored = as_stored(container, orientation_of(self._old))
        splice = _jpeg_around if self._target is formats.JPEG else _png_around
        return splice(self._content, encode_as(self._target, stored, quality))


def _jpeg_around(old_content: bytes, new_content: bytes) -> bytes:
    old, new = Jpeg.parsed(old_content), Jpeg.parsed(new_content)
    # Adobe's segment says how the old pixels' colours were coded.
    kept = [x for x in old.segments if x.marker != APP14 or not x.body.startswith(b"Adobe")]
    needs_jfif = len(kept) < len(old.segments) and all(x.marker != APP0 for x in kept)
    segments = [*new.segments[:needs_jfif], *kept]
    return bytes(old._replace(segments=segments, pixels=new.pixels))


def _png_around(old_content: bytes, new_content: bytes) -> bytes:
    old, new = Png.parsed(old_content), Png.parsed(new_content)
    header, *rest = (chunk for chunk in new.chunks if chunk.kind in _STORAGE_CHUNKS)
    kept = (chunk for chunk in old.chunks if chunk.kind not in _STORAGE_CHUNKS)
    return bytes(old._replace(chunks=[header, *kept, *rest]))
