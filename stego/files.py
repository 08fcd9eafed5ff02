"""Reading text however it was saved, and writing files whole or not at all."""

import codecs
import json
import os
import secrets
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from stego.errors import InputError, StegoError

_BYTE_ORDER_MARKS = {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_PARTIAL = ".stego-partial"
_WINDOWS_RETRIES = 50


class NotText(InputError):
    """A file that no encoding of text fits."""


def read_text(path: Path, max_bytes: int) -> str:
    """Returns the text of a UTF-8, UTF-16 or Windows-1252 file, with `\\n` line ends and no BOM."""
    return _as_lines(path, read_exact_text(path, max_bytes))


def read_text_start(path: Path, count: int) -> str:
    """Reads a file's first `count` bytes as `read_text` does."""
    return _as_lines(path, _decoded(path, _read(path, count), is_whole=False))


def read_exact_text(path: Path | None, max_bytes: int) -> str:
    """Reads as `read_text` does, with every character kept. No path means standard input."""
    name, content = path or "standard input", _read(path, max_bytes + 1)
    if len(content) > max_bytes:
        raise InputError(f"{name} is larger than the limit of {max_bytes:,} bytes")
    return _decoded(name, content, is_whole=True)


def _read(path: Path | None, count: int) -> bytes:
    if path is None:
        return sys.stdin.buffer.read(count) if sys.stdin else b""
    try:
        with path.open("rb") as file:
            return file.read(count)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _decoded(name: Path | str, content: bytes, is_whole: bool) -> str:
    for encoding in (_BYTE_ORDER_MARKS.get(content[:2], "utf-8-sig"), "cp1252"):
        try:
            text = codecs.getincrementaldecoder(encoding)().decode(content, is_whole)
        except UnicodeDecodeError:
            continue
        # Windows-1252 fits nearly any bytes, so a zero byte is what gives a binary file away.
        if encoding != "cp1252" or "\0" not in text:
            return text
    raise NotText(f"{name} is not a text file")


def _as_lines(path: Path, text: str) -> str:
    if "\0" in text:
        raise NotText(f"{path} is not a text file")
    return text.replace("\r\n", "\n").replace("\r", "\n")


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
        raise InputError(f"{path} already exists; choose another name, or pass --force")


def write_atomically(path: Path, content: bytes) -> None:
    """Writes `path` so that a crash or a full disk leaves what was there before."""
    # Through a link, not over it.
    target = path.resolve()
    partial = target.with_name(f".{secrets.token_hex(6)}{_PARTIAL}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            _replace(partial, target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise StegoError(f"cannot write {path}: {error.strerror}") from None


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


def write_json(path: Path, value: object) -> None:
    write_atomically(path, json.dumps(value, indent=2).encode() + b"\n")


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
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(Path(staging, name), folder / name)
    return list(names)


def _nearest_existing(path: Path) -> Path:
    return next(step for step in (path, *path.absolute().parents) if step.exists())
