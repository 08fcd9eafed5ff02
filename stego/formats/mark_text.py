"""What a mark may say: a short text, or a UUID, which takes 16 bytes."""

import uuid
from contextlib import suppress

from stego.errors import InputError
from stego.secrets import utf8_of

MAX_BYTES = 32
TEXT, UUID, UPPER_CASE_UUID = range(3)
PADDING = b"\xff"
"""No UTF-8 has this byte."""


def checked_mark(text: str) -> tuple[int, bytes]:
    """Returns the text's spelling and its bytes, if it can be hidden."""
    content = utf8_of(text)
    with suppress(ValueError):
        for spelling in (UUID, UPPER_CASE_UUID):
            if text_of(spelling, packed := uuid.UUID(text).bytes) == text:
                return spelling, packed
    if len(content) > MAX_BYTES:
        raise InputError(
            f"the mark has {len(content):,} bytes of UTF-8, and this model holds {MAX_BYTES}, "
            "or a UUID; shorten it"
        )
    return TEXT, content


def text_of(spelling: int, body: bytes) -> str:
    """Raises ValueError if these are no mark's."""
    if spelling == TEXT:
        return body.rstrip(PADDING).decode()
    if spelling not in (UUID, UPPER_CASE_UUID):
        raise ValueError("no such spelling")
    text = str(uuid.UUID(bytes=body))
    return text if spelling == UUID else text.upper()
