"""Reading text however it was saved."""

import codecs
import logging
import re
import sys
from pathlib import Path
from typing import NamedTuple

from bs4.dammit import UnicodeDammit

from stego.errors import InputError

_LEGACY = "windows-1252"
# The library reads none of these as an empty text.
_EMPTY = (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

# It logs what is reported here as an error.
logging.getLogger("bs4").addHandler(logging.NullHandler())


class NotText(InputError):
    """A file that no encoding of text fits."""


class Text(NamedTuple):
    characters: str
    encoding: str

    @property
    def is_doubtful(self) -> bool:
        """Windows-1252 fits nearly any bytes, and UTF-8 fits UTF-16 without a BOM."""
        return self.encoding == _LEGACY or "\0" in self.characters


def read_text(path: Path, max_bytes: int) -> str:
    """Returns the text of a UTF-8, UTF-16 or Windows-1252 file, with `\\n` line ends and no BOM."""
    return _as_lines(path, read_exact_text(path, max_bytes).characters)


def read_text_start(path: Path, count: int) -> str:
    """Reads about the first `count` bytes of a file as `read_text` does."""
    # Two ASCII bytes at an even place end a character in all three encodings.
    whole = re.match(rb"(?s)(?:..)*[\0-\x7f]{2}|", _read(path, count))
    return _as_lines(path, _decoded(path, whole[0] if whole else b"").characters)


def read_exact_text(path: Path | None, max_bytes: int, encoding: str | None = None) -> Text:
    """Reads as `read_text` does, with every character kept. No path means standard input."""
    name, content = path or "standard input", read_bytes(path, max_bytes)
    if encoding is None:
        return _decoded(name, content)
    try:
        return Text(content.decode(encoding).removeprefix("\ufeff"), encoding)
    except LookupError:
        raise InputError(f"there is no encoding {encoding!r}; try cp1251 or shift_jis") from None
    except UnicodeError:
        raise NotText(f"{name} is not {encoding}; name another encoding") from None


def read_bytes(path: Path | None, max_bytes: int) -> bytes:
    return within_limit(path or "standard input", _read(path, max_bytes + 1), max_bytes)


def within_limit(name: Path | str, content: bytes, max_bytes: int) -> bytes:
    if len(content) > max_bytes:
        raise InputError(f"{name} is larger than the limit of {max_bytes:,} bytes")
    return content


def _read(path: Path | None, count: int) -> bytes:
    if path is None:
        return sys.stdin.buffer.read(count) if sys.stdin else b""
    try:
        with path.open("rb") as file:
            return file.read(count)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _decoded(name: Path | str, content: bytes) -> Text:
    if content in _EMPTY:
        return Text("", "utf-8")
    result = UnicodeDammit(content, user_encodings=["utf-8", _LEGACY])
    text = Text(result.unicode_markup or "", result.original_encoding or "")
    # Anything else is a guess of the library's, or a binary file.
    is_legacy = text.encoding == _LEGACY and b"\0" not in content
    if result.contains_replacement_characters or not (is_legacy or text.encoding[:4] == "utf-"):
        raise NotText(f"{name} is not a text file in UTF-8, UTF-16 or Windows-1252")
    return text


def _as_lines(path: Path, text: str) -> str:
    if "\0" in text:
        raise NotText(f"{path} is not a text file")
    return text.replace("\r\n", "\n").replace("\r", "\n")
