"""A text as a model's raw bits. A shorter text leaves more of them to protect it.

A frame is a format byte, the text's length, the text and zeros, and part of a hash. With a key, a
salt comes before the length, the rest is encrypted, and the cipher's tag replaces the hash.
The format byte is twice the version, plus 1 if there is a key.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESCCM

from stego.errors import InputError, NothingFound
from stego.secrets import utf8_of
from stego.signal.code import Bits, Code, Logits
from stego.signal.keys import check_key_use, stretched_key, wrong_key

FORMAT_VERSION = 1

_CHECK_BYTES, _SALT_BYTES, _TAG_BYTES = 6, 8, 8
# Each salt gives a new cipher key, which is used once.
_NONCE = bytes(13)
# However many readings there are, so that a wrong text comes once in 2^48 / 15 reveals at most.
_MAX_FRAMES = 15
# In bytes. The size is stored nowhere: revealing tries each.
_FRAME_SIZES = (24, 36, 52, 68, 82, 102, 128, 160, 204, 256)
_HIGHEST_RATE = 0.8
LEAST_RAW_BITS = round(8 * _FRAME_SIZES[0] / _HIGHEST_RATE)

_code = cache(Code)


def capacity(raw_bits: int, is_keyed: bool) -> int:
    """Returns the longest text, in bytes of UTF-8."""
    return max(0, max(_frame_sizes(raw_bits), default=0) - overhead(is_keyed))


def checked_text(text: str, raw_bits: int, is_keyed: bool) -> bytes:
    """Returns the text as UTF-8, if it can be hidden."""
    content = utf8_of(text)
    if len(content) > capacity(raw_bits, is_keyed):
        raise InputError(
            f"the text has {len(content):,} bytes of UTF-8, and this model holds "
            f"{capacity(raw_bits, False)}, or {capacity(raw_bits, True)} with a key; shorten it"
        )
    return content


def encode_text(text: str, raw_bits: int, key: str | None = None) -> Bits:
    content = checked_text(text, raw_bits, key is not None)
    needed = len(content) + overhead(key is not None)
    size = next(size for size in _FRAME_SIZES if size >= needed)
    return _code(8 * size, raw_bits).encode(pack(content, size, key))


def decode_text(readings: Iterable[Logits], key: str | None = None) -> str:
    """Returns the text of the first reading that has one."""
    for data in islice(_frames_in(readings), _MAX_FRAMES):
        if (content := unpack(data, key)) is not None:
            with suppress(UnicodeDecodeError):
                return content.decode()
    raise NothingFound(
        "nothing found: the photo holds no text from this model, "
        "or it was cropped, tilted or compressed too hard"
    )


def _frames_in(readings: Iterable[Logits]) -> Iterator[bytes]:
    for logits in readings:
        for size in _frame_sizes(len(logits)):
            if (data := _code(8 * size, len(logits)).decode(logits)) is not None:
                yield data


def _frame_sizes(raw_bits: int) -> list[int]:
    return [size for size in _FRAME_SIZES if 8 * size <= _HIGHEST_RATE * raw_bits]


def overhead(is_keyed: bool) -> int:
    return 2 + (_SALT_BYTES + _TAG_BYTES if is_keyed else _CHECK_BYTES)


def pack(text: bytes, size: int, key: str | None) -> bytes:
    head = bytes([FORMAT_VERSION << 1 | (key is not None)])
    body = bytes([len(text)]) + text.ljust(size - overhead(key is not None), b"\0")
    if key is None:
        return head + body + _check(head + body)
    salt = os.urandom(_SALT_BYTES)
    return head + salt + _cipher(key, salt).encrypt(_NONCE, body, head)


def unpack(frame: bytes, key: str | None) -> bytes | None:
    """Returns the text, or None if this is no frame."""
    head, rest = frame[:1], frame[1:]
    version, is_keyed = divmod(head[0], 2)
    if version != FORMAT_VERSION:
        return None
    if not is_keyed and _check(frame[:-_CHECK_BYTES]) != frame[-_CHECK_BYTES:]:
        return None
    check_key_use("text", bool(is_keyed), key)
    if key is None:
        body = rest[:-_CHECK_BYTES]
    else:
        try:
            body = _cipher(key, rest[:_SALT_BYTES]).decrypt(_NONCE, rest[_SALT_BYTES:], head)
        except InvalidTag:
            raise wrong_key("text") from None
    return body[1 : 1 + body[0]]


def _check(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:_CHECK_BYTES]


def _cipher(key: str, salt: bytes) -> AESCCM:
    return AESCCM(stretched_key(key, salt, 32), _TAG_BYTES)
