"""Text for a terminal: file names and labels must not be able to act on it."""

import sys
import unicodedata

from tqdm import tqdm

_UNSAFE_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
_DIRECTION_CONTROLS = {*map(chr, range(0x202A, 0x202F)), *map(chr, range(0x2066, 0x206A))}


def printable(text: object) -> str:
    """Returns `text` on one line, with control characters and undecodable bytes spelt out."""
    return "".join(
        ascii(char)[1:-1]
        if unicodedata.category(char) in _UNSAFE_CATEGORIES or char in _DIRECTION_CONTROLS
        else char
        for char in str(text)
    )


def say(line: str) -> None:
    """Prints a result on standard output, above any progress bar."""
    tqdm.write(printable(line))
    sys.stdout.flush()


def say_exactly(text: str) -> None:
    """Prints a user's text: as UTF-8 in a pipe or file, and safely, line by line, on a terminal."""
    if sys.stdout.isatty():
        for line in text.removesuffix("\n").split("\n"):
            say(line)
    else:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()


def remark(line: str) -> None:
    """Prints a remark or an error on standard error, above any progress bar."""
    tqdm.write(printable(line), file=sys.stderr)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
