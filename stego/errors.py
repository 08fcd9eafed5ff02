"""The errors that stego raises on purpose, and helpers that word them.

Each error has the exit status with which a command reports it. A `Remark` is a warning that does
not fail the job.
"""

import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

from stego.remedies import Advice

_OUT_OF_MEMORY = re.compile("out of memory|can't allocate memory|not enough memory|bad_alloc")
"""The phrases by which a plain `RuntimeError` tells that an allocation has failed."""


class StegoError(Exception):
    """A job failed. The message is complete, and is shown without a traceback."""

    exit_status = 3
    advice: Advice | None = None
    """The message as a cause and its remedies, so that a front end can word them for itself."""

    @classmethod
    def advising(cls, advice: Advice) -> Self:
        """Makes an error whose message is this advice, and keeps the advice with it."""
        error = cls(str(advice))
        error.advice = advice
        return error


class InputError(StegoError, ValueError):
    """A setting, argument or file is wrong. The message names it, and says what to do."""

    exit_status = 2


class PluginNeeded(InputError):
    """A file names a part, such as a net or a loss, whose plug-in is not loaded."""


class NothingFound(StegoError):
    """The photo holds no secret that the model can read."""

    exit_status = 1


class Locked(NothingFound):
    """The photo holds a secret that does not open with the key given, or without one."""


class Copied(NothingFound):
    """The photo holds a keyed mark that was made for another photo."""


class Remark(NamedTuple):
    """A warning: something that the user should know about a job that succeeded."""

    subject: str
    """What the remark is about, which is usually a file's name."""
    note: str | Advice

    @property
    def advice(self) -> Advice:
        """The note as advice. A plain note is a cause without remedies."""
        return Advice(self.note) if isinstance(self.note, str) else self.note

    def __str__(self) -> str:
        return f"{self.subject}: {self.note}"


def listed(given: object, types: tuple[type, ...], rule: str) -> list[Any]:
    """Converts an argument that may be one value or several into a list.

    Each value must be of one of `types`. If not, `rule` begins the message of an `InputError`.
    """
    # One value may itself be iterable, as a `str` is.
    if isinstance(given, Iterable) and not isinstance(given, types):
        values = list(given)
    else:
        values = [given]
    for value in values:
        if not isinstance(value, types):
            raise InputError(f"{rule}, not as a {type(value).__name__}")
    return values


@contextmanager
def naming(culprit: object) -> Iterator[None]:
    """Puts `culprit` before the message of any `StegoError` that the block raises.

    The culprit is what the failing code cannot name by itself, such as a file or a setting's key.
    """
    try:
        yield
    except StegoError as error:
        named = type(error)(f"{culprit}: {error}")
        named.advice = error.advice
        raise named from None


def describe_failure(error: Exception) -> str:
    """Describes an exception from a caller's own code in one line.

    The line ends with the first place in the traceback that is not in stego or in `contextlib`.
    """
    package_folder = Path(__file__).parent
    place = ""
    for frame in traceback.extract_tb(error.__traceback__):
        file = Path(frame.filename)
        if not file.is_relative_to(package_folder) and file.name != "contextlib.py":
            place = f" ({frame.filename}, line {frame.lineno})"
            break
    message = " ".join(str(error).split()).rstrip(".")
    return f"{type(error).__name__}: {message}{place}"


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an exception means that Python or torch could not allocate memory."""
    if isinstance(error, MemoryError):
        return True
    if not isinstance(error, RuntimeError):
        return False
    # Of torch's allocators, only CUDA's has an error class of its own.
    return type(error).__name__ == "OutOfMemoryError" or bool(_OUT_OF_MEMORY.search(str(error)))


@contextmanager
def out_of_memory_as_error(photo: object) -> Iterator[None]:
    """Turns a failed allocation in the block into a `StegoError` that names the photo."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise StegoError(f"{photo}: not enough memory; use a smaller photo") from None
