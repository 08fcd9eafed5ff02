"""Everything that is decided, built and checked before a run writes its first byte."""

import math
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
import torch

from stego.data.dealing import Dealing
from stego.data.run_data import NextBatch, RunData
from stego.data.secrets import SecretSampler
from stego.devices import describe_device
from stego.errors import naming
from stego.models.nets import Nets, count_parameters
from stego.training.board import check_installed
from stego.training.checkpoints import newest_checkpoint, restore
from stego.training.net_checks import check_nets
from stego.training.precision import Precision
from stego.training.probe import Probe
from stego.training.progress import Budget, Progress
from stego.training.ranks import ALONE, Ranks
from stego.training.run_folder import RunFolder
from stego.training.settings import Settings
from stego.training.step import Step
from stego.training.tuning import use_channels_last
from stego.training.validation import criterion
from stego.weights import Weights, find_weights, read_weights


class Plan:
    def __init__(
        self,
        settings: Settings,
        folder: RunFolder,
        nets: Nets | None = None,
        sampler: SecretSampler | None = None,
        ranks: Ranks = ALONE,
    ) -> None:
        train = settings.train
        self.folder = folder
        self.ranks = ranks
        self.device = ranks.own_device(settings.device)
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
        self.precision = Precision(settings.precision, self.device)
        if train.tensorboard:
            check_installed()

        torch.manual_seed(settings.seed)
        self.nets = (settings.model.build() if nets is None else nets).to(self.device).train()
        use_channels_last(self.nets)
        check_nets(self.nets, settings, self.device)
        # Only the first process reads the folder, so machines need not share a disk.
        checkpoint = ranks.from_first(lambda: newest_checkpoint(folder))
        if checkpoint is None and (start := train.start_from):
            ranks.from_first(lambda: _starting_weights(start)).load_into(self.nets)

        self.data = RunData(settings.data, settings.secret, sampler, self.nets.bits)
        val_sets = self.data.val_pairs()
        batch_size = Probe(settings, self.nets, self.precision, ranks).batch_size(val_sets)
        self.settings = settings.with_batch_size(batch_size)
        self.dealing = Dealing(self.settings.data.shapes, train.accumulate, ranks.rank, ranks.count)

        self.step = Step(
            self.nets, settings.attacks, train, self.precision, ranks, nets is not None
        )
        self.progress = Progress() if checkpoint is None else restore(checkpoint, self.step)
        self.has_checkpoint = checkpoint is not None
        self.progress.judge_by(criterion(val_sets, train))
        one_pass = math.ceil(len(self.data.covers) / self.dealing.photos_per_step(0))
        self.progress.steps_per_pass = self.progress.steps_per_pass or ranks.from_first(
            lambda: one_pass
        )
        epoch = train.steps_per_epoch or self.progress.steps_per_pass
        self.budget = Budget(epoch, train.epochs, train.max_steps, train.max_minutes)

    def batches(self) -> AbstractContextManager[NextBatch]:
        return self.data.batches(self.dealing, self.settings.seed, self.progress.step, self.device)

    def seed(self, step: int) -> None:
        """A step's chance comes from its number, so a checkpoint needs no generator state."""
        sequence = np.random.SeedSequence(self.settings.seed, spawn_key=[step])
        value = int(sequence.generate_state(self.ranks.rank + 1)[-1])
        if self.device.type == "cpu":
            torch.default_generator.manual_seed(value)  # Far cheaper than seeding every device.
        else:
            torch.manual_seed(value)

    def summary(self) -> list[str]:
        hnet, rnet = count_parameters(self.nets.hnet), count_parameters(self.nets.rnet)
        resuming = f", resuming after step {self.progress.step:,}" if self.progress.step else ""
        _, side, batch_size = self.dealing.shape_at(self.progress.step)
        factors = {"accumulated": self.dealing.accumulate, "processes": self.ranks.count}
        times = "".join(f" x {count} {what}" for what, count in factors.items() if count > 1)
        return [
            f"Run folder: {self.folder.path}{resuming}",
            f"Device: {describe_device(self.device)}",
            f"Precision: {self.precision.name} ({self.precision.reason})",
            f"Parameters: Hnet {hnet:,}, Rnet {rnet:,}",
            f"Batch: {batch_size:,} of {side} pixels{times}",
            *self.data.summary(),
        ]


def _starting_weights(model: Path) -> Weights:
    with naming("train.start_from"):
        return read_weights(find_weights(model))
