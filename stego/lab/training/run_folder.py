"""The files of a run."""

import os
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from stego.errors import InputError, StegoError
from stego.images.finding import list_line, listed_path
from stego.images.writing import encode
from stego.lab.data.holdout import Example
from stego.lab.data.settings import DatasetSettings
from stego.lab.training.held_out import HeldOut, Record, read_record, record_as_json
from stego.lab.training.settings import Settings, load_settings, settings_yaml
from stego.plugins import plugin_flags
from stego.system.bundled import BEST, CHECKPOINTS, CONFIG, LAST
from stego.system.files import (
    check_writable_folder,
    remove_partial_files,
    write_atomically,
    write_json,
)
from stego.system.terminal import quoted


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_resumed = False
        self.resume_command = f"stego train --resume {quoted(str(path))}{plugin_flags()}"
        self.config = path / CONFIG
        self.val_list = path / "val.txt"
        self.held_out = path / "held_out.json"
        self.val_pictures = path / "held_out"
        self.loss_log = path / "train.log"
        self.metrics = path / "metrics.jsonl"
        self.pictures = path / "pictures"
        self.checkpoints = path / CHECKPOINTS
        self.board = path / "tensorboard"
        self.best = path / BEST
        self.last = path / LAST

    @classmethod
    def with_new_name(cls) -> "RunFolder":
        return cls(Path("runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"))

    def holds_run(self) -> bool:
        # A folder with only a config.yaml may be a user's own, which resuming would rewrite.
        return os.path.isfile(self.config) and os.path.isdir(self.checkpoints)

    def check_free(self) -> None:
        """Refuses a folder in which a new run would overwrite anything."""
        check_writable_folder(self.path)
        if self.holds_run():
            raise InputError(
                f"{self.path} already holds a run; choose another out_dir, "
                f"or continue it with --resume {self.path}"
            )
        files = (self.config, self.val_list, self.loss_log, self.metrics, self.best, self.last)
        for path in (*files, self.held_out, self.val_pictures, self.pictures, self.checkpoints):
            if path.exists() and not (path.is_dir() and not any(path.iterdir())):
                raise InputError(f"a run would overwrite {path}; choose another out_dir")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps other runs out. The system lifts the lock when the process ends, in any way."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"another run is using {self.path}; let it end, or choose another out_dir"
            ) from None
        except OSError as error:
            raise StegoError(f"cannot write in {self.path}: {error.strerror}") from None
        with lock:
            if not self.is_resumed:
                self.check_free()  # Another may have come and gone while this one was planned.
            yield

    def record(self) -> Record:
        """Returns what the run has held out so far."""
        if self.is_resumed and self.held_out.exists():
            return read_record(self.held_out)
        if not self.is_resumed or not self.val_list.exists() or load_settings(self.config).data.val:
            return {}
        # A run from before there was a record has only its covers' paths.
        paths = filter(None, self.val_list.read_bytes().splitlines())
        entries = [HeldOut(listed_path(os.fsdecode(path), self.path)) for path in paths]
        return {"data.train": entries} if entries else {}

    def begin(self, settings: Settings, val_covers: Sequence[Example], record: Record) -> None:
        for folder in (self.checkpoints, self.pictures):
            folder.mkdir(exist_ok=True)
        for folder in (self.path, self.checkpoints, self.pictures):
            remove_partial_files(folder)
        write_json(self.held_out, record_as_json(record))
        write_atomically(self.config, settings_yaml(settings).encode())
        paths = [each.name for each in val_covers]
        if isinstance(settings.data.train, DatasetSettings) and not settings.data.val:
            paths = list(map(self._saved, val_covers))
        write_atomically(self.val_list, "".join(f"{list_line(x)}\n" for x in paths).encode())

    def _saved(self, item: Example) -> str:
        """Gives a dataset's held-out item a file for `val.txt` to list, and returns its path."""
        self.val_pictures.mkdir(exist_ok=True)
        path = self.val_pictures / f"{item.name.replace(' ', '_')}.png"
        write_atomically(path, encode(item.image, "PNG", compress_level=1))
        return path.relative_to(self.path).as_posix()
