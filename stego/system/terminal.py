"""Text for a terminal: file names and labels must not be able to act on it."""

import errno
import os
import shlex
import subprocess
import sys
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

_UNSAFE_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
_DIRECTION_CONTROLS = {*map(chr, range(0x202A, 0x202F)), *map(chr, range(0x2066, 0x206A))}

reader_left = threading.Event()
"""Set once nobody reads what is printed."""


def printable(text: object) -> str:
    """Returns `text` on one line, with control characters and undecodable bytes spelt out."""
    return "".join(
        ascii(char)[1:-1]
        if unicodedata.category(char) in _UNSAFE_CATEGORIES or char in _DIRECTION_CONTROLS
        else char
        for char in str(text)
    )


def say(line: str, *, as_it_is: bool = False) -> None:
    """Prints a result on standard output, above any progress bar."""
    with _outliving_reader(sys.stdout):
        _write_line(line if as_it_is else printable(line), sys.stdout)
        sys.stdout.flush()


def say_exactly(text: str, prefix: str = "") -> None:
    """Prints a user's text: as UTF-8 in a pipe or file, and safely, line by line, on a terminal."""
    if is_terminal() or not hasattr(sys.stdout, "buffer"):
        for line in text.removesuffix("\n").split("\n"):
            say(prefix + line)
        return
    with _outliving_reader(sys.stdout):
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
        sys.stdout.buffer.flush()


def remark(line: str) -> None:
    """Prints a remark or an error on standard error, above any progress bar."""
    with _outliving_reader(sys.stderr):
        _write_line(printable(line), sys.stderr)


def _write_line(line: str, stream: TextIO) -> None:
    from tqdm import tqdm  # Not at the top: an ONNX folder's user need not have it.

    tqdm.write(line, file=stream)


def is_terminal() -> bool:
    return sys.stdout.isatty()


def quoted(word: str) -> str:
    """Returns `word` as it is typed in this system's shell."""
    return subprocess.list2cmdline([word]) if sys.platform == "win32" else shlex.quote(word)


@contextmanager
def _outliving_reader(stream: TextIO) -> Iterator[None]:
    """After `| head` or a closed terminal, the work that is under way can still be saved."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EIO, errno.EINVAL):  # The last is Windows's.
            raise
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        reader_left.set()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
