"""Checkpoints, which are weights files with the trainer's state, and when they are saved."""

import math
import re
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

from stego.errors import InputError, StegoError
from stego.lab.runtime.weights import (
    Description,
    Weights,
    net_tensors,
    read_weights,
    snapshot,
    write_weights,
)
from stego.lab.training.background import Background
from stego.lab.training.failures import broken_weight
from stego.lab.training.loggers.base import Logger, StepReport
from stego.lab.training.loggers.files import LogFiles
from stego.lab.training.precision import LossScale
from stego.lab.training.progress import Progress
from stego.lab.training.run_folder import RunFolder
from stego.lab.training.settings import Settings
from stego.lab.training.step import Step
from stego.lab.training.validation import Validation
from stego.system.terminal import counted, remark

_NAME = re.compile(r"step_(\d+)\.safetensors")
_OPTIMIZER = "optimizer."
_LIVE = "live."
_ADVERSARY = "adversary."


def take_checkpoint(
    folder: RunFolder, settings: Settings, step: Step, progress: Progress
) -> Weights:
    """Returns a copy of the run's state, which another thread can write while training goes on."""
    # The plain names go to the weights that inference should use.
    tensors = dict(step.average.nets.state_dict())
    if step.average.nets is not step.nets:
        tensors |= step.nets.state_dict(prefix=_LIVE)
    if step.objective.adversary is not None:
        tensors |= step.objective.adversary.state_dict(prefix=_ADVERSARY)
    tensors |= {_OPTIMIZER + name: tensor for name, tensor in step.optimizers.tensors().items()}
    training = {
        "progress": progress.model_dump(),
        "optimizer": step.optimizers.kind,
        "loss_scale": step.loss_scale.model_dump(),
        "average_updates": step.average.updates,
    }
    description = _described(settings, progress, training=training)
    path = folder.checkpoints / f"step_{progress.step:08}.safetensors"
    return Weights(path, description, snapshot(tensors))


def write_checkpoint(checkpoint: Weights, kept: int) -> None:
    write_weights(checkpoint.path, checkpoint.description, checkpoint.tensors)
    # Later ones can only be damaged files that resuming passed over.
    stored = _newest_first(checkpoint.path.parent)
    for path in [path for step, path in stored if step <= checkpoint.description.step][kept:]:
        path.unlink()


def newest_checkpoint(folder: RunFolder) -> Weights | None:
    """Returns the newest checkpoint that is whole, or None if the run has not written any."""
    stored = _newest_first(folder.checkpoints) if folder.is_resumed else []
    problems: list[str] = []
    for step, path in stored:
        try:
            checkpoint = read_weights(path)
        except InputError as error:
            problems.append(str(error))
            continue
        if problems:
            cost = counted(stored[0][0] - step, "step")
            remark(f"Going back to the checkpoint of step {step:,}, at a cost of {cost}:")
            for problem in problems:
                remark(f"  {problem}")
        return checkpoint
    # Starting again from step 0 would write over these.
    if folder.best.exists() or folder.last.exists():
        raise InputError(
            f"no checkpoint is whole ({problems[0] if problems else 'there are none'}); "
            f"start a new run with --set train.start_from={folder.path}"
        )
    return None


def lost_weights(folder: RunFolder, progress: Progress) -> list[Path]:
    """Returns the weights files that the run has written, and that no longer open."""
    written = {folder.best: progress.best_loss is not None, folder.last: progress.step > 0}
    return [path for path, is_written in written.items() if is_written and not _described_in(path)]


def _described_in(path: Path) -> Description | None:
    try:
        return read_weights(path).description
    except InputError:
        return None


def restore(checkpoint: Weights, step: Step) -> Progress:
    """Loads a run's state. Rates, betas and the precision stay as the settings have them."""
    training = checkpoint.description.training
    if training is None:
        raise InputError(f"{checkpoint.path} holds weights only, so training cannot resume from it")
    checkpoint.load_into(step.average.nets)
    checkpoint.load_into(step.nets, _LIVE if checkpoint.under(_LIVE) else "")
    if step.objective.adversary is not None and (stored := checkpoint.under(_ADVERSARY)):
        try:
            step.objective.adversary.load_state_dict(stored)
        except RuntimeError:
            raise InputError(
                f"{checkpoint.path} has another adversary than train.adversary gives; name the "
                "old one again, or start a new run with train.start_from"
            ) from None
    step.average.updates = training["average_updates"]
    if training["optimizer"] == step.optimizers.kind:
        step.optimizers.load(checkpoint.under(_OPTIMIZER))
    else:
        remark(f"The optimizer was {training['optimizer']}; {step.optimizers.kind} starts afresh")
    loss_scale = LossScale.model_validate(training["loss_scale"])
    if loss_scale.dynamic and step.loss_scale.dynamic:
        step.loss_scale = loss_scale
    return Progress.model_validate(training["progress"])


def _described(settings: Settings, progress: Progress, **more: Any) -> Description:
    secret = settings.secret.kind if settings.secret.has_own_pictures else None
    return Description(model=settings.model, step=progress.step, secret=secret, **more)


def _newest_first(folder: Path) -> list[tuple[int, Path]]:
    matches = ((_NAME.fullmatch(path.name), path) for path in folder.iterdir())
    return sorted(((int(match[1]), path) for match, path in matches if match), reverse=True)


class Saver(Logger):
    """Holds a checkpoint back until a later step has been finite.

    An update can leave weights that are finite but give only NaN. Saved at once, they would push
    the checkpoints that can still be trained out of the folder.
    """

    def __init__(
        self,
        folder: RunFolder,
        settings: Settings,
        step: Step,
        progress: Progress,
        logs: LogFiles,
        background: Background,
        has_checkpoint: bool,
    ) -> None:
        self._folder, self._settings, self._step, self._progress = folder, settings, step, progress
        self._logs, self._background = logs, background
        self._unproven: Weights | None = None
        self._writing: Future[None] | None = None
        self._is_skipping = False
        # The best weights may be newer than the checkpoint, and never be beaten again.
        best = _described_in(folder.best)
        self._stored_losses = best.val_loss if best and best.val_loss else {}
        self.saved_step = self._progress.step
        if not has_checkpoint:
            self._write(self._take())  # So that the first real one has one before it.

    def record(self, report: StepReport) -> None:
        self._background.check()
        self._is_skipping = report.result.skipped
        if self._unproven is not None and not self._is_skipping:
            self._write(self._unproven)
        if report.is_best and report.validation:
            self._save_best(report.validation.overall.loss_sum)
        if report.is_interrupted or report.at.is_due(self._settings.train.checkpoint_every):
            self._unproven = self._take()
            if report.is_interrupted or report.at.done == 1:
                self._write(self._unproven)

    def record_baseline(self, validation: Validation, step: int) -> None:
        self._save_best(validation.overall.loss_sum)
        self._write(self._take())  # It holds the loss to beat.

    def record_stop(self) -> None:
        if self._progress.step > self.saved_step and not self._is_skipping:
            self._write(self._take())

    def close(self) -> None:
        """Writes the waiting checkpoint: a failure such as lack of memory is not its fault."""
        if self._unproven is not None and not self._is_skipping:
            self._write(self._unproven)

    def _save_best(self, loss: float) -> None:
        if loss > self._stored_losses.get(self._progress.criterion, math.inf):
            return
        self._check_weights()
        self._stored_losses = val_loss = {self._progress.criterion: loss}
        description = _described(self._settings, self._progress, val_loss=val_loss)
        tensors = snapshot(self._step.average.nets.state_dict())
        self._background.submit(partial(write_weights, self._folder.best, description, tensors))

    def _take(self) -> Weights:
        self._check_weights()
        self._unproven = None
        if self._writing is not None:
            self._writing.result()  # One copy in memory at a time.
        self._progress.log_sizes = self._logs.sizes()
        return take_checkpoint(self._folder, self._settings, self._step, self._progress)

    def _write(self, checkpoint: Weights) -> None:
        def write() -> None:
            # The checkpoint goes last: whatever it counts on is then on the disk.
            self._logs.sync()
            description = checkpoint.description.model_copy(update={"training": None})
            if description.step:
                write_weights(self._folder.last, description, net_tensors(checkpoint.tensors))
            write_checkpoint(checkpoint, self._settings.train.keep_checkpoints)
            self.saved_step = description.step

        self._unproven, self._writing = None, self._background.submit(write)

    def _check_weights(self) -> None:
        if name := broken_weight(self._step):
            raise StegoError(f"training stopped: the weight {name} is not finite; lower train.lr")
