"""A text, a file or a picture as bytes: its kind, its name, and its content, compressed.

The first byte has the kind in its high four bits (bytes, UTF-8 or AVIF, from 0), and the packing in
its low four (stored, Deflate or LZMA2, whichever is shortest). The name's length and the name come
next. Deflate has an AVIF file's usual boxes as its dictionary.
"""

import lzma
import math
import os
import zlib
from enum import IntEnum
from typing import Any, NamedTuple

from PIL import Image

from stego.errors import InputError, NothingFound
from stego.images.compressing import best_avif, read_avif
from stego.images.difference import psnr
from stego.secrets import MAX_SECRET_BYTES, File, Picture, Secret, Text, utf8_of

MAX_NAME_BYTES = 255

_STORED, _DEFLATE, _LZMA = range(3)
_LZMA_FILTERS = [{"id": lzma.FILTER_LZMA2, "dict_size": 2**22}]
# The boxes that start a small AVIF file. With them as its dictionary, Deflate saves 240 bytes.
_DICTIONARY = (
    b"\0\0\0 ftypavif\0\0\0\0avifmif1miafMA1B\0\0\0\xebmeta\0\0\0\0\0\0\0!hdlr\0\0\0\0\0\0\0\0pict"
    b"\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x0epitm\0\0\0\0\0\1\0\0\0\x1eiloc\0\0\0\0D\0\0\1\0\1\0\0\0\1"
    b"\0\0\1\x13\0\0\0p\0\0\0(iinf\0\0\0\0\0\1\0\0\0\x1ainfe\2\0\0\0\0\1\0\0av01Color\0\0\0\0jiprp"
    b"\0\0\0Kipco\0\0\0\x14ispe\0\0\0\0\0\0\1\0\0\0\1\0\0\0\0\x10pixi\0\0\0\0\3\b\b\b\0\0\0\x0cav1C"
    b"\x81\0\x0c\0\0\0\0\x13colrnclx\0\1\0\r\0\6\x80\0\0\0\x17ipma\0\0\0\0\0\0\0\1\0\1\4\1\2\x83\4"
    b"\0\0\0xmdat\x12\0\n"
)
# Where the boxes end and the picture's own bytes begin.
_DEFLATED_START = 288


class Kind(IntEnum):
    BYTES = 0
    TEXT = 1
    AVIF = 2


class Payload(NamedTuple):
    kind: Kind
    content: bytes
    name: bytes = b""


def payload_of(secret: Text | File) -> Payload:
    if isinstance(secret, Text):
        return Payload(Kind.TEXT, utf8_of(secret.value))
    return Payload(Kind.BYTES, secret.content, os.fsencode(secret.name))


def picture_within(
    picture: Image.Image, room: int, enough_psnr: float = math.inf
) -> Payload | None:
    """Returns the best AVIF that packs into `room` bytes."""

    def fits(avif: bytes) -> bool:
        return len(packed(Payload(Kind.AVIF, avif))) <= room

    def score(decoded: Image.Image) -> float:
        return psnr(decoded.resize(picture.size, Image.Resampling.BICUBIC), picture)

    avif = best_avif(picture, fits, room, score, enough_psnr) if room > 0 else None
    return Payload(Kind.AVIF, avif) if avif else None


def secret_of(payload: Payload) -> Secret:
    kind, content, name = payload
    if kind == Kind.BYTES:
        return File(content, name.decode(errors="replace"))
    try:
        return Text(content.decode()) if kind == Kind.TEXT else Picture(read_avif(content))
    except (OSError, ValueError):
        raise NothingFound(
            "nothing found: the photo's secret is not what it claims to be"
        ) from None


def room_refusal(secret: Text | File, spec: str | None, room: int) -> str | None:
    """Says how much would fit, in a cover that has `room` for a packed payload."""
    payload = payload_of(secret)
    overhead = len(packed(payload._replace(content=b"")))
    needed, after = len(packed(payload)) - overhead, f"to outlast {spec} " if spec else ""
    if room <= overhead:
        return None
    compressed = " once it is compressed" * (needed < len(payload.content))
    return (
        f"the {secret.kind} has {needed:,} bytes{compressed}, and {after}at this strength, "
        f"this cover has room for {room - overhead:,} bytes"
    )


def check_limits(payload: Payload) -> None:
    if len(payload.content) > MAX_SECRET_BYTES:
        raise InputError(f"the secret is larger than the limit of {MAX_SECRET_BYTES:,} bytes")
    if len(payload.name) > MAX_NAME_BYTES:
        raise InputError(f"the file's name is longer than {MAX_NAME_BYTES} bytes; rename it")


def packed(payload: Payload) -> bytes:
    """Returns it in the shortest of the ways to store it."""
    check_limits(payload)
    kind, content, name = payload
    deflater = zlib.compressobj(9, wbits=-15, zdict=_DICTIONARY)
    # Apart from the rest, which would spoil their codes.
    boxes = _DEFLATED_START * (kind == Kind.AVIF)
    start = deflater.compress(content[:boxes]) + (deflater.flush(zlib.Z_BLOCK) if boxes else b"")
    ways = {
        _STORED: content,
        _DEFLATE: start + deflater.compress(content[boxes:]) + deflater.flush(),
    }
    if len(ways[_DEFLATE]) < 0.9 * len(content) and not boxes:
        ways[_LZMA] = lzma.compress(content, lzma.FORMAT_RAW, filters=_LZMA_FILTERS)
    way = min(ways, key=lambda each: len(ways[each]))
    return bytes([kind << 4 | way, len(name)]) + name + ways[way]


def unpacked(body: bytes) -> Payload:
    """Anyone can write a frame whose check holds, so nothing in it is trusted."""
    try:
        (kind, way), end = divmod(body[0], 16), 2 + body[1]
        name, content = body[2:end], body[end:]
        if way != _STORED:
            unpacker: Any = {
                _DEFLATE: zlib.decompressobj(-15, _DICTIONARY),
                _LZMA: lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=_LZMA_FILTERS),
            }[way]
            content = unpacker.decompress(content, MAX_SECRET_BYTES + 1)
            if len(content) > MAX_SECRET_BYTES:
                raise NothingFound(
                    f"nothing found: the photo's file unpacks past {MAX_SECRET_BYTES:,} bytes"
                )
        if end <= len(body) and (way == _STORED or unpacker.eof):
            return Payload(Kind(kind), content, name)
    except (LookupError, ValueError, lzma.LZMAError, zlib.error):
        pass
    raise NothingFound("nothing found: the photo's file was not packed as this stego packs them")
