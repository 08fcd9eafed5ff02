"""The files of a run."""

import os
import secrets
import time
from collections.abc import Sequence
from pathlib import Path

from stego.errors import InputError
from stego.evaluation.grids import plain_grid
from stego.files import check_writable_folder, write_atomically
from stego.images import encode
from stego.training.progress import Position
from stego.training.settings import Settings, settings_yaml
from stego.training.step import Stages
from stego.weights import BEST, LAST


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.yaml"
        self.val_list = path / "val.txt"
        self.loss_log = path / "train.log"
        self.metrics = path / "metrics.jsonl"
        self.pictures = path / "pictures"
        self.checkpoints = path / "checkpoints"
        self.best = path / BEST
        self.last = path / LAST

    @classmethod
    def with_new_name(cls) -> "RunFolder":
        return cls(Path("runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"))

    def holds_run(self) -> bool:
        # A folder with only a config.yaml may be a user's own, which resuming would rewrite.
        return os.path.isfile(self.config) and os.path.isdir(self.checkpoints)

    def check_free(self) -> None:
        """Refuse a folder in which a new run would overwrite anything."""
        check_writable_folder(self.path)
        if self.holds_run():
            raise InputError(
                f"{self.path} already holds a run; choose another out_dir, "
                f"or continue it with --resume {self.path}"
            )
        files = (self.config, self.val_list, self.loss_log, self.metrics, self.best, self.last)
        for path in (*files, self.pictures, self.checkpoints):
            if path.exists() and not (path.is_dir() and not any(path.iterdir())):
                raise InputError(f"a run would overwrite {path}; choose another out_dir")

    def begin(self, settings: Settings, val_paths: Sequence[str]) -> None:
        self.checkpoints.mkdir(parents=True, exist_ok=True)
        self.pictures.mkdir(exist_ok=True)
        write_atomically(self.config, settings_yaml(settings).encode())
        write_atomically(self.val_list, b"".join(os.fsencode(path) + b"\n" for path in val_paths))

    def save_grid(self, position: Position, stages: Stages) -> None:
        name = f"ResultPics_epoch{position.epoch:03}_batch{position.batch:04}.png"
        write_atomically(self.pictures / name, encode(plain_grid(stages), "PNG"))
