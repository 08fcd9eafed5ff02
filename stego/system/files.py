"""Naming files, and writing them whole or not at all, and never over an input."""

import hashlib
import itertools
import json
import os
import re
import secrets
import shutil
import stat
import sys
import tempfile
import time
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath

from stego.errors import InputError, StegoError

_PARTIAL = ".stego-partial"
_WINDOWS_RETRIES = 50
_DEVICES = re.compile(r"(?i)(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³]) *(\.|$)")
_MAX_NAME_BYTES = 240
_RESULT_START_BYTES = 4096


def safe_name(name: str) -> str:
    """Makes a stranger's name one plain name. pathvalidate would cut a long one's suffix off."""
    last = "".join(x if x.isprintable() else "_" for x in PureWindowsPath(name).name)
    plain = re.sub(r'[<>:"/\\|?*]', "_", last).rstrip(". ")
    plain = "_" * bool(_DEVICES.match(plain)) + plain
    return plain.encode()[-_MAX_NAME_BYTES:].decode(errors="ignore")


def slug(text: str) -> str:
    """Spells a spec or a title as part of a file's name."""
    return re.sub(r"[^\w.+-]", "-", text).rstrip(".")


def numbered(first: Path) -> Iterator[Path]:
    """Yields `a.png`, `a-2.png`, `a-3.png` and so on."""
    yield first
    yield from (first.with_stem(f"{first.stem}-{number}") for number in itertools.count(2))


def size_of(path: os.PathLike[str]) -> int | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_size if stat.S_ISREG(status.st_mode) else None


def digest_of(path: os.PathLike[str], length: int = -1) -> str | None:
    try:
        with open(path, "rb") as file:
            if length < 0:  # A video may be larger than the memory.
                return hashlib.file_digest(file, "sha256").hexdigest()
            return hashlib.sha256(file.read(length)).hexdigest()
    except OSError:
        return None


def identity(path: str | os.PathLike[str]) -> tuple[int, int] | None:
    """Is the same for every name of one file, and None if there is no such file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def place_of(path: str | os.PathLike[str]) -> str:
    """Is the same for names that may lead to one file.

    Many disks tell neither cases apart, nor the two ways in which Unicode spells an accent.
    """
    return unicodedata.normalize("NFC", os.path.realpath(path).casefold())


def is_inside(path: Path, folder: Path) -> bool:
    """Follows links, which could lead out of it."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def check_apart(output: Path, others: Iterable[str | os.PathLike[str] | None]) -> None:
    """Refuses an output that would replace one of a command's other files, even with --force."""
    own = identity(output)
    for other in filter(None, others):
        if identity(other) == own if own else os.path.realpath(other) == os.path.realpath(output):
            raise InputError(f"{output} is one of this command's own files; choose another output")


def check_writable_folder(folder: Path) -> None:
    """Refuses a folder that cannot be made or written to, before any work is done."""
    try:
        nearest = _nearest_existing(folder)
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}") from None
    if not nearest.is_dir():
        raise InputError(f"cannot write in {folder}: {nearest} is a file, not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"cannot write in {folder}: no permission for {nearest}")


def check_writable_file(path: Path, *, replace: bool) -> None:
    """Refuses a file that cannot be written, or that exists and must not be replaced."""
    check_writable_folder(path.parent)
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file's name")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file; give a file's name")
    if path.exists() and not replace:
        raise _exists(path)


def _exists(path: Path) -> InputError:
    return InputError(f"{path} already exists; choose another name, or pass --force")


def write_atomically(path: Path, content: bytes, *, replace: bool = True) -> None:
    """Writes `path` so that a crash or a full disk leaves what was there before.

    Without `replace`, it refuses a file that another command has made in the meantime.
    """
    with staged(path) as partial:
        with _writing(path):
            partial.write_bytes(content)
        publish(partial, path, replace=replace)


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Gives an empty hidden file on the disk of `path`, for `publish`, and then removes it."""
    target = path.resolve()  # Through a link, not over it.
    with _writing(path):
        partial = _nearest_existing(target.parent) / f".{secrets.token_hex(6)}{_PARTIAL}"
        partial.touch(exist_ok=False)
    try:
        # It is no more open to others than the file that it replaces, but its owner can write it.
        _keep_mode(target, partial)
        with suppress(OSError):
            partial.chmod(partial.stat().st_mode | stat.S_IRUSR | stat.S_IWUSR)
        yield partial
    finally:
        partial.unlink(missing_ok=True)


def publish(partial: Path, path: Path, *, replace: bool) -> None:
    """Gives a staged file its name, once all of it has reached the disk."""
    target = path.resolve()
    with _writing(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        _keep_mode(target, partial)
        (_replace if replace else _create)(partial, target)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if isinstance(error, FileExistsError) and path.is_file():
            raise _exists(path) from None
        raise StegoError(f"cannot write {path}: {error.strerror}") from None


def _keep_mode(old: Path, new: Path) -> None:
    with suppress(OSError):  # There is no old file, or the disk has no modes.
        shutil.copymode(old, new)


def _create(new: Path, target: Path) -> None:
    try:
        os.link(new, target)
    except OSError:  # It exists, or the disk has no links, as a memory card's has none.
        target.touch(exist_ok=False)
        _replace(new, target)


def _replace(new: Path, target: Path) -> None:
    # Windows refuses for as long as a reader or a virus scanner has the target open.
    for _ in range(_WINDOWS_RETRIES if sys.platform == "win32" else 0):
        try:
            new.replace(target)
            return
        except PermissionError:
            time.sleep(0.1)
    new.replace(target)


def remove_partial_files(folder: Path) -> None:
    """Clears what a killed `write_atomically` left, in a folder that nothing else writes in."""
    for path in folder.glob(f".*{_PARTIAL}"):
        path.unlink()


def as_json(value: object) -> bytes:
    return json.dumps(value, indent=2).encode() + b"\n"


def write_json(path: Path, value: object) -> None:
    write_atomically(path, as_json(value))


class ResultFile:
    """An output that replaces an earlier one of its kind, and any other file only by force."""

    def __init__(self, path: Path, start: bytes, force: bool) -> None:
        """`start` is a pattern for how files of that kind begin."""
        self.path, self._start, self._force = path, start, force
        self._check()

    def write(self, content: bytes) -> None:
        write_atomically(self.path, content, replace=self._check())

    def _check(self) -> bool:
        """Returns whether there is a file to replace."""
        check_writable_file(self.path, replace=True)
        if not self.path.exists():
            return self._force
        with self.path.open("rb") as file:
            start = file.read(_RESULT_START_BYTES)
        # An empty file, such as `mktemp` makes, has nothing to lose.
        if self._force or not start or re.match(self._start, start, re.DOTALL):
            return True
        raise _exists(self.path)


def write_folder(folder: Path, files: Iterable[tuple[str, bytes]], *, replace: bool) -> list[str]:
    """Writes all of `files` below `folder`, or none if making one fails. Returns their names."""
    check_writable_folder(folder)
    # Staged on the same disk, so that moving them in cannot run out of room.
    with tempfile.TemporaryDirectory(prefix=".stego-", dir=_nearest_existing(folder)) as staging:
        names: dict[str, None] = {}
        for name, content in files:
            check_writable_file(folder / name, replace=replace)
            write_atomically(Path(staging, name), content)
            names[name] = None
        for name in names:
            check_writable_file(folder / name, replace=replace)  # Making them may have taken long.
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            _keep_mode(folder / name, Path(staging, name))
            if not replace:
                write_atomically(folder / name, b"", replace=False)
            shutil.move(Path(staging, name), folder / name)
    return list(names)


def _nearest_existing(path: Path) -> Path:
    return next(step for step in (path, *path.absolute().parents) if step.exists())
