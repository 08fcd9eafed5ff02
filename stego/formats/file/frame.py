"""A file's frame: the bytes that the error-correcting code carries.

The frame's *body* is a packed payload (see formats/payload.py), which a key encrypts.

| Bytes | Without a key | With a key |
|---|---|---|
| 1 | The flag 0 | The flag 1 |
| 16 | | A random salt |
| Any | The body | The body, encrypted by AES-256-GCM |
| 16 | | GCM's tag, which also covers the flag |
| 9 | The check | The check |

The *check* is the start of the SHA-256 of all that comes before it. It needs no key, so a reader
can tell a wrong key from a frame that was decoded wrongly.
"""

import hashlib
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from stego.formats.payload import Payload, unpacked
from stego.signal.keys import check_key_use, stretched_key, wrong_key

MAX_FRAME_BYTES = 2**20
"""No frame is longer than this, and a reader refuses a header that claims more."""

# This first byte says that the body is not encrypted.
_PLAIN_FLAG = b"\0"
# This first byte says that the body is encrypted.
_KEYED_FLAG = b"\1"
# The check has this many bytes, so a wrong frame passes it once in 2^72 tries.
_CHECK_BYTES = 9
# The salt, from which the cipher's key is derived together with the user's, has this many bytes.
_SALT_BYTES = 16
# GCM appends a tag of this many bytes to the encrypted body.
_TAG_BYTES = 16
# AES-256 takes a key of this many bytes.
_CIPHER_KEY_BYTES = 32
# The nonce can be fixed, since each salt gives a new cipher key, which is used once.
_NONCE = bytes(12)


def frame_size(body: bytes, is_keyed: bool) -> int:
    """Returns the length in bytes of the frame that `seal` makes of a packed payload."""
    encryption_bytes = _SALT_BYTES + _TAG_BYTES if is_keyed else 0
    return 1 + len(body) + encryption_bytes + _CHECK_BYTES


def seal(body: bytes, key: str | None, has_fresh_salt: bool = True) -> bytes:
    """Returns the frame for a packed payload, which is encrypted if there is a key.

    A frame without a fresh salt is not safe, and must never leave the program.
    """
    if key is None:
        content = _PLAIN_FLAG + body
    else:
        salt = os.urandom(_SALT_BYTES) if has_fresh_salt else bytes(_SALT_BYTES)
        content = _KEYED_FLAG + salt + _cipher(key, salt).encrypt(_NONCE, body, _KEYED_FLAG)
    return content + _check(content)


def unseal(frame: bytes, key: str | None) -> Payload | None:
    """Returns a frame's payload, or None if these bytes are not a frame.

    Raises `Locked` if the frame was sealed with another key, or if only one side has a key.
    """
    flag = frame[:1]
    body = frame[1:-_CHECK_BYTES]
    if flag not in (_PLAIN_FLAG, _KEYED_FLAG) or _check(flag + body) != frame[-_CHECK_BYTES:]:
        return None
    check_key_use("file", flag == _KEYED_FLAG, key)
    if key is None:
        return unpacked(body)
    salt, encrypted = body[:_SALT_BYTES], body[_SALT_BYTES:]
    try:
        return unpacked(_cipher(key, salt).decrypt(_NONCE, encrypted, flag))
    except InvalidTag:
        raise wrong_key("file") from None


def _check(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:_CHECK_BYTES]


def _cipher(key: str, salt: bytes) -> AESGCM:
    return AESGCM(stretched_key(key, salt, _CIPHER_KEY_BYTES))
