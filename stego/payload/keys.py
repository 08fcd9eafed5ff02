"""A typed key as bytes."""

import unicodedata
from functools import lru_cache

from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

_SCRYPT_COST = 2**17


def key_bytes(key: str) -> bytes:
    # One key typed on two systems can come with its accents composed or apart.
    return unicodedata.normalize("NFC", key).encode(errors="surrogatepass")


# Marks share one salt, and a container is read back many times with its own.
@lru_cache(maxsize=16)
def stretched_key(key: str, salt: bytes, length: int) -> bytes:
    """Derives a cipher's key, slowly and in 128 MB, so that guessing is costly."""
    return Scrypt(salt, length, _SCRYPT_COST, 8, 1).derive(key_bytes(key))
