"""Reading text however it was saved."""

import codecs
import logging
import sys
from contextlib import nullcontext
from pathlib import Path

from stego.errors import InputError

logging.getLogger("bs4").addHandler(logging.NullHandler())  # Callers report what it would log.


def read_text(path: Path, max_bytes: int) -> str:
    """Returns a file's text, with `\\n` line ends and no BOM."""
    return lines_of(read_bytes(path, max_bytes))


def lines_of(content: bytes) -> str:
    return decoded(content)[0].replace("\r\n", "\n").replace("\r", "\n")


def decoded(content: bytes) -> tuple[str, str | None]:
    """Returns the text, and the encoding that it was taken to have: None if none fits."""
    from bs4.dammit import UnicodeDammit  # Slow to import, and most commands read no text.

    if content in (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return "", "utf-8"  # An empty file, which the library misreads.
    result = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    encoding = None if result.contains_replacement_characters else result.original_encoding
    return result.unicode_markup or "", encoding


def read_bytes(path: Path | None, max_bytes: int) -> bytes:
    """No path means standard input."""
    try:
        with path.open("rb") if path else nullcontext(sys.stdin.buffer) as file:
            return within_limit(path or "standard input", file.read(max_bytes + 1), max_bytes)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def within_limit(name: Path | str, content: bytes, max_bytes: int) -> bytes:
    if len(content) > max_bytes:
        raise InputError(f"{name} is larger than the limit of {max_bytes:,} bytes")
    return content
