"""Reading text however it was saved."""

import codecs
import logging
import re
import sys
from contextlib import nullcontext
from pathlib import Path

from stego.errors import InputError
from stego.system.terminal import remark

# No Western word has four accented letters in a row.
_GARBLED = re.compile(r"[\x81-\xff\u0100-\u201b]{4}")

logging.getLogger("bs4").addHandler(logging.NullHandler())  # Callers report what it would log.


def read_text(path: Path, max_bytes: int) -> str:
    """Returns a file's text, with `\\n` line ends and no BOM."""
    return lines_of(read_bytes(path, max_bytes))


def lines_of(content: bytes) -> str:
    return decoded(content)[0].replace("\r\n", "\n").replace("\r", "\n")


def exact_text(content: bytes, name: Path | str, encoding: str | None) -> str:
    """Decodes a text that will be hidden or looked for, in which no letter may be wrong.

    `encoding` is the user's `--encoding`. Without one, Windows-1252 is taken with a remark.
    """
    if encoding is not None:
        try:
            return content.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"cannot read {name}: {error}; name another --encoding") from None
    text, guess = decoded(content)
    is_guess = bool(text) and not str(guess).startswith("utf-")
    if "\0" in text or (is_guess and (guess is None or _GARBLED.search(text))):
        raise InputError(
            f"{name} would come out garbled; name its encoding, as in --encoding cp1251"
        )
    if is_guess:
        remark(f"{name} is not Unicode, and is read as {guess}; if that is wrong, give --encoding")
    return text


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
