"""train.log and metrics.jsonl."""

import json
import math
import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from stego.evaluation.scoring import figures
from stego.training.progress import Position, Progress
from stego.training.run_folder import RunFolder
from stego.training.step import StepResult
from stego.training.validation import Validation

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Timing:
    data: float
    batch: float
    """The whole step, waiting for data included."""


def loss_line(at: Position, result: StepResult, timing: Timing) -> str:
    """The classic line. People parse it, so its shape is fixed."""
    return (
        f"[{at.epoch}/{at.epochs}][{at.batch}/{at.batches}]\t"
        f"Loss_H: {result.loss_h:.4f} Loss_R: {result.loss_r:.4f} "
        f"Loss_sum: {result.loss_sum:.4f} \t"
        f"datatime: {timing.data:.4f} \tbatchtime: {timing.batch:.4f}"
    )


class Logs(ExitStack):
    def __init__(self, folder: RunFolder, progress: Progress) -> None:
        super().__init__()
        self._progress = progress
        self._losses = self._open(folder.loss_log)
        self._metrics = self._open(folder.metrics)

    def _open(self, path: Path) -> BinaryIO:
        file = self.enter_context(path.open("ab"))
        file.truncate(min(path.stat().st_size, self._progress.log_sizes.get(path.name, 0)))
        return file

    def sizes(self) -> dict[str, int]:
        files = (self._losses, self._metrics)
        return {Path(file.name).name: os.fstat(file.fileno()).st_size for file in files}

    def step(self, at: Position, result: StepResult, timing: Timing) -> None:
        _append(self._losses, loss_line(at, result, timing))
        losses = {"loss_h": result.loss_h, "loss_r": result.loss_r, "loss_sum": result.loss_sum}
        fields = {
            # JSON has no NaN.
            **{name: loss if math.isfinite(loss) else None for name, loss in losses.items()},
            "lr": result.rates[0],
            "rnet_lr": result.rates[1],
            "skipped": result.skipped,
        }
        self._record("train", at, fields)

    def validation(self, at: Position, validation: Validation, is_best: bool) -> None:
        fields = {
            "attack": validation.attack,
            "val_loss": validation.loss_sum,
            "container": figures([validation.container]),
            "secret": figures([validation.secret]),
            "best": is_best,
            **({"labels": validation.labels} if validation.labels else {}),
        }
        self._record("val", at, fields)

    def _record(self, kind: str, at: Position, fields: dict[str, Any]) -> None:
        line = {
            "version": FORMAT_VERSION,
            "kind": kind,
            "step": self._progress.step,
            "epoch": at.epoch,
            **fields,
            "seconds": round(self._progress.seconds, 4),
        }
        _append(self._metrics, json.dumps(line))


def _append(file: BinaryIO, line: str) -> None:
    file.write(line.encode() + b"\n")
    file.flush()
