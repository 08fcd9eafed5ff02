"""A typed key as bytes, and what every format says of a key that does not fit."""

import hashlib
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from stego.errors import Locked

_SCRYPT_COST = 2**17
# A pattern must be known before anything can be read, so no salt can come with the photo.
_FIXED_SALT, _KEY_BYTES = b"stego mark 2", 32


class FixedKeys(NamedTuple):
    for_patterns: bytes
    for_cipher: bytes
    for_nonces: bytes


def key_bytes(key: str) -> bytes:
    # One key typed on two systems can come with its accents composed or apart.
    return unicodedata.normalize("NFC", key).encode(errors="surrogatepass")


# Marks share one salt, and a container is read back many times with its own.
@lru_cache(maxsize=16)
def stretched_key(key: str, salt: bytes, length: int) -> bytes:
    """Derives a cipher's key, slowly and in 128 MB, so that guessing is costly."""
    return Scrypt(salt, length, _SCRYPT_COST, 8, 1).derive(key_bytes(key))


def fixed_keys(key: str | None) -> FixedKeys:
    """Without a key, they are ones that anyone knows."""
    length = len(FixedKeys._fields) * _KEY_BYTES
    keys = (
        stretched_key(key, _FIXED_SALT, length)
        if key
        else hashlib.shake_256(_FIXED_SALT).digest(length)
    )
    return FixedKeys(*(keys[start : start + _KEY_BYTES] for start in range(0, length, _KEY_BYTES)))


def check_key_use(kind: str, is_keyed: bool, key: str | None) -> None:
    if is_keyed and key is None:
        raise Locked(f"nothing found: the photo's {kind} needs a key")
    if key is not None and not is_keyed:
        # Anyone could have written it, and a key promises otherwise.
        raise Locked(f"nothing found with this key: the {kind} has none, so give none")


def wrong_key(kind: str) -> Locked:
    return Locked(f"nothing found: the key is wrong for the photo's {kind}")


def key_advice(key: str | None) -> str:
    """Opens the message for a secret that would show nothing under a wrong key."""
    if key is None:
        return "nothing found without a key: if the sender used one, enter it."
    return "nothing found with this key: check it, or try none."
