"""The boxes of an AVIF or a HEIC file, for what Pillow reads past."""

import io
import struct
from typing import NamedTuple


class Box(NamedTuple):
    kind: bytes
    body: memoryview


def boxes_in(content: bytes | memoryview) -> tuple[list[Box], bytes]:
    """Returns the boxes that follow one another, and the bytes after the last sound one."""
    view = memoryview(content)
    boxes = []
    while len(view) >= 8:
        size, kind = struct.unpack_from(">I4s", view)
        start = 8
        if size == 0:
            size = len(view)
        elif size == 1:
            size, start = int.from_bytes(view[8:16]), 16
        if not start <= size <= len(view):
            break
        boxes.append(Box(kind, view[start:size]))
        view = view[size:]
    return boxes, bytes(view)


def exif_item(content: bytes) -> bytes:
    """Returns the file's EXIF data as it is stored, or nothing."""
    # These boxes start with a byte for their version and three for flags.
    meta = dict(boxes_in(dict(boxes_in(content)[0]).get(b"meta", b"")[4:])[0])
    if b"iinf" not in meta or b"iloc" not in meta:
        return b""
    item_list = meta[b"iinf"]
    for _, info in boxes_in(item_list[8 if item_list[0] else 6 :])[0]:
        id_end = 8 if info[0] > 2 else 6
        if bytes(info[id_end + 2 : id_end + 6]) == b"Exif":
            sources = [memoryview(content), meta.get(b"idat", memoryview(b""))]
            item = _item(meta[b"iloc"], int.from_bytes(info[4:id_end]), sources)
            return item[4 + int.from_bytes(item[:4]) :]
    return b""


def _item(locations: memoryview, wanted: int, sources: list[memoryview]) -> bytes:
    """Follows the `iloc` box to an item, which lies in the file or else in its `idat` box."""
    stream = io.BytesIO(locations)

    def take(size: int) -> int:
        if len(digits := stream.read(size)) < size:
            raise ValueError("the box is cut short")
        return int.from_bytes(digits)

    version = take(4) >> 24
    offset_size, length_size = divmod(take(1), 16)
    base_size, index_size = divmod(take(1), 16)
    id_size = 4 if version == 2 else 2
    for _ in range(take(id_size)):
        number = take(id_size)
        source = sources[take(2) if version else 0]
        take(2)  # The data reference.
        base = take(base_size)
        extents = []
        for _ in range(take(2)):
            take(index_size if version else 0)
            start = base + take(offset_size)
            extents.append(source[start : start + take(length_size)])
        if number == wanted:
            return b"".join(extents)
    return b""
