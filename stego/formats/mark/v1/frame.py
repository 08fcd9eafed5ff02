"""mark-1's frame: from a mark's text to raw bits, and back.

A *frame* is a *body* and then a *tail*. The body is the mark's bytes, padded to one of a few sizes.
With a key, the body is an authentication tag and then those bytes, encrypted. The tail has 48 bits:

    2 bits     the spelling, which says whether the mark is a text or a UUID (see mark_text.py)
    1 bit      whether there is a key
    45 bits    the *check*, which is part of a hash of the three bits above and the body

The tail's first three bits are the *flags*. A polar code turns the frame into the raw bits, which
are then scrambled.
"""

import hashlib
from collections.abc import Iterable, Iterator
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
"""The polar code turns a frame of any size into this many bits."""
CHECK_BITS = 45
"""The tail has this many bits of a hash, by which a reader tells a frame from a wrong guess."""
MAX_READINGS = 12
"""A photo is decoded at most this many times, since each is one more chance for a wrong text."""
BODY_SIZES = (4, 8, 12, 16, 20, 24, 32, 40)
"""A body has one of these sizes, in bytes. The size is stored nowhere, so a reader tries each."""

_TAIL_BYTES = 6
"""The flags and the check fill this many bytes."""
_TAG_BYTES = 8
"""A body with a key starts with an authentication tag of this many bytes."""
_SALT = b"stego mark 1"
"""All marks stretch their key with this salt, because a mark has no room for one of its own."""
_KEY_BYTES = 32
"""The HMAC and AES-256 each take a key of this many bytes."""
_AES_BLOCK_BYTES = 16
"""The counter of AES-CTR has this many bytes."""


def pack_mark(text: str, key: str | None = None) -> bytes:
    """Returns the smallest frame that holds a mark. Raises `InputError` if the mark is too long."""
    spelling, content = checked_mark(text)
    is_keyed = key is not None
    flags = spelling << 1 | is_keyed
    tag_bytes = _TAG_BYTES if is_keyed else 0
    body_size = next(size for size in BODY_SIZES if size >= len(content) + tag_bytes)
    body = content.ljust(body_size - tag_bytes, PADDING)
    if key is not None:
        cipher = _SivCipher(key)
        tag = cipher.tag(flags, body)
        body = tag + cipher.apply_keystream(tag, body)
    return body + _tail(flags, body)


def encode_frame(frame: bytes) -> Bits:
    """Returns the raw bits (RAW_BITS,) that carry a frame."""
    code, scrambler = _code_and_scrambler(len(frame))
    return code.encode(frame) ^ scrambler


def frames_in(logits: Logits, body_sizes: Iterable[int] = BODY_SIZES) -> Iterator[bytes]:
    """List-decodes LLRs (RAW_BITS,) at each body size, and yields the frames whose check holds."""
    for size in body_sizes:
        code, scrambler = _code_and_scrambler(size + _TAIL_BYTES)
        for frame in code.decode(np.where(scrambler, -logits, logits)):
            body, tail = frame[:size], frame[size:]
            if tail == _tail(_flags(frame), body):
                yield frame


def holds_frame(logits: Logits, frame: bytes) -> bool:
    """Whether LLRs (RAW_BITS,) decode to this frame."""
    return frame in frames_in(logits, [len(frame) - _TAIL_BYTES])


def is_locked(frame: bytes, key: str | None) -> bool:
    """Whether a frame has a key, and `key` does not open it to a mark's text."""
    is_keyed = _flags(frame) & 1
    if not is_keyed:
        return False
    try:
        return not _unpack_mark(frame, key)
    except (Locked, ValueError):
        return True


def marks_in(readings: Iterable[Logits], key: str | None = None) -> Iterator[Mark | NothingFound]:
    """Yields each different mark in the readings, or a `Locked` if the key does not fit that mark.

    A reading is the LLRs (RAW_BITS,) from one alignment of the photo. If none has a mark, the only
    result is a `NothingFound`.
    """
    seen_frames = set()
    for logits in islice(readings, MAX_READINGS):
        frame = next(frames_in(logits), None)
        if frame is not None and frame not in seen_frames:
            try:
                yield Mark(_unpack_mark(frame, key))
            except Locked as refusal:
                yield refusal
            except ValueError:
                continue  # The check holds, but the body spells no mark.
            seen_frames.add(frame)
    if not seen_frames:
        yield NothingFound(
            "nothing found: the photo holds no mark from this model, or too little of it is left"
        )


@cache
def _code_and_scrambler(frame_bytes: int) -> tuple[PolarCode, Bits]:
    """Returns a frame size's code, and the bits XORed onto its codewords so they look random."""
    frame_bits = 8 * frame_bytes
    numbers = fixed_numbers(f"stego polar {frame_bits} {RAW_BITS}", RAW_BITS)
    scrambler = (numbers & 1).astype(np.uint8)
    return PolarCode(frame_bits, polarisation_weights(RAW_BITS)), scrambler


def _unpack_mark(frame: bytes, key: str | None) -> str:
    """Returns a frame's mark. Raises `Locked` for an unfit key, and `ValueError` for a bad body."""
    flags = _flags(frame)
    body = frame[:-_TAIL_BYTES]
    spelling, is_keyed = divmod(flags, 2)
    check_key_use("mark", bool(is_keyed), key)
    if key is not None:
        cipher = _SivCipher(key)
        tag = body[:_TAG_BYTES].ljust(_TAG_BYTES)  # A forged body may be shorter than a tag.
        body = cipher.apply_keystream(tag, body[_TAG_BYTES:])
        if not constant_time.bytes_eq(tag, cipher.tag(flags, body)):
            raise wrong_key("mark")
    return text_of(spelling, body)


def _flags(frame: bytes) -> int:
    """Returns the first three bits of a frame's tail: twice the spelling, plus 1 for a key."""
    return int.from_bytes(frame[-_TAIL_BYTES:]) >> CHECK_BITS


def _tail(flags: int, body: bytes) -> bytes:
    """Returns the tail that belongs to these flags and this body."""
    digest = hashlib.sha256(bytes([flags]) + body).digest()
    check = int.from_bytes(digest) % (1 << CHECK_BITS)
    return (flags << CHECK_BITS | check).to_bytes(_TAIL_BYTES)


class _SivCipher:
    """Authenticated encryption in which the tag is the nonce too (Rogaway and Shrimpton, 2006).

    It is built from HMAC-SHA-256 and AES-256-CTR, because the standard AES-SIV has a longer tag.
    """

    def __init__(self, key: str) -> None:
        material = stretched_key(key, _SALT, 2 * _KEY_BYTES)
        self._tag_key = material[:_KEY_BYTES]
        self._cipher_key = material[_KEY_BYTES:]

    def tag(self, flags: int, plaintext: bytes) -> bytes:
        """Returns the tag that authenticates the flags and the padded mark."""
        mac = hmac.HMAC(self._tag_key, hashes.SHA256())
        mac.update(bytes([flags]) + plaintext)
        return mac.finalize()[:_TAG_BYTES]

    def apply_keystream(self, tag: bytes, content: bytes) -> bytes:
        """Encrypts or decrypts `content`, which in counter mode are one operation."""
        first_counter = tag.ljust(_AES_BLOCK_BYTES, b"\0")
        cipher = Cipher(algorithms.AES(self._cipher_key), modes.CTR(first_counter))
        return bytes(cipher.encryptor().update(content))
