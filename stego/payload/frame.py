"""A frame: a format byte, the text's length, the text and zeros, and proof that all is intact.

Without a key the proof is part of a hash. With one, a salt comes before the length, the rest is
encrypted, and the proof is the cipher's tag.
"""

import hashlib
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESCCM

from stego.errors import Locked
from stego.payload.keys import stretched_key

FORMAT_VERSION = 1

_CHECK_BYTES = 6
_SALT_BYTES = 8
_TAG_BYTES = 8
# Each salt gives a new cipher key, which is used once.
_NONCE = bytes(13)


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
    if not is_keyed:
        body = rest[:-_CHECK_BYTES]
        if _check(head + body) != rest[-_CHECK_BYTES:]:
            return None
        if key is not None:
            # Anyone could have written it, and a key promises otherwise.
            raise Locked("nothing found with this key: the text has none, so give none")
    elif key is None:
        raise Locked("nothing found: the photo's text needs a key")
    else:
        try:
            body = _cipher(key, rest[:_SALT_BYTES]).decrypt(_NONCE, rest[_SALT_BYTES:], head)
        except InvalidTag:
            raise Locked("nothing found: the key is wrong for the photo's text") from None
    return body[1 : 1 + body[0]]


def _check(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:_CHECK_BYTES]


def _cipher(key: str, salt: bytes) -> AESCCM:
    return AESCCM(stretched_key(key, salt, 32), _TAG_BYTES)
