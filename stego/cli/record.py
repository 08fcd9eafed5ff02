"""The record of the containers that `hide` has written, from which no entry is ever removed.

Rewriting the JSON file for each container would take quadratic time. So each entry is appended to
a journal before its container is written, and the journal is merged into the file when the run
ends, or else by the next run. The journal is also the lock that makes runs take turns.
docs/formats.md describes both files.
"""

import errno
import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from stego.errors import InputError, StegoError
from stego.system.files import (
    check_writable_file,
    digest_of,
    remove_partial_files,
    write_json,
)
from stego.system.locks import locked

FORMAT_VERSION = 1
FOLDER_RECORD = "stego-record.json"
"""The name of the record that `--marks` keeps in its output folder."""
JOURNAL_SUFFIX = ".stego-journal"

Entry = dict[str, Any]

_KIND = "written"
_START_BYTES = 4096
_REQUIRED_FIELDS = ("cover", "file", "sha256")
_TEXT_FIELDS = (*_REQUIRED_FIELDS, "path", "folder")
# These are spelt as on the command line, so they may differ for one and the same container.
_AS_TYPED = ("cover", "file")


class Record:
    """One record file. Everything but `path` is for use inside `opened`."""

    def __init__(self, path: Path, *, force: bool = False) -> None:
        """Refuses a file that is no record unless `force` is set, and a damaged record always."""
        self.path = path
        self._force = force
        self._real_path = Path(os.path.realpath(path))
        self._journal_path = self._real_path.with_name(self._real_path.name + JOURNAL_SUFFIX)
        self._journal: io.FileIO
        self._other_fields: dict[str, Any] = {}
        self._files: dict[str, Entry] = {}
        """The last container at each path."""
        self._replaced: dict[str, Entry] = {}
        """The other entries, by their JSON text, so that each is there once."""
        self._added: list[Entry] = []
        self._unconfirmed: list[Entry] = []
        self._read()

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Waits for any other run, and saves the record at the end, however the work ends."""
        waiting = f"Waiting for another run that writes to {self.path}"
        with locked(self._journal_path, self._journal_mode(), waiting) as self._journal:
            stored = self._read()
            self._load(stored or {})
            self._recover()
            try:
                yield
            finally:
                self._save(stored)

    @property
    def files(self) -> list[Entry]:
        """The entry of the last container at each path, from before this run."""
        return list(self._files.values())

    @property
    def replaced(self) -> list[Entry]:
        return list(self._replaced.values())

    def path_of(self, file: Path | str) -> str:
        """Returns a file's `path` field, which does not depend on the working directory."""
        real = os.path.realpath(file)
        with suppress(ValueError):  # It is on another Windows drive.
            real = os.path.relpath(real, self._real_path.parent)
        return Path(real).as_posix()

    def add(self, entry: Entry) -> None:
        """Lists a container that is on the disk already."""
        self._added.append(self._located(entry))

    @contextmanager
    def adding(self, entry: Entry) -> Iterator[None]:
        """Lists the container that the block writes. Its entry reaches the disk first."""
        entry = self._located(entry)
        self._append_to_journal(entry)
        self._unconfirmed.append(entry)
        yield
        self._added.append(entry)
        self._unconfirmed.pop()

    def _located(self, entry: Entry) -> Entry:
        return {**entry, "path": self.path_of(entry["file"])}

    def _read(self) -> dict[str, Any] | None:
        check_writable_file(self.path, replace=True)
        stored = read_record(self.path)
        # An empty file, such as `mktemp` makes, has nothing to lose.
        if stored is None and self.path.exists() and self.path.stat().st_size:
            if self.path.name == FOLDER_RECORD:
                raise _damaged(self.path)
            check_writable_file(self.path, replace=self._force)
        return stored

    def _load(self, stored: dict[str, Any]) -> None:
        own = ("version", "kind", "files", "replaced")
        self._other_fields = {name: value for name, value in stored.items() if name not in own}
        for entry in stored.get("replaced", []):
            self._retire(entry)
        for entry in stored.get("files", []):
            # Release 0.3.0 wrote no `path`.
            path = entry.get("path") or self.path_of(entry["file"])
            if path in self._files:
                self._retire(self._files[path])
            self._files[path] = entry

    def _recover(self) -> None:
        """Takes in the journal of a run that was killed, or that had no room to save."""
        self._journal.seek(0)
        entries = list(_journal_entries(self._journal.readall()))
        for entry in entries:
            if self._is_on_disk(entry):
                self._make_current(entry)
            elif not self._is_current(entry):
                # Either it was never written, or it has been sent and removed since.
                self._retire(entry)
        self._clean_up_after(entries)

    def _clean_up_after(self, entries: list[Entry]) -> None:
        """Removes the temporary files that were left when writing these containers stopped."""
        # Beside the containers of a `--json` file, other commands may be writing.
        if entries and self.path.name == FOLDER_RECORD:
            for folder in {self._real_path.parent, *(self._file_of(x).parent for x in entries)}:
                remove_partial_files(folder)

    def _save(self, stored: dict[str, Any] | None) -> None:
        # Ctrl-C may have come just after a container got its name.
        for entry in [*self._added, *filter(self._is_on_disk, self._unconfirmed)]:
            self._make_current(entry)
        self._clean_up_after(self._unconfirmed)
        # With `kind` before `files`, release 0.3.0 does not take the file for one to write over.
        record = {"version": FORMAT_VERSION, "kind": _KIND, **self._other_fields}
        record |= {"files": self.files, "replaced": self.replaced}
        if (self._files or self._replaced) and record != stored:
            try:
                write_json(self.path, record)
            except StegoError as error:
                raise StegoError(
                    f"{error}. No entry is lost: keep {self._journal_path.name}, which is beside "
                    "it, and run the command again"
                ) from None
        self._journal.truncate(0)

    def save_if_absent(self) -> None:
        """Writes a record without entries, for a script that expects a file after every run."""
        if not self._added and self._read() is None:
            write_json(self.path, {"version": FORMAT_VERSION, "kind": _KIND, "files": []})

    def _make_current(self, entry: Entry) -> None:
        if self._is_current(entry):
            return
        if entry["path"] in self._files:
            self._retire(self._files.pop(entry["path"]))
        self._files[entry["path"]] = entry

    def _retire(self, entry: Entry) -> None:
        self._replaced[json.dumps(entry, sort_keys=True)] = entry

    def _is_current(self, entry: Entry) -> bool:
        current = self._files.get(entry["path"], {})
        return all(current.get(name) == entry[name] for name in entry if name not in _AS_TYPED)

    def _file_of(self, entry: Entry) -> Path:
        return self._real_path.parent / str(entry["path"])

    def _is_on_disk(self, entry: Entry) -> bool:
        return bool(digest_of(self._file_of(entry)) == entry["sha256"])

    def _journal_mode(self) -> int:
        """Others may read the journal only if they may read the record."""
        return self.path.stat().st_mode & 0o666 | 0o600 if self.path.exists() else 0o666

    def _append_to_journal(self, entry: Entry) -> None:
        # The line break comes first, so that a line which was cut short spoils no other.
        line = b"\n" + json.dumps(entry).encode()
        try:
            if self._journal.write(line) != len(line):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            os.fsync(self._journal.fileno())
        except OSError as error:
            raise StegoError(f"cannot write {self._journal_path}: {error.strerror}") from None


def read_record(path: Path) -> dict[str, Any] | None:
    """Returns a record's JSON, or None if there is no file or it is of another kind."""
    if not path.is_file():
        return None
    try:
        with path.open("rb") as file:
            start = file.read(_START_BYTES)
            # Without its zeros, the UTF-16 that PowerShell saves can be searched as ASCII.
            if not _starts_as_record(start.replace(b"\0", b"")):
                return None
            stored = json.loads(start + file.read())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError):
        raise _damaged(path) from None
    if not isinstance(stored, dict) or not isinstance(stored.get("version"), int):
        raise _damaged(path)
    if stored["version"] > FORMAT_VERSION:
        raise InputError(f"{path} is the record of a newer stego; upgrade, or choose another name")
    for entries in (stored.get("files"), stored.get("replaced", [])):
        if not isinstance(entries, list) or not all(map(_is_entry, entries)):
            raise _damaged(path)
    return stored


def check_no_record(path: Path) -> None:
    """Refuses an output that would replace a record, even with --force."""
    stored = read_record(path)
    if stored and (stored["files"] or stored.get("replaced")):
        raise InputError(
            f"{path} already exists, and is a record of what was hidden; choose another name"
        )


def _starts_as_record(start: bytes) -> bool:
    text = b"".join(start.split())
    if f'"kind":"{_KIND}"'.encode() in text:
        return True
    # Release 0.3.0 wrote no `kind`.
    return text == b'{"version":1,"files":[]}' or (b'"files":[{' in text and b'"cover":' in text)


def _is_entry(entry: object) -> bool:
    return (
        isinstance(entry, dict)
        and all(name in entry for name in _REQUIRED_FIELDS)
        and all(isinstance(entry.get(name, ""), str) for name in _TEXT_FIELDS)
        and isinstance(entry.get("settings", {}), dict)
    )


def _journal_entries(content: bytes) -> Iterator[Entry]:
    for line in content.splitlines():
        # A line that was cut short is of a container that was never written.
        with suppress(ValueError):
            entry = json.loads(line)
            if _is_entry(entry) and "path" in entry:
                yield entry


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is a damaged record, and is not replaced since it may tell who got what; "
        "mend it, or move it away"
    )
