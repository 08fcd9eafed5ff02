"""What a mark may say: a short text, or a UUID.

A mark's *spelling* says how its bytes become its text again. A UUID has 36 characters, which is too
long for a text, so it is stored as its 16 bytes. Containers depend on the spellings' numbers.
"""

import uuid
from contextlib import suppress

from stego.errors import InputError
from stego.secrets import utf8_of

MAX_BYTES = 32
"""A mark's text may have this many bytes of UTF-8."""
TEXT = 0
"""In this spelling, the bytes are UTF-8."""
UUID = 1
"""In this spelling, the bytes are a UUID, written as 8-4-4-4-12 digits in lower case."""
UPPER_CASE_UUID = 2
"""In this spelling, the bytes are a UUID, written in upper case."""
PADDING = b"\xff"
"""This byte fills a text up to its frame's size. No UTF-8 has it, so no length needs storing."""
UUID_BODY_BYTES = 17
"""In a body, a UUID follows one byte that no UTF-8 has: FE, or FD for upper case."""


def checked_mark(text: str, room: int = MAX_BYTES) -> tuple[int, bytes]:
    """Returns a mark's spelling and its bytes, or raises `InputError` if it cannot be hidden.

    `room` is the size of the model's largest body, in bytes.
    """
    content = utf8_of(text)
    holds_uuid = room >= UUID_BODY_BYTES
    with suppress(ValueError):  # The text is no UUID.
        uuid_bytes = uuid.UUID(text).bytes
        # Python also parses other notations, which would not be revealed as they were typed.
        for spelling in (UUID, UPPER_CASE_UUID):
            if holds_uuid and text_of(spelling, uuid_bytes) == text:
                return spelling, uuid_bytes
    if len(content) > room:
        most = f"{room}, or a UUID" if holds_uuid else room
        raise InputError(
            f"the mark has {len(content):,} bytes of UTF-8, and this model holds {most}; shorten it"
        )
    return TEXT, content


def body_of(text: str) -> bytes:
    """Returns the bytes that tell both a mark and its spelling, not yet padded."""
    spelling, content = checked_mark(text)
    return content if spelling == TEXT else bytes([PADDING[0] - spelling]) + content


def text_in_body(body: bytes) -> str | None:
    """Undoes `body_of` and any padding. Returns None for bytes that spell no mark."""
    try:
        if len(body) == UUID_BODY_BYTES and body[0] >= PADDING[0] - UPPER_CASE_UUID:
            text = text_of(PADDING[0] - body[0], body[1:])
        else:
            text = text_of(TEXT, body)
    except ValueError:
        return None
    return text or None


def text_of(spelling: int, body: bytes) -> str:
    """Returns the mark that `body` spells, without padding, or raises `ValueError`."""
    if spelling == TEXT:
        return body.rstrip(PADDING).decode()
    if spelling not in (UUID, UPPER_CASE_UUID):
        raise ValueError("no such spelling")
    text = str(uuid.UUID(bytes=body))
    return text if spelling == UUID else text.upper()
