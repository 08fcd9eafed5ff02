"""A mark's text as raw bits.

A frame is a body and six bytes: 2 bits for the text's spelling, 1 for a key, and 45 of a hash.
With a key, the body is a tag and then the encrypted text.
"""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice

import numpy as np
from cryptography.hazmat.primitives import constant_time, hashes, hmac
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from stego.errors import Locked, NothingFound
from stego.formats.mark_text import PADDING, checked_mark, text_of
from stego.secrets import Mark
from stego.signal.code import Bits, Logits
from stego.signal.keys import check_key_use, stretched_key, wrong_key
from stego.signal.orders import fixed_numbers
from stego.signal.polar import PolarCode, polarisation_weights

RAW_BITS = 1024
CHECK_BITS = 45
MAX_READINGS = 12
"""Of one photo. Each is one more set of chances for a wrong text."""
BODY_SIZES = (4, 8, 12, 16, 20, 24, 32, 40)
"""In bytes. The size is stored nowhere: revealing tries each."""

_TAIL_BYTES = 6
_TAG_BYTES = 8
# A mark has no room for a salt of its own.
_SALT = b"stego mark 1"


def pack_mark(text: str, key: str | None = None) -> bytes:
    form, content = checked_mark(text)
    head, tag_bytes = form << 1 | (key is not None), 0 if key is None else _TAG_BYTES
    size = next(size for size in BODY_SIZES if size >= len(content) + tag_bytes)
    body = content.ljust(size - tag_bytes, PADDING)
    if key is not None:
        cipher = _Cipher(key)
        tag = cipher.tag(head, body)
        body = tag + cipher.crypt(tag, body)
    return body + _tail(head, body)


def encode_frame(frame: bytes) -> Bits:
    code, scrambling = _code(len(frame))
    return code.encode(frame) ^ scrambling


def frames_in(logits: Logits, sizes: Iterable[int] = BODY_SIZES) -> Iterator[bytes]:
    """Yields the frames whose check holds."""
    for size in sizes:
        code, scrambling = _code(size + _TAIL_BYTES)
        for frame in code.decode(np.where(scrambling, -logits, logits)):
            if frame[size:] == _tail(_head(frame), frame[:size]):
                yield frame


def holds_frame(logits: Logits, frame: bytes) -> bool:
    return frame in frames_in(logits, [len(frame) - _TAIL_BYTES])


def is_locked(frame: bytes, key: str | None) -> bool:
    """Whether it has a key, and this is not that one."""
    with suppress(Locked, ValueError):
        return bool(_head(frame) & 1) and not _unpacked(frame, key)
    return True


def marks_in(readings: Iterable[Logits], key: str | None = None) -> Iterator[Mark | NothingFound]:
    """Yields each different mark or its `Locked`, or else that there is none."""
    seen = set()
    for logits in islice(readings, MAX_READINGS):
        frame = next(frames_in(logits), None)
        if frame is not None and frame not in seen:
            try:
                yield Mark(_unpacked(frame, key))
            except Locked as refusal:
                yield refusal
            except ValueError:
                continue
            seen.add(frame)
    if not seen:
        yield NothingFound(
            "nothing found: the photo holds no mark from this model, or too little of it is left"
        )


@cache
def _code(length: int) -> tuple[PolarCode, Bits]:
    """Its words are scrambled, to look like chance."""
    numbers = fixed_numbers(f"stego polar {8 * length} {RAW_BITS}", RAW_BITS)
    return PolarCode(8 * length, polarisation_weights(RAW_BITS)), (numbers & 1).astype(np.uint8)


def _unpacked(frame: bytes, key: str | None) -> str:
    head, body = _head(frame), frame[:-_TAIL_BYTES]
    form, is_keyed = divmod(head, 2)
    check_key_use("mark", bool(is_keyed), key)
    if key is not None:
        cipher, tag = _Cipher(key), body[:_TAG_BYTES].ljust(_TAG_BYTES)
        body = cipher.crypt(tag, body[_TAG_BYTES:])
        if not constant_time.bytes_eq(tag, cipher.tag(head, body)):
            raise wrong_key("mark")
    return text_of(form, body)


def _head(frame: bytes) -> int:
    return int.from_bytes(frame[-_TAIL_BYTES:]) >> CHECK_BITS


def _tail(head: int, body: bytes) -> bytes:
    check = int.from_bytes(hashlib.sha256(bytes([head]) + body).digest()) % (1 << CHECK_BITS)
    return (head << CHECK_BITS | check).to_bytes(_TAIL_BYTES)


class _Cipher:
    """SIV (Rogaway and Shrimpton, 2006): the tag is the nonce too. AES-SIV has a longer tag."""

    def __init__(self, key: str) -> None:
        keys = stretched_key(key, _SALT, 64)
        self._for_tags, self._for_texts = keys[:32], keys[32:]

    def tag(self, head: int, body: bytes) -> bytes:
        code = hmac.HMAC(self._for_tags, hashes.SHA256())
        code.update(bytes([head]) + body)
        return code.finalize()[:_TAG_BYTES]

    def crypt(self, tag: bytes, content: bytes) -> bytes:
        cipher = Cipher(algorithms.AES(self._for_texts), modes.CTR(tag + bytes(16 - _TAG_BYTES)))
        return bytes(cipher.encryptor().update(content))
