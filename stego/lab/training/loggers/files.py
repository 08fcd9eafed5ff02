"""train.log and metrics.jsonl."""

import json
import math
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import Any

import torch

from stego.errors import StegoError
from stego.lab.memory import peak_memory
from stego.lab.training.loggers.base import Logger, StepReport
from stego.lab.training.progress import Progress
from stego.lab.training.run_folder import RunFolder
from stego.lab.training.validation import SetResult, Validation

FORMAT_VERSION = 1


def loss_line(report: StepReport) -> str:
    """Returns the classic line. People parse it, so its shape is fixed."""
    at, losses, timing = report.at, report.result.metrics, report.timing
    return (
        f"[{at.epoch}/{at.epochs}][{at.batch}/{at.batches}]\t"
        f"Loss_H: {losses['loss_h']:.4f} Loss_R: {losses['loss_r']:.4f} "
        f"Loss_sum: {losses['loss_sum']:.4f} \t"
        f"datatime: {timing.data_seconds:.4f} \tbatchtime: {timing.seconds:.4f}"
    )


class LogFiles(ExitStack, Logger):
    def __init__(
        self,
        folder: RunFolder,
        progress: Progress,
        device: torch.device,
        listener: Callable[[str], None],
    ) -> None:
        """`listener` gets each new line of metrics.jsonl."""
        super().__init__()
        self._listener = listener
        kept_bytes = progress.log_sizes.get(folder.metrics.name, 0)
        self._earlier_changes = _changes_after(kept_bytes, folder.metrics)
        self._progress = progress
        self._device = device
        self._losses = self._open(folder.loss_log)
        self._metrics = self._open(folder.metrics)

    def _open(self, path: Path) -> FileIO:
        # Unbuffered, so that a full disk fails once, and not again on closing.
        file = self.enter_context(path.open("ab", buffering=0))
        file.truncate(min(path.stat().st_size, self._progress.log_sizes.get(path.name, 0)))
        return file

    def sizes(self) -> dict[str, int]:
        files = (self._losses, self._metrics)
        return {Path(str(file.name)).name: os.fstat(file.fileno()).st_size for file in files}

    def sync(self) -> None:
        for file in (self._losses, self._metrics):
            with _naming(file):
                os.fsync(file.fileno())

    def record(self, report: StepReport) -> None:
        _append(self._losses, loss_line(report))
        # JSON has no NaN.
        metrics = {name: x if math.isfinite(x) else None for name, x in report.metrics.items()}
        memory = peak_memory(self._device)
        epoch = report.at.epoch
        self._add("train", epoch, **metrics, skipped=report.result.skipped, peak_memory=memory)
        if report.validation:
            self._add_validation(report.validation, epoch, report.is_best)

    def record_baseline(self, validation: Validation, step: int) -> None:
        if not step:  # A later step is in the logs already.
            self._add_validation(validation, 0, is_best=True)

    def record_changes(self, changes: dict[str, Any], epoch: int) -> None:
        """Notes the settings that were changed on resuming, also on a try that saved no step."""
        for each in filter(None, [*self._earlier_changes, changes]):
            self._add("change", epoch, settings=each)

    def _add_validation(self, validation: Validation, epoch: int, is_best: bool) -> None:
        fields = _set_fields(validation.overall)
        if validation.sets:
            fields["sets"] = {name: _set_fields(each) for name, each in validation.sets.items()}
        self._add("val", epoch, attack=validation.attack, best=is_best, **fields)

    def _add(self, kind: str, epoch: int, **fields: Any) -> None:
        line = {
            "version": FORMAT_VERSION,
            "kind": kind,
            "step": self._progress.step,
            "epoch": epoch,
            **fields,
            "seconds": round(self._progress.seconds, 4),
        }
        _append(self._metrics, text := json.dumps(line))
        self._listener(text)


def _changes_after(offset: int, path: Path) -> list[dict[str, Any]]:
    """Returns the changes in the part of metrics.jsonl that resuming cuts off."""
    changes = []
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(offset)
        for line in file:
            with suppress(KeyError, TypeError, ValueError):  # The last line may be cut short.
                changes.append(json.loads(line)["settings"])
    return changes


def _set_fields(result: SetResult) -> dict[str, Any]:
    container = result.container.as_dict() if result.container else {"psnr": None, "ssim": None}
    return {
        "val_loss": result.loss_sum,
        "container": container,
        "secret": result.secret.as_dict(),
        **({"labels": result.labels} if result.labels else {}),
    }


def _append(file: FileIO, line: str) -> None:
    rest = line.encode() + b"\n"
    with _naming(file):
        while rest:
            rest = rest[file.write(rest) :]


@contextmanager
def _naming(file: FileIO) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StegoError(f"cannot write {file.name}: {error.strerror}") from None
