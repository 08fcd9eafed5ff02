"""The trainer. Its loop never asks which nets, secrets, attacks, precision or processes it has."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from stego.errors import StegoError
from stego.lab.callbacks import Callback, Callbacks
from stego.lab.data.datasets import Dataset
from stego.lab.data.samplers import SecretSampler
from stego.lab.data.shards import ShardSchedule
from stego.lab.devices import describe_device, fastest_convolutions, use_channels_last
from stego.lab.nets.base import Nets, count_parameters
from stego.lab.runtime.weights import Weights
from stego.lab.tasks.base import task_of
from stego.lab.training.background import Background
from stego.lab.training.checkpoints import Saver, lost_weights, restore
from stego.lab.training.checks import check_nets
from stego.lab.training.data import NextBatch, RunData
from stego.lab.training.distributed import ALONE, Ranks
from stego.lab.training.failures import diverged, explaining_failures
from stego.lab.training.loggers.base import Logger, StepReport, Timing
from stego.lab.training.loggers.console import Console
from stego.lab.training.loggers.files import LogFiles
from stego.lab.training.loggers.pictures import Pictures
from stego.lab.training.loggers.stalls import StallWatch
from stego.lab.training.loggers.tensorboard import TensorBoard, check_installed
from stego.lab.training.memory import MemoryProbe
from stego.lab.training.precision import Precision
from stego.lab.training.progress import Budget, Progress
from stego.lab.training.resuming import unphased_changes
from stego.lab.training.run_folder import RunFolder
from stego.lab.training.settings import Settings, load_settings
from stego.lab.training.signals import StopSignals
from stego.lab.training.start import start_with, starting_weights
from stego.lab.training.step import Step, StepResult
from stego.lab.training.validation import Validation, criterion, validate
from stego.system.terminal import counted, remark


@dataclass(frozen=True)
class OwnParts:
    """What a caller of `stego.fit` brings in place of settings, or beside them."""

    nets: Nets | None = None
    sampler: SecretSampler | None = None
    covers: Dataset | None = None
    callbacks: Sequence[Callback] = ()


NO_OWN_PARTS = OwnParts()


class Trainer:
    """Making one decides, builds and checks everything, and writes nothing."""

    def __init__(
        self,
        settings: Settings,
        folder: RunFolder,
        own: OwnParts = NO_OWN_PARTS,
        ranks: Ranks = ALONE,
        checkpoint: Weights | None = None,
    ) -> None:
        train = settings.train
        self._own_callbacks = own.callbacks
        self.folder = folder
        self.ranks = ranks
        self.device = ranks.own_device(settings.device)
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
        self.precision = Precision(settings.precision, self.device)
        if self.precision.caveat and ranks.is_first:
            remark(self.precision.caveat)
        if train.tensorboard:
            check_installed()

        torch.manual_seed(settings.seed)
        self.nets = (own.nets or settings.model.build()).to(self.device).train()
        use_channels_last(self.nets)
        self.task = task_of(self.nets)
        check_nets(self.nets, self.task, settings, self.device)
        if checkpoint is None and (start := train.start_from):
            start_with(ranks.from_first(lambda: starting_weights(start)), self.nets, settings)

        record = ranks.from_first(folder.record)
        self.data = RunData(
            settings.data, settings.secret, self.task, own.sampler, record, own.covers
        )
        val_sets = self.data.val_pairs()
        batch_size = MemoryProbe(settings, self.nets, self.precision, ranks).batch_size(val_sets)
        self.settings = settings.with_batch_size(batch_size)
        self.shards = ShardSchedule(
            self.settings.data.shapes, train.accumulate, ranks.rank, ranks.count
        )

        self.step = Step(self.nets, self.settings, self.precision, ranks)
        self.progress = Progress() if checkpoint is None else restore(checkpoint, self.step)
        self.has_checkpoint = checkpoint is not None
        self.lost = ranks.from_first(lambda: lost_weights(folder, self.progress))
        """The run's weights files that are damaged or gone."""
        self.step.settings = self.step.timeline.at(self.progress.step)
        one_pass = math.ceil(len(self.data.covers) / self.shards.photos_per_step(0))
        self.progress.steps_per_pass = self.progress.steps_per_pass or ranks.from_first(
            lambda: one_pass
        )
        epoch = train.steps_per_epoch or self.progress.steps_per_pass
        self.budget = Budget(epoch, train.epochs, train.max_steps, train.max_minutes)

    def train(self) -> int:
        """Trains until a limit or a signal. Returns the signal's number, or 0."""
        with StopSignals(self.ranks.launcher) as stop:
            stop.callback(self.step.freezer.freeze, ())
            # Workers start first, since forking a process that has the writer's thread is not safe.
            with (
                self.batches() as next_batch,
                self._logging() as (loggers, callbacks),
                fastest_convolutions(),
            ):
                self._set_baseline(loggers)
                checked = partial(self._checked_batch, next_batch, loggers, callbacks)
                signal = self._loop(checked, loggers, stop)
            # A signal during the last validation or save counts too, or a sweep would go on.
            # Gathering also keeps every process here until the first has saved the run, since
            # torchrun ends them all as soon as one fails.
            [late_signals] = self.ranks.gather([stop.received])
            return signal or int(max(late_signals))

    def _set_baseline(self, loggers: Sequence[Logger]) -> None:
        """Makes the present weights the best, if they are a trained start, or the best are lost."""
        progress, settings = self.progress, self.settings.train
        is_start = settings.start_from and not progress.step and progress.best_loss is None
        if is_start or self.folder.best in self.lost:
            result = self._validation()
            progress.best_loss = result.overall.loss_sum
            for logger in loggers:
                logger.record_baseline(result, progress.step)
        for path in self.lost if self.ranks.is_first else ():
            remark(f"{path} was damaged or gone; it now has the weights of step {progress.step:,}")

    def _loop(self, next_batch: NextBatch, loggers: Sequence[Logger], stop: StopSignals) -> int:
        settings, progress, budget = self.settings.train, self.progress, self.budget
        run_began = time.perf_counter() - progress.seconds
        skips = signal = 0
        while (done := budget.done(progress)) < 1 and not signal:
            began = time.perf_counter()
            self.step.settings = self.step.timeline.at(progress.step)
            self._seed(progress.step)
            covers, secrets = next_batch()
            fetched = time.perf_counter()
            self.step.prepare(covers, secrets)
            ready = time.perf_counter()
            run_began += ready - fetched  # Compiling must not use up a limit in time.
            result = self.step(covers, secrets, settings.schedule.factors(progress, done))
            ended = time.perf_counter()

            # Agreed, so that all processes have the same rate and end on the same step.
            seconds, signals = self.ranks.gather([ended - run_began, stop.received])
            signal = int(max(signals))
            at = budget.advance(progress, max(seconds), result.skipped)
            validation, is_best = self._validate() if at.is_due(at.batches) else (None, False)
            timing = Timing(len(covers) * self.ranks.count, fetched - began, ended - ready)
            report = StepReport(
                at, result, timing, validation, is_best, is_interrupted=bool(signal)
            )
            for logger in loggers:
                logger.record(report)

            skips = skips + 1 if result.skipped else 0
            if skips == settings.max_skips:
                self._seed(progress.step - 1)
                raise diverged(self.step, covers, secrets)
        return signal

    def _checked_batch(
        self, next_batch: NextBatch, loggers: Sequence[Logger], callbacks: Callbacks
    ) -> tuple[Tensor, Tensor]:
        """Gives the next batch. If that or a callback has failed, it saves the run and raises."""

        def fetch() -> tuple[Tensor, Tensor]:
            callbacks.check()
            return next_batch()

        try:
            return self.ranks.together(fetch)
        except StegoError:
            for logger in loggers:
                logger.record_stop()
            raise

    def _validate(self) -> tuple[Validation, bool]:
        """Returns the metrics, and whether they are the best so far."""
        progress, settings, validation = self.progress, self.settings.train, self._validation()
        loss = validation.overall.loss_sum
        settings.schedule.observe(progress, loss, validation.overall.secret.error)
        is_best = progress.best_loss is None or loss < progress.best_loss
        if is_best:
            progress.best_loss = loss
        return validation, is_best

    def _validation(self) -> Validation:
        """Validates by the losses of the present phase. Other losses start a new search."""
        settings, nets, sets = (
            self.step.settings.train,
            self.step.average.nets,
            self.data.val_pairs(),
        )
        self.progress.judge_by(criterion(sets, self.task, settings))
        validation = self.ranks.from_first(lambda: validate(nets, sets, settings))
        if not math.isfinite(validation.overall.loss_sum):
            raise StegoError(
                "training stopped: the validation loss is not finite, so the weights have "
                f"exploded. Try a train.lr below {settings.lr:g}"
            )
        return validation

    @contextmanager
    def _logging(self) -> Iterator[tuple[list[Logger], Callbacks]]:
        """Opens the loggers. An error that ends the run leaves here saying what it cost."""
        if not self.ranks.is_first:
            yield [], Callbacks((), ())
            return
        folder, progress, settings = self.folder, self.progress, self.settings.train
        before = load_settings(folder.config) if folder.is_resumed else self.settings
        folder.begin(self.settings, self.data.val_covers, self.data.record)
        saver = None
        try:
            with explaining_failures(), ExitStack() as stack:
                callbacks = Callbacks(settings.callbacks, self._own_callbacks)
                stack.callback(callbacks.close)
                logs = stack.enter_context(
                    LogFiles(folder, progress, self.device, callbacks.notify)
                )
                epoch = progress.step // self.budget.steps_per_epoch
                logs.record_changes(unphased_changes(before, self.settings), epoch)
                background = stack.enter_context(Background())
                loggers: list[Logger] = [logs]
                board = None
                if settings.tensorboard:
                    board = TensorBoard(
                        folder.board, progress.step, settings.log_every, self.device
                    )
                    loggers.append(stack.enter_context(closing(board)))
                pictures = Pictures(folder, self.task, settings.picture_every, background, board)
                saver = Saver(
                    folder,
                    self.settings,
                    self.step,
                    progress,
                    logs,
                    background,
                    self.has_checkpoint and folder.last not in self.lost,
                )
                stack.callback(saver.close)
                console = stack.enter_context(
                    Console(self.budget.done(progress), settings.log_every)
                )
                stalls = StallWatch(self.task.stall, self.budget.steps)
                yield [*loggers, pictures, saver, console, stalls], callbacks
            callbacks.check()
        except (StegoError, OSError) as error:
            saved = progress.step if saver is None else saver.saved_step
            kind = type(error) if isinstance(error, StegoError) else StegoError
            raise kind(
                f"{error}. The run is saved up to step {saved:,}, so this costs "
                f"{counted(progress.step - saved, 'step')}; to go on: {folder.resume_command}"
            ) from error

    def batches(self) -> AbstractContextManager[NextBatch]:
        return self.data.batches(self.shards, self.settings.seed, self.progress.step, self.device)

    @contextmanager
    def stepping(self) -> Iterator[Callable[[], StepResult]]:
        """Gives a function that takes a step on the next batch and logs nothing, for timing."""
        factors = self.settings.train.schedule.factors(self.progress, 0)
        with self.batches() as next_batch, fastest_convolutions():
            yield lambda: self.step(*next_batch(), factors)

    def _seed(self, step: int) -> None:
        """Seeds a step from its number, so that a checkpoint needs no generator state."""
        sequence = np.random.SeedSequence(self.settings.seed, spawn_key=[step])
        value = int(sequence.generate_state(self.ranks.rank + 1)[-1])
        if self.device.type == "cpu":
            torch.default_generator.manual_seed(value)  # Far cheaper than seeding every device.
        else:
            torch.manual_seed(value)

    def summary(self) -> list[str]:
        hnet, rnet = count_parameters(self.nets.hnet), count_parameters(self.nets.rnet)
        shared = hnet + rnet - count_parameters(self.nets)
        resuming = f", resuming after step {self.progress.step:,}" if self.progress.step else ""
        _, side, batch_size = self.shards.shape_at(self.progress.step)
        factors = {"accumulated": self.shards.accumulate, "processes": self.ranks.count}
        times = "".join(f" x {count} {what}" for what, count in factors.items() if count > 1)
        phases = ", ".join(dict.fromkeys(str(phase.step) for phase in self.settings.phases))
        return [
            f"Run folder: {self.folder.path}{resuming}",
            f"Device: {describe_device(self.device)}",
            f"Precision: {self.precision.name} ({self.precision.reason})",
            f"Parameters: Hnet {hnet:,}, Rnet {rnet:,}{f', {shared:,} shared' if shared else ''}",
            f"Batch: {batch_size:,} of {side} pixels{times}",
            *self.data.summary(),
            *([f"Phases: at steps {phases}"] if phases else []),
        ]
