"""A file's frame: what kind it is, its name and content, packed, perhaps encrypted, and checked."""

import hashlib
import lzma
import os
import zlib
from enum import IntEnum
from typing import Any, NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from stego.errors import InputError, NothingFound
from stego.secrets import MAX_SECRET_BYTES
from stego.signal.keys import check_key_use, stretched_key, wrong_key

MAX_FRAME_BYTES = 2**20
MAX_NAME_BYTES = 255

_CHECK_BYTES, _SALT_BYTES, _TAG_BYTES = 9, 16, 16
# Each salt gives a new cipher key, which is used once.
_NONCE = bytes(12)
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


def frame_size(body: bytes, is_keyed: bool) -> int:
    return 1 + len(body) + (_SALT_BYTES + _TAG_BYTES) * is_keyed + _CHECK_BYTES


def check_limits(payload: Payload) -> None:
    if len(payload.content) > MAX_SECRET_BYTES:
        raise InputError(f"the secret is larger than the limit of {MAX_SECRET_BYTES:,} bytes")
    if len(payload.name) > MAX_NAME_BYTES:
        raise InputError(f"the file's name is longer than {MAX_NAME_BYTES} bytes; rename it")


def packed(payload: Payload) -> bytes:
    """Returns the frame's body, in the shortest of the ways to store it."""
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


def sealed(body: bytes, key: str | None) -> bytes:
    head = bytes([key is not None])
    if key is not None:
        salt = os.urandom(_SALT_BYTES)
        body = salt + _cipher(key, salt).encrypt(_NONCE, body, head)
    return head + body + _check(head + body)


def opened(frame: bytes, key: str | None) -> Payload | None:
    """Returns None if this is no frame."""
    head, body = frame[:1], frame[1:-_CHECK_BYTES]
    if head not in (b"\0", b"\1") or _check(head + body) != frame[-_CHECK_BYTES:]:
        return None
    check_key_use("file", head == b"\1", key)
    if key is None:
        return _unpacked(body)
    try:
        cipher = _cipher(key, body[:_SALT_BYTES])
        return _unpacked(cipher.decrypt(_NONCE, body[_SALT_BYTES:], head))
    except InvalidTag:
        raise wrong_key("file") from None


def _unpacked(body: bytes) -> Payload:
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


def _check(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:_CHECK_BYTES]


def _cipher(key: str, salt: bytes) -> AESGCM:
    return AESGCM(stretched_key(key, salt, 32))
