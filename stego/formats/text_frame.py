"""A text as the raw bits of a model that carries a fixed number of them, such as message-1.

The text is put into the smallest *frame* that holds it, and the code of signal/code.py expands the
frame to the model's raw bits. So a shorter text leaves more of them to protect it. A frame is:

    without a key:  format byte, body, check
    with a key:     format byte, salt, body under AES-256-CCM, tag

The format byte is twice the version, plus 1 if there is a key. The *body* is a byte with the text's
length, the text as UTF-8, and zeros. The *check* is the start of a SHA-256 of all that precedes it.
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
"""The format byte names this version, and a frame of any other is ignored."""

_FORMAT_AND_LENGTH_BYTES = 2
"""Every frame spends one byte on its format, and one on the text's length."""
_CHECK_BYTES = 6
"""A frame without a key ends with this many bytes of a hash."""
_SALT_BYTES = 8
"""A frame with a key has a random salt of this many bytes, for deriving the cipher's key."""
_TAG_BYTES = 8
"""A frame with a key ends with an authentication tag of this many bytes."""
_CIPHER_KEY_BYTES = 32
"""AES-256 takes a key of this many bytes."""
_NONCE = bytes(13)
"""The nonce can be constant, because each salt gives a new cipher key, which is used once."""
_MAX_FRAMES = 15
"""One reveal checks at most this many frames, so at most 15 in 2^48 reveals give a wrong text."""
_FRAME_SIZES = (24, 36, 52, 68, 82, 102, 128, 160, 204, 256)
"""A frame has one of these sizes, in bytes. The size is stored nowhere, so a reader tries each."""
_MAX_CODE_RATE = 0.8
"""A frame may take this share of the raw bits. The rest is left for error correction."""
LEAST_RAW_BITS = round(8 * _FRAME_SIZES[0] / _MAX_CODE_RATE)
"""A model needs this many raw bits to carry the smallest frame."""

_cached_code = cache(Code)


def capacity(raw_bits: int, is_keyed: bool) -> int:
    """Returns the length of the longest text that `raw_bits` can carry, in bytes of UTF-8."""
    largest_frame = max(_frame_sizes(raw_bits), default=0)
    return max(0, largest_frame - overhead(is_keyed))


def checked_text(text: str, raw_bits: int, is_keyed: bool) -> bytes:
    """Returns the text as UTF-8, or raises `InputError` if `raw_bits` cannot carry it."""
    content = utf8_of(text)
    if len(content) > capacity(raw_bits, is_keyed):
        raise InputError(
            f"the text has {len(content):,} bytes of UTF-8, and this model holds "
            f"{capacity(raw_bits, False)}, or {capacity(raw_bits, True)} with a key; shorten it"
        )
    return content


def encode_text(text: str, raw_bits: int, key: str | None = None) -> Bits:
    """Returns the bits (raw_bits,) that carry a text, which is encrypted if there is a key."""
    is_keyed = key is not None
    content = checked_text(text, raw_bits, is_keyed)
    needed_bytes = len(content) + overhead(is_keyed)
    frame_size = next(size for size in _FRAME_SIZES if size >= needed_bytes)
    return _cached_code(8 * frame_size, raw_bits).encode(pack(content, frame_size, key))


def decode_text(readings: Iterable[Logits], key: str | None = None) -> str:
    """Returns the text of the first reading that has one, or raises `NothingFound`.

    A reading is the LLRs (raw bits,) from one way of looking at the photo. If a frame is found and
    the key does not fit it, the error is `Locked`.
    """
    for frame in islice(_decoded_frames(readings), _MAX_FRAMES):
        if (content := unpack(frame, key)) is not None:
            with suppress(UnicodeDecodeError):
                return content.decode()
    raise NothingFound(
        "nothing found: the photo holds no text from this model, "
        "or it was cropped, tilted or compressed too hard"
    )


def _decoded_frames(readings: Iterable[Logits]) -> Iterator[bytes]:
    """Decodes each reading at each frame size, and yields the frames, not yet checked."""
    for logits in readings:
        raw_bits = len(logits)
        for frame_size in _frame_sizes(raw_bits):
            if (frame := _cached_code(8 * frame_size, raw_bits).decode(logits)) is not None:
                yield frame


def _frame_sizes(raw_bits: int) -> list[int]:
    """Returns the frame sizes, in bytes, that so many raw bits can carry."""
    return [size for size in _FRAME_SIZES if 8 * size <= _MAX_CODE_RATE * raw_bits]


def overhead(is_keyed: bool) -> int:
    """Returns how many bytes of a frame are not available to the text."""
    protection_bytes = _SALT_BYTES + _TAG_BYTES if is_keyed else _CHECK_BYTES
    return _FORMAT_AND_LENGTH_BYTES + protection_bytes


def pack(text: bytes, frame_size: int, key: str | None) -> bytes:
    """Returns the frame of `frame_size` bytes for a text in UTF-8, which must fit into it."""
    is_keyed = key is not None
    format_byte = bytes([FORMAT_VERSION << 1 | is_keyed])
    body = bytes([len(text)]) + text.ljust(frame_size - overhead(is_keyed), b"\0")
    if key is None:
        return format_byte + body + _check(format_byte + body)
    salt = os.urandom(_SALT_BYTES)
    return format_byte + salt + _cipher(key, salt).encrypt(_NONCE, body, format_byte)


def unpack(frame: bytes, key: str | None) -> bytes | None:
    """Returns a frame's text as UTF-8, or None if these bytes are no frame.

    Raises `Locked` if the key is missing, wrong, or given for a frame that has none.
    """
    format_byte, rest = frame[:1], frame[1:]
    version, is_keyed = divmod(format_byte[0], 2)
    if version != FORMAT_VERSION:
        return None
    if not is_keyed and _check(frame[:-_CHECK_BYTES]) != frame[-_CHECK_BYTES:]:
        return None
    check_key_use("text", bool(is_keyed), key)
    if key is None:
        body = rest[:-_CHECK_BYTES]
    else:
        salt, encrypted = rest[:_SALT_BYTES], rest[_SALT_BYTES:]
        try:
            body = _cipher(key, salt).decrypt(_NONCE, encrypted, format_byte)
        except InvalidTag:
            raise wrong_key("text") from None
    text_length = body[0]
    return body[1 : 1 + text_length]


def _check(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:_CHECK_BYTES]


def _cipher(key: str, salt: bytes) -> AESCCM:
    return AESCCM(stretched_key(key, salt, _CIPHER_KEY_BYTES), _TAG_BYTES)
