"""A text, a file or a picture as compressed bytes: see docs/spec/mark-2.md, section 8.

A *payload* is a secret's kind, its content and, for a file, its name. A *packed payload* is:

    one byte     16 * kind + packing
    one byte     the length of the name
    the name
    the content, packed

The *packing* is whichever is shortest of storing the content as it is, Deflate and LZMA2.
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

# What containers depend on

MAX_NAME_BYTES = 255
"""A file's name may have this many bytes, since one byte holds its length."""

_STORED = 0
"""In this packing, the content is left as it is."""
_DEFLATE = 1
"""In this packing, the content is a raw Deflate stream with the preset dictionary below."""
_LZMA = 2
"""In this packing, the content is a raw LZMA2 stream."""
_RAW_DEFLATE_WBITS = -15
"""This value asks zlib for a window of 2^15 bytes, and for no header or checksum."""
_LZMA_FILTERS = [{"id": lzma.FILTER_LZMA2, "dict_size": 2**22}]
"""A raw LZMA2 stream does not name its settings, so the writer and the reader both use these."""
_DEFLATE_DICTIONARY = (
    b"\0\0\0 ftypavif\0\0\0\0avifmif1miafMA1B\0\0\0\xebmeta\0\0\0\0\0\0\0!hdlr\0\0\0\0\0\0\0\0pict"
    b"\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x0epitm\0\0\0\0\0\1\0\0\0\x1eiloc\0\0\0\0D\0\0\1\0\1\0\0\0\1"
    b"\0\0\1\x13\0\0\0p\0\0\0(iinf\0\0\0\0\0\1\0\0\0\x1ainfe\2\0\0\0\0\1\0\0av01Color\0\0\0\0jiprp"
    b"\0\0\0Kipco\0\0\0\x14ispe\0\0\0\0\0\0\1\0\0\0\1\0\0\0\0\x10pixi\0\0\0\0\3\b\b\b\0\0\0\x0cav1C"
    b"\x81\0\x0c\0\0\0\0\x13colrnclx\0\1\0\r\0\6\x80\0\0\0\x17ipma\0\0\0\0\0\0\0\1\0\1\4\1\2\x83\4"
    b"\0\0\0xmdat\x12\0\n"
)
"""Deflate's dictionary is the boxes that start a small AVIF file. It saves 240 bytes of one."""

# What only the writer chooses

_AVIF_BOX_BYTES = 288
"""After this many bytes of an AVIF file, the boxes end and the picture's own data begins."""
_LZMA_THRESHOLD = 0.9
"""LZMA2 is only tried on content that Deflate shrinks to less than this share of its size."""


class Kind(IntEnum):
    """What a payload's content is: a file's bytes, a text as UTF-8, or a picture as AVIF."""

    BYTES = 0
    TEXT = 1
    AVIF = 2


class Payload(NamedTuple):
    """A text, a file or a picture as bytes, before packing. Only a file has a name."""

    kind: Kind
    content: bytes
    name: bytes = b""


def payload_of(secret: Text | File) -> Payload:
    """Returns the payload of a text or a file. A picture's comes from `picture_within`."""
    if isinstance(secret, Text):
        return Payload(Kind.TEXT, utf8_of(secret.value))
    return Payload(Kind.BYTES, secret.content, os.fsencode(secret.name))


def picture_within(
    picture: Image.Image, room: int, enough_psnr: float = math.inf
) -> Payload | None:
    """Returns the best AVIF of a picture that packs into `room` bytes, or None if none does.

    The AVIF may have fewer pixels than the picture. The search stops early at one whose PSNR,
    at the picture's own size, reaches `enough_psnr`.
    """

    def fits(avif: bytes) -> bool:
        return len(packed(Payload(Kind.AVIF, avif))) <= room

    def psnr_at_full_size(decoded: Image.Image) -> float:
        return psnr(decoded.resize(picture.size, Image.Resampling.BICUBIC), picture)

    if room <= 0:
        return None
    avif = best_avif(picture, fits, room, psnr_at_full_size, enough_psnr)
    return Payload(Kind.AVIF, avif) if avif else None


def secret_of(payload: Payload) -> Secret:
    """Returns a payload's secret, or raises `NothingFound` if its content is not of its kind."""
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
    """Returns a message that says how large a secret is, and how much of it would fit.

    The cover has `room` bytes for a packed payload that must survive the attack `spec`, if there
    is one. Returns None if no content would fit at all.
    """
    payload = payload_of(secret)
    overhead = len(packed(payload._replace(content=b"")))
    content_bytes = len(packed(payload)) - overhead
    if room <= overhead:
        return None
    compression_note = " once it is compressed" if content_bytes < len(payload.content) else ""
    attack_note = f"to outlast {spec} " if spec else ""
    return (
        f"the {secret.kind} has {content_bytes:,} bytes{compression_note}, "
        f"and {attack_note}at this strength, this cover has room for {room - overhead:,} bytes"
    )


def check_limits(payload: Payload) -> None:
    """Raises `InputError` if a payload's content or name is too long for any container."""
    if len(payload.content) > MAX_SECRET_BYTES:
        raise InputError(f"the secret is larger than the limit of {MAX_SECRET_BYTES:,} bytes")
    if len(payload.name) > MAX_NAME_BYTES:
        raise InputError(f"the file's name is longer than {MAX_NAME_BYTES} bytes; rename it")


def packed(payload: Payload) -> bytes:
    """Returns the packed payload, in the shortest packing. Raises as `check_limits` does."""
    check_limits(payload)
    kind, content, name = payload
    is_picture = kind == Kind.AVIF
    deflater = zlib.compressobj(
        zlib.Z_BEST_COMPRESSION, wbits=_RAW_DEFLATE_WBITS, zdict=_DEFLATE_DICTIONARY
    )
    if is_picture:
        # The boxes get a Deflate block of their own, since the rest would spoil their codes.
        deflated = deflater.compress(content[:_AVIF_BOX_BYTES]) + deflater.flush(zlib.Z_BLOCK)
        deflated += deflater.compress(content[_AVIF_BOX_BYTES:])
    else:
        deflated = deflater.compress(content)
    deflated += deflater.flush()
    streams = {_STORED: content, _DEFLATE: deflated}
    if len(deflated) < _LZMA_THRESHOLD * len(content) and not is_picture:
        streams[_LZMA] = lzma.compress(content, lzma.FORMAT_RAW, filters=_LZMA_FILTERS)
    shortest = min(streams, key=lambda packing: len(streams[packing]))
    return bytes([kind << 4 | shortest, len(name)]) + name + streams[shortest]


def unpacked(body: bytes) -> Payload:
    """Parses a packed payload, or raises `NothingFound`.

    Anyone can write a frame whose check holds, so nothing in `body` is trusted.
    """
    try:
        kind, packing = divmod(body[0], 16)
        name_end = 2 + body[1]
        name, content = body[2:name_end], body[name_end:]
        is_stream_complete = True
        if packing != _STORED:
            decompressors: dict[int, Any] = {
                _DEFLATE: zlib.decompressobj(_RAW_DEFLATE_WBITS, _DEFLATE_DICTIONARY),
                _LZMA: lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=_LZMA_FILTERS),
            }
            decompressor = decompressors[packing]
            # The limit keeps a small stream from filling the memory.
            content = decompressor.decompress(content, MAX_SECRET_BYTES + 1)
            if len(content) > MAX_SECRET_BYTES:
                raise NothingFound(
                    f"nothing found: the photo's file unpacks past {MAX_SECRET_BYTES:,} bytes"
                )
            is_stream_complete = decompressor.eof
        if name_end <= len(body) and is_stream_complete:
            return Payload(Kind(kind), content, name)
    except (LookupError, ValueError, lzma.LZMAError, zlib.error):
        pass  # The body is too short, its kind or packing is unknown, or its stream is broken.
    raise NothingFound("nothing found: the photo's file was not packed as this stego packs them")
