"""Everything that is decided, built and checked before a run writes its first byte."""

import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch

from stego.data.run_data import RunData
from stego.data.secrets import SecretSampler
from stego.devices import describe_device, pick_device
from stego.errors import InputError
from stego.files import check_writable_folder
from stego.models.nets import Nets, count_parameters, evaluating
from stego.terminal import remark
from stego.training.checkpoints import newest_checkpoint, restore
from stego.training.precision import Precision
from stego.training.progress import Budget, Progress
from stego.training.run_folder import RunFolder
from stego.training.settings import Config, Settings, load_settings
from stego.training.step import Step


def resolve_run(
    config: Config | None, overrides: Mapping[str, Any], resume: str | os.PathLike[str] | None
) -> tuple[Settings, RunFolder]:
    """The settings to train with, and a folder that is free or is the one to resume."""
    folder = None if resume is None else RunFolder(Path(resume).expanduser())
    if folder is not None and folder.holds_run():
        check_writable_folder(folder.path)
        settings = load_settings(folder.config if config is None else config, overrides)
        before = load_settings(folder.config).model
        if settings.model != before:
            raise InputError(
                f"{folder.path} was trained with model settings ({before}) that cannot change "
                f"on resuming, to ({settings.model}); start a new run"
            )
    elif config is None:
        where = "" if folder is None else f"{folder.path} holds no run to resume; "
        raise InputError(f"{where}give --config to start a run")
    else:
        settings = load_settings(config, overrides)
        if folder is None and settings.out_dir is not None:
            folder = RunFolder(settings.out_dir.expanduser())
        folder = folder or RunFolder.with_new_name()
        folder.check_free()
    if (
        resume is not None
        and settings.out_dir
        and settings.out_dir.resolve() != folder.path.resolve()
    ):
        remark(f"The run stays in {folder.path}; out_dir ({settings.out_dir}) is not used")
    return settings, folder


class Plan:
    def __init__(
        self,
        settings: Settings,
        folder: RunFolder,
        nets: Nets | None = None,
        sampler: SecretSampler | None = None,
    ) -> None:
        self.settings = settings
        self.folder = folder
        self.device = pick_device(settings.device)
        precision = Precision(settings.precision, self.device)
        torch.manual_seed(settings.seed)
        self.nets = (settings.model.build() if nets is None else nets).to(self.device).train()
        _check_nets(self.nets, settings.data.image_size, self.device)
        self.data = RunData(settings.data, settings.secret, sampler)
        self.step = Step(self.nets, settings.attacks, settings.train, precision)
        checkpoint = newest_checkpoint(folder.checkpoints) if folder.holds_run() else None
        self.progress = Progress() if checkpoint is None else restore(checkpoint, self.step)
        train = settings.train
        one_pass = math.ceil(len(self.data.covers) / settings.data.batch_size)
        self.budget = Budget(
            train.steps_per_epoch or one_pass, train.epochs, train.max_steps, train.max_minutes
        )

    def batches(self) -> Callable[[], tuple[torch.Tensor, torch.Tensor]]:
        """Starts reading. Each call of the result gives a step's covers and secrets."""
        cover_stream, sampler = self.data.streams(self.settings.seed, self.progress.step)

        def next_batch() -> tuple[torch.Tensor, torch.Tensor]:
            covers, _ = cover_stream.next()
            secrets, _ = sampler.sample(len(covers))
            return covers.to(self.device), secrets.to(self.device)

        return next_batch

    def summary(self) -> list[str]:
        precision = self.step.precision
        hnet, rnet = count_parameters(self.nets.hnet), count_parameters(self.nets.rnet)
        resuming = f", resuming after step {self.progress.step:,}" if self.progress.step else ""
        return [
            f"Run folder: {self.folder.path}{resuming}",
            f"Device: {describe_device(self.device)}",
            f"Precision: {precision.name} ({precision.reason})",
            f"Parameters: Hnet {hnet:,}, Rnet {rnet:,}",
            *self.data.summary(),
        ]


def _check_nets(nets: Nets, size: int, device: torch.device) -> None:
    if size % nets.size_multiple:
        raise InputError(
            f"data.image_size should be a multiple of {nets.size_multiple} for these nets, "
            f"not {size}"
        )
    images = torch.full((1, 3, size, size), 0.5, device=device)
    with evaluating(nets):
        outputs = {"hnet": nets.hnet(images, images), "rnet": nets.rnet(images)}
    for name, output in outputs.items():
        shape = tuple(output.shape) if isinstance(output, torch.Tensor) else type(output).__name__
        if shape != tuple(images.shape):
            raise InputError(f"{name} should return a tensor {tuple(images.shape)}, not {shape}")
    if not any(parameter.requires_grad for parameter in nets.parameters()):
        raise InputError("neither hnet nor rnet has a parameter to train")
