"""Photoshop's image resources: IPTC data in a JPEG, and beside it paths, previews and settings."""

import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

SIGNATURE = b"Photoshop 3.0\0"
"""What each of their segments in a JPEG starts with."""
RESOURCE_SIGNATURE = b"8BIM"
IPTC = 0x404

_THUMBNAILS = (0x409, 0x40C)
_PATHS = range(2000, 3000)
_GUIDES_AND_SLICES = (0x408, 0x41A)
# The resolution, and a checksum of the IPTC data.
_STRUCTURE = (0x3ED, 0x425)


class Resource(NamedTuple):
    number: int
    value: bytes
    label: bytes = b""

    @property
    def name(self) -> str:
        if self.number in _THUMBNAILS:
            return "Thumbnail"
        return "Photoshop paths" if self.number in _PATHS else "Photoshop data"

    @property
    def is_structure(self) -> bool:
        return self.number in _STRUCTURE

    @property
    def follows_the_pixels(self) -> bool:
        """Whether it would be wrong for a picture that has been turned."""
        return self.number in (*_THUMBNAILS, *_GUIDES_AND_SLICES) or self.number in _PATHS


def parsed(content: bytes) -> Iterator[Resource]:
    """Yields the resources, and then raises an error if the rest is damaged."""
    place = 0
    while content.startswith(RESOURCE_SIGNATURE, place):
        number, label_bytes = struct.unpack_from(">HB", content, place + 4)
        label = content[place + 7 : place + 7 + label_bytes]
        place += 6 + _even(1 + label_bytes)
        [length] = struct.unpack_from(">I", content, place)
        yield Resource(number, content[place + 4 : place + 4 + length], label)
        place += 4 + _even(length)
    if content[place:].strip(b"\0"):
        raise ValueError("not a resource")


def packed(resources: Iterable[Resource]) -> bytes:
    parts = []
    for number, value, label in resources:
        codes = f">4sH{_even(1 + len(label))}pI{_even(len(value))}s"
        parts.append(struct.pack(codes, RESOURCE_SIGNATURE, number, label, len(value), value))
    return b"".join(parts)


def _even(length: int) -> int:
    return length + length % 2
