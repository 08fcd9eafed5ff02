"""A typed key as bytes."""

import unicodedata


def key_bytes(key: str) -> bytes:
    # One key typed on two systems can come with its accents composed or apart.
    return unicodedata.normalize("NFC", key).encode(errors="surrogatepass")
