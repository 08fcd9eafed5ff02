"""IPTC records: a press photo's caption, keywords and credit, in the form that predates XMP."""

import struct
from collections.abc import Iterator

from PIL import ExifTags, Image

from stego.images.segments import APP13, Segment

PNG_KEYWORD = "Raw profile type iptc"
"""Where ImageMagick and ExifTool put them in a PNG."""

_RESOURCE = b"8BIM\x04\x04\0\0"
_PREVIEW = [(2, 200), (2, 201), (2, 202)]
_TAG_MARKER, _EXTENDED_LENGTH = 0x1C, 0x8000

Record = tuple[tuple[int, int], bytes]


def records_of(file: Image.Image) -> list[Record]:
    """Returns all but a preview image."""
    return [record for record in _parsed(_stored(file)) if record[0] not in _PREVIEW]


def packed(records: list[Record]) -> bytes:
    return b"".join(struct.pack(">3BH", _TAG_MARKER, *name, len(x)) + x for name, x in records)


def as_segment(content: bytes) -> Segment:
    return Segment(APP13, b"Photoshop 3.0\0" + _as_resource(content))


def as_png_text(content: bytes) -> str:
    resource = _as_resource(content)
    return f"\nIPTC profile\n{len(resource):8}\n{resource.hex()}\n"


def _as_resource(content: bytes) -> bytes:
    return _RESOURCE + len(content).to_bytes(4) + content + bytes(len(content) % 2)


def _stored(file: Image.Image) -> bytes:
    if text := file.info.get(PNG_KEYWORD):
        content = bytes.fromhex(text.split("\n", 3)[3])
        return content.partition(_RESOURCE)[2][4:] or content
    tags = getattr(file, "tag_v2", None)
    stored = tags.get(ExifTags.Base.IPTCNAA) if tags else file.info.get("photoshop", {}).get(0x404)
    if tags and isinstance(stored, tuple):  # Photoshop calls the bytes 32-bit numbers.
        return struct.pack(f"{'<' if tags.prefix == b'II' else '>'}{len(stored)}I", *stored)
    return bytes(stored or b"")


def _parsed(content: bytes) -> Iterator[Record]:
    place = 0
    while place + 5 <= len(content) and content[place] == _TAG_MARKER:
        group, number, length = struct.unpack_from(">2BH", content, place + 1)
        place += 5
        if length < _EXTENDED_LENGTH:
            yield (group, number), content[place : place + length]
        else:  # Only a preview is so long.
            digits = length - _EXTENDED_LENGTH
            length = digits + int.from_bytes(content[place : place + digits])
        place += length
