"""A file's frame: its packed payload, perhaps encrypted, and checked.

Its first byte is 1 if there is a key. The payload then lies between a random salt and the tag of
AES-256-GCM. The start of the SHA-256 of all that comes last.
"""

import hashlib
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from stego.formats.payload import Payload, unpacked
from stego.signal.keys import check_key_use, stretched_key, wrong_key

MAX_FRAME_BYTES = 2**20

_CHECK_BYTES, _SALT_BYTES, _TAG_BYTES = 9, 16, 16
# Each salt gives a new cipher key, which is used once.
_NONCE = bytes(12)


def frame_size(body: bytes, is_keyed: bool) -> int:
    return 1 + len(body) + (_SALT_BYTES + _TAG_BYTES) * is_keyed + _CHECK_BYTES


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
        return unpacked(body)
    try:
        cipher = _cipher(key, body[:_SALT_BYTES])
        return unpacked(cipher.decrypt(_NONCE, body[_SALT_BYTES:], head))
    except InvalidTag:
        raise wrong_key("file") from None


def _check(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:_CHECK_BYTES]


def _cipher(key: str, salt: bytes) -> AESGCM:
    return AESGCM(stretched_key(key, salt, 32))
