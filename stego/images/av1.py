"""The size that an AVIF really decodes to. Its boxes may declare any other."""

import struct
from collections.abc import Iterator

_SEQUENCE_HEADER = 1
# A still picture has a delimiter, a sequence header and a frame.
_MOST_UNITS = 8
# One item in one piece, with 32-bit offset and length: all that a hidden picture needs.
_LOCATION = struct.Struct(">4xBxH4xHII")


def coded_pixels(avif: bytes) -> int:
    """Returns the most pixels that its frame may have. Raises ValueError unless it has just one."""
    try:
        boxes = dict(_boxes(avif))
        sizes, items, pieces, start, length = _LOCATION.unpack(
            dict(_boxes(boxes[b"meta"][4:]))[b"iloc"]
        )
        if b"moov" in boxes or (sizes, items, pieces) != (0x44, 1, 1):
            raise ValueError("more than one picture")
        units = _units(avif[start : start + length])
        return max(_most_pixels(body) for kind, body in units if kind == _SEQUENCE_HEADER)
    except (LookupError, struct.error) as error:
        raise ValueError(error) from None


def _boxes(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    place, seen = 0, set()
    while place < len(content):
        size, kind = struct.unpack_from(">I4s", content, place)
        if size < 8 or kind in seen:
            raise ValueError("an unusual box")
        seen.add(kind)
        yield kind, content[place + 8 : (place := place + size)]


def _units(stream: bytes) -> Iterator[tuple[int, bytes]]:
    """Yields each open bitstream unit's type and payload."""
    place = 0
    for _ in range(_MOST_UNITS):
        head = stream[place]
        place, size = place + 1 + (head >> 2 & 1), 0 if head & 2 else len(stream)
        for shift in range(0, 56, 7) if head & 2 else ():
            size, place = size | (stream[place] & 0x7F) << shift, place + 1
            if stream[place - 1] < 0x80:
                break
        yield head >> 3 & 15, stream[place : (place := place + size)]
        if place >= len(stream):
            return
    raise ValueError("more than one frame")


def _most_pixels(header: bytes) -> int:
    bits = [byte >> shift & 1 for byte in reversed(header[:256]) for shift in range(8)]

    def take(count: int) -> int:
        return sum(bits.pop() << place for place in reversed(range(count)))

    is_reduced = take(5) & 1
    if is_reduced:
        take(5)
    else:
        has_timing, has_delays = take(1), take(1)
        if has_timing:
            raise ValueError("a film")
        for _ in range(take(5) + 1):
            take(int(take(17) % 32 > 7))
            take(4 * take(has_delays))
    widths = take(4) + 1, take(4) + 1
    width, height = (take(each) + 1 for each in widths)
    # Without the reduced header a frame may state its own size, in so many bits.
    return width * height if is_reduced else max(width * height, 2 ** sum(widths) // 4)
