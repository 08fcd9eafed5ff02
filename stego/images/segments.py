"""A JPEG's segments and a PNG's or WebP's chunks, for what Pillow reads past and cannot write."""

import re
import struct
from typing import NamedTuple

APP0 = 0xE0
APP1 = 0xE1
APP2 = 0xE2
APP11 = 0xEB
APP13 = 0xED
APP14 = 0xEE
COMMENT = 0xFE
MAX_SEGMENT_BYTES = 2**16 - 3
ICC_SIGNATURE = b"ICC_PROFILE\0"

# Coded data has no FF but before a zero or a restart marker.
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_START = b"\xff\xd8"
_END = 0xD9
_SCAN = 0xDA
# Frame headers, tables and scans. Lower markers are reserved, and higher ones hold metadata.
_CODING_MARKERS = range(0xC0, APP0)
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_MP_SIGNATURE = b"MPF\0"
_MP_ENTRIES_TAG = 0xB002
_MP_ENTRY = "3I2H"


class Segment(NamedTuple):
    marker: int
    body: bytes

    def __bytes__(self) -> bytes:
        return struct.pack(">BBH", 0xFF, self.marker, len(self.body) + 2) + self.body

    @property
    def is_index(self) -> bool:
        """Whether it lists the images that follow the first, in the Multi-Picture Format."""
        return self.marker == APP2 and self.body.startswith(_MP_SIGNATURE)


class Jpeg(NamedTuple):
    segments: list[Segment]
    """Those of applications, and comments."""
    pixels: bytes
    """The tables and scans, to the end marker."""
    trailer: bytes = b""
    """What follows: further images, or a video."""
    index_to_trailer: int = 0
    """How far the trailer lay from where the index counts, when that was written."""

    @classmethod
    def parsed(cls, content: bytes) -> "Jpeg":
        """Stray bytes between the segments are left behind, as a decoder skips them."""
        segments, pixels, index = [], [], 0
        found = _MARKER.search(content, len(_START))
        while found and (marker := found[0][1]) != _END:
            start, body = found.span()
            end = body + int.from_bytes(content[body : body + 2])
            found = _MARKER.search(content, end)
            if marker == _SCAN:
                pixels.append(content[start : found.start() if found else None])
            elif marker in _CODING_MARKERS:
                pixels.append(content[start:end])
            elif marker >= APP0:
                segments.append(Segment(marker, content[body + 2 : end]))
                if segments[-1].is_index:
                    index = body + 2 + len(_MP_SIGNATURE)
        end = found.end() if found else len(content)
        return cls(segments, b"".join([*pixels, bytes([0xFF, _END])]), content[end:], end - index)

    def bodies(self, marker: int, signature: bytes) -> list[bytes]:
        """Returns what follows the signature in each segment that has it."""
        found = (x for x in self.segments if x.marker == marker and x.body.startswith(signature))
        return [segment.body.removeprefix(signature) for segment in found]

    def __bytes__(self) -> bytes:
        """Corrects the index for where the trailer now lies."""
        parts = [_START, *map(bytes, self.segments), self.pixels]
        for number, segment in enumerate(self.segments, 1):
            if segment.is_index:
                moved = sum(map(len, parts[number:])) - 8 - self.index_to_trailer
                body = _moved_index(segment.body, sum(map(len, parts)), moved)
                parts[number] = bytes(Segment(APP2, body))
        return b"".join([*parts, self.trailer])

    def further_images(self) -> list[bytes]:
        bodies = (segment.body for segment in self.segments if segment.is_index)
        places = (
            (entry[2] - self.index_to_trailer, entry[1]) for x in bodies for _, entry in _entries(x)
        )
        return [self.trailer[start : start + size] for start, size in places if start >= 0]

    def with_second_image(self, image: bytes) -> "Jpeg":
        tags = [
            (0xB000, 7, 4, int.from_bytes(b"0100")),
            (0xB001, 4, 1, 2),
            (_MP_ENTRIES_TAG, 7, 32, 50),
        ]
        index = b"MM\0*" + struct.pack(">IH", 8, len(tags))
        index += b"".join(struct.pack(">HHII", *tag) for tag in tags) + bytes(4)
        # The first is the primary image. The second lies at the trailer's start.
        index += struct.pack(">" + _MP_ENTRY * 2, 0x030000, 0, 0, 0, 0, 0, len(image), 1, 0, 0)
        return Jpeg([*self.segments, Segment(APP2, _MP_SIGNATURE + index)], self.pixels, image, 1)


def _entries(index: bytes) -> list[tuple[int, tuple[int, ...]]]:
    """Returns where each image's entry lies, and its fields. A damaged index has none."""
    order, tiff = _byte_order(index), index[len(_MP_SIGNATURE) :]
    try:
        [start] = struct.unpack_from(f"{order}I", tiff, 4)
        for number in range(struct.unpack_from(f"{order}H", tiff, start)[0]):
            tag, _, size, offset = struct.unpack_from(f"{order}HHII", tiff, start + 2 + 12 * number)
            if tag == _MP_ENTRIES_TAG:
                places = range(4 + offset, 4 + offset + size, 16)
                return [(x, struct.unpack_from(order + _MP_ENTRY, index, x)) for x in places]
    except struct.error:
        pass
    return []


def _moved_index(index: bytes, first_size: int, moved: int) -> bytes:
    changed = bytearray(index)
    for place, (_, size, offset, *_) in _entries(index):
        fields = (size, (offset + moved) % 2**32) if offset else (first_size, 0)
        struct.pack_into(f"{_byte_order(index)}II", changed, place + 4, *fields)
    return bytes(changed)


def _byte_order(index: bytes) -> str:
    return "<" if index.startswith(_MP_SIGNATURE + b"II") else ">"


class Chunk(NamedTuple):
    kind: bytes
    whole: bytes
    """With its length, type and checksum."""

    @property
    def body(self) -> bytes:
        return self.whole[8:-4]

    @property
    def is_safe_to_copy(self) -> bool:
        """Whether it stays true when the pixels change, as its last letter's case tells."""
        return self.kind[3:].islower()


class Png(NamedTuple):
    chunks: list[Chunk]
    trailer: bytes

    @classmethod
    def parsed(cls, content: bytes) -> "Png":
        chunks, place, kind = [], len(_PNG_SIGNATURE), b""
        while kind != b"IEND" and place + 12 <= len(content):
            length, kind = struct.unpack_from(">I4s", content, place)
            chunks.append(Chunk(kind, content[place : (place := place + 12 + length)]))
        return cls(chunks, content[place:])

    def __bytes__(self) -> bytes:
        return b"".join([_PNG_SIGNATURE, *(chunk.whole for chunk in self.chunks), self.trailer])


def webp_chunk_types(content: bytes) -> tuple[list[bytes], bytes]:
    """Returns the types of a WebP's chunks, and the bytes that follow the last."""
    end = min(8 + int.from_bytes(content[4:8], "little"), len(content))
    kinds, place = [], 12
    while place + 8 <= end:
        kind, length = struct.unpack_from("<4sI", content, place)
        kinds.append(kind)
        place += 8 + length + length % 2
    return kinds, content[end:]
