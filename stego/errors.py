"""The errors that stego raises on purpose, each with its exit status, and remarks."""

import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

from stego.remedies import Advice

_OUT_OF_MEMORY = re.compile("out of memory|can't allocate memory|not enough memory|bad_alloc")


class StegoError(Exception):
    """A job failed. The message is complete, and is shown without a traceback."""

    exit_status = 3
    advice: Advice | None = None
    """The message's parts, if its way out is a setting."""

    @classmethod
    def advising(cls, advice: Advice) -> Self:
        error = cls(str(advice))
        error.advice = advice
        return error


class InputError(StegoError, ValueError):
    """A setting, argument or file is wrong. The message names it and the way out."""

    exit_status = 2


class PluginNeeded(InputError):
    """A file names a part whose plug-in is not loaded."""


class NothingFound(StegoError):
    """The photo holds no secret that the model can read."""

    exit_status = 1


class Locked(NothingFound):
    """The photo holds a secret that does not open with the key given, or without one."""


class Copied(NothingFound):
    """The photo holds a keyed mark that was made for another photo."""


class Remark(NamedTuple):
    """What a user should know about a job that went well."""

    subject: str
    note: str | Advice

    @property
    def advice(self) -> Advice:
        return Advice(self.note) if isinstance(self.note, str) else self.note

    def __str__(self) -> str:
        return f"{self.subject}: {self.note}"


def listed(given: object, types: tuple[type, ...], rule: str) -> list[Any]:
    """Returns a caller's one value, or several, as a list. Refuses another type with `rule`."""
    values = (
        list(given) if isinstance(given, Iterable) and not isinstance(given, types) else [given]
    )
    for value in (value for value in values if not isinstance(value, types)):
        raise InputError(f"{rule}, not as a {type(value).__name__}")
    return values


@contextmanager
def naming(culprit: object) -> Iterator[None]:
    """Puts a file or a key before the message of an error that does not know it."""
    try:
        yield
    except StegoError as error:
        named = type(error)(f"{culprit}: {error}")
        named.advice = error.advice
        raise named from None


def describe_failure(error: Exception) -> str:
    """Describes in one line an exception from a caller's code, with its first place there."""
    ours = Path(__file__).parent
    frames = traceback.extract_tb(error.__traceback__)
    theirs = (x for x in frames if not Path(x.filename).is_relative_to(ours))
    frame = next((x for x in theirs if Path(x.filename).name != "contextlib.py"), None)
    place = f" ({frame.filename}, line {frame.lineno})" if frame else ""
    return f"{type(error).__name__}: {' '.join(str(error).split()).rstrip('.')}{place}"


def is_out_of_memory(error: BaseException) -> bool:
    # Of torch's allocators, only CUDA's has an error class of its own.
    is_torchs = type(error).__name__ == "OutOfMemoryError" or _OUT_OF_MEMORY.search(str(error))
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and bool(is_torchs))


@contextmanager
def out_of_memory_as_error(photo: object) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise StegoError(f"{photo}: not enough memory; use a smaller photo") from None
