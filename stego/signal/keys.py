"""Key derivation from a user's passphrase, and every format's messages for a key that does not fit.

A `key` of type `str` is the passphrase as the user typed it, and None means that there is no key.
"""

import hashlib
import threading
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from stego.errors import Locked

_SCRYPT_COST = 2**17
"""This is scrypt's N. One derivation then takes 128 MB, which makes guessing a key costly."""
_SCRYPT_BLOCK_SIZE = 8
"""This is scrypt's r."""
_SCRYPT_PARALLELISM = 1
"""This is scrypt's p."""
_FIXED_SALT = b"stego mark 2"
"""The salt is fixed, since a reader must know the pattern before it can read anything at all."""
_KEY_BYTES = 32
"""Each of the three fixed keys has this many bytes."""
_DERIVING_FIXED_KEYS = threading.Lock()


class FixedKeys(NamedTuple):
    """The three keys of docs/spec/mark-2.md, section 1. They depend on the passphrase alone."""

    for_patterns: bytes
    """The specification's `pattern_key`, which seeds the pseudorandom layout of the signal."""
    cipher_key: bytes
    """The key that encrypts and authenticates a frame."""
    nonce_key: bytes
    """The key of the HMAC that derives a nonce from a frame's body."""


def key_bytes(key: str) -> bytes:
    """Returns a passphrase as UTF-8, in Unicode's NFC form."""
    # One key typed on two systems can come with its accents composed or apart.
    return unicodedata.normalize("NFC", key).encode(errors="surrogatepass")


# The cache pays because marks share one salt, and a container is read back many times with its own.
@lru_cache(maxsize=16)
def stretched_key(key: str, salt: bytes, length: int) -> bytes:
    """Derives `length` bytes from a passphrase with scrypt, slowly, so that guessing is costly."""
    scrypt = Scrypt(salt, length, _SCRYPT_COST, _SCRYPT_BLOCK_SIZE, _SCRYPT_PARALLELISM)
    return scrypt.derive(key_bytes(key))


def fixed_keys(key: str | None) -> FixedKeys:
    """Derives the three fixed keys. Without a passphrase, they are ones that anyone knows."""
    length = len(FixedKeys._fields) * _KEY_BYTES
    if key:
        # Several readers ask at once, and all but the first then find the result in the cache.
        with _DERIVING_FIXED_KEYS:
            material = stretched_key(key, _FIXED_SALT, length)
    else:
        material = hashlib.shake_256(_FIXED_SALT).digest(length)
    starts = range(0, length, _KEY_BYTES)
    return FixedKeys(*(material[start : start + _KEY_BYTES] for start in starts))


def check_key_use(kind: str, is_keyed: bool, key: str | None) -> None:
    """Raises `Locked` unless the user gave a key exactly if the frame has one (`is_keyed`).

    `kind` names the secret in the message, as "text" or "mark" does.
    """
    if is_keyed and key is None:
        raise Locked(f"nothing found: the photo's {kind} needs a key")
    if key is not None and not is_keyed:
        # Anyone could have written this secret, and a user who gives a key is promised otherwise.
        raise Locked(f"nothing found with this key: the {kind} has none, so give none")


def wrong_key(kind: str) -> Locked:
    """Returns the error for a secret of this kind whose tag fails under the user's key."""
    return Locked(f"nothing found: the key is wrong for the photo's {kind}")


def key_advice(key: str | None) -> str:
    """Returns the start of the message for a format in which a wrong key looks like no secret."""
    if key is None:
        return "nothing found without a key: if the sender used one, enter it."
    return "nothing found with this key: check it, or try none."
