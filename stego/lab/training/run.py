"""A whole run: resolve its settings, claim its folder, train, and say how it ended."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from torch import nn

from stego.errors import InputError
from stego.lab.data.samplers import SecretSampler
from stego.lab.memory import describe_peaks, peak_memory
from stego.lab.nets.base import Nets, own_nets
from stego.lab.seeding import keeping_generators
from stego.lab.training.distributed import Ranks
from stego.lab.training.failures import check_mostly_finite, explaining_failures
from stego.lab.training.run_folder import RunFolder
from stego.lab.training.settings import Config, Settings, load_settings, settings_yaml
from stego.lab.training.signals import exit_for
from stego.lab.training.trainer import Trainer
from stego.system.files import check_writable_folder
from stego.system.terminal import counted, printable, remark, say, say_exactly


def fit(
    settings: Config,
    hnet: nn.Module | None = None,
    rnet: nn.Module | None = None,
    sampler: SecretSampler | None = None,
    *,
    resume: str | os.PathLike[str] | None = None,
) -> Path:
    """Runs the loop of `stego train`, and returns the run folder.

    `settings` comes from `load_settings`, or is anything that it takes. `hnet(covers, secrets)`
    and `rnet(images)` map float RGB NCHW in [0, 1] to the same shape; they replace the `model`
    settings, and are trained in place. `sampler.sample(n)` returns `(secrets, labels)`, and
    replaces the `secret` settings. `resume` names a run folder to continue, or to start.
    """
    nets = own_nets(hnet, rnet)
    supplied = {"model": nets, "secret": sampler}
    overrides = {key: {"kind": "custom"} for key, part in supplied.items() if part is not None}
    return run(settings, overrides, resume, nets, sampler)


def run(
    config: Config | None,
    overrides: Mapping[str, Any],
    resume: str | os.PathLike[str] | None,
    nets: Nets | None = None,
    sampler: SecretSampler | None = None,
    *,
    dry_run: bool = False,
) -> Path:
    with explaining_failures(), keeping_generators(), Ranks.joined() as ranks, ExitStack() as stack:
        settings, folder = ranks.from_first(lambda: resolve_run(config, overrides, resume))

        def claim() -> None:
            ranks.from_first(lambda: stack.enter_context(folder.claimed()))

        # A run is locked before its checkpoint is read. A new one is made only once all is sound.
        if folder.is_resumed and not dry_run:
            claim()
        trainer = Trainer(settings, folder, nets, sampler, ranks)
        if dry_run:
            # The summary is in comments, so that the whole output is a settings file.
            summary = "".join(f"# {printable(line)}\n" for line in trainer.summary())
            if ranks.is_first:
                say_exactly(settings_yaml(trainer.settings) + summary)
            return folder.path
        if not folder.is_resumed:
            claim()
        _tell(trainer, *trainer.summary())
        _train(trainer)
    return folder.path


def _train(trainer: Trainer) -> None:
    if trainer.budget.done(trainer.progress) == 1 and not trainer.lost:
        check_mostly_finite(trainer.step, trainer.progress)
        _tell(trainer, "The run has reached its limit; raise it with --set to train further")
        return
    signal = trainer.train()
    if signal:
        if trainer.ranks.is_first:
            command = trainer.folder.resume_command
            remark(f"Saved at step {trainer.progress.step:,}; to go on: {command}")
        exit_for(signal)
    check_mostly_finite(trainer.step, trainer.progress)
    _tell(trainer, *_closing_lines(trainer))


def _closing_lines(trainer: Trainer) -> list[str]:
    progress = trainer.progress
    skips = {"non-finite step": progress.skipped, "unreadable photo": len(trainer.data.skipped)}
    skipped = " and ".join(counted(count, what) for what, count in skips.items() if count)
    return [
        f"Peak memory: {describe_peaks(peak_memory(trainer.device))}",
        f"Trained {counted(progress.step, 'step')} in {progress.seconds:.0f} s"
        f"{skipped and f', skipping {skipped}'}: {trainer.folder.best}",
    ]


def _tell(trainer: Trainer, *lines: str) -> None:
    for line in lines if trainer.ranks.is_first else ():
        say(line)


def resolve_run(
    config: Config | None, overrides: Mapping[str, Any], resume: str | os.PathLike[str] | None
) -> tuple[Settings, RunFolder]:
    """Returns the settings to train with, and a folder that is free or is the one to resume."""
    folder = None if resume is None else RunFolder(Path(resume).expanduser())
    if folder is not None and folder.holds_run():
        check_writable_folder(folder.path)
        settings = _resumed_settings(folder, config, overrides)
        folder.is_resumed = True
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


def _resumed_settings(
    folder: RunFolder, config: Config | None, overrides: Mapping[str, Any]
) -> Settings:
    before = load_settings(folder.config)
    settings = load_settings(before if config is None else config, overrides)
    if settings.model != before.model:
        raise InputError(
            f"{folder.path} was trained with model settings ({before.model}) that cannot change "
            f"on resuming, to ({settings.model}); start a new run"
        )
    if settings.data.batch_size == "auto":
        # A new search could end elsewhere, and the run would not go on as it began.
        return settings.with_batch_size(before.data.batch_size)
    return settings
