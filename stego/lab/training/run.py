"""A whole run: resolve its settings, claim its folder, train, and say how it ended."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from torch import nn

from stego.errors import InputError, listed
from stego.lab.callbacks import Callback
from stego.lab.data.datasets import Dataset
from stego.lab.data.samplers import SecretSampler
from stego.lab.memory import describe_peaks, peak_memory
from stego.lab.nets.base import own_nets
from stego.lab.seeding import keeping_generators
from stego.lab.training.checkpoints import newest_checkpoint
from stego.lab.training.distributed import Ranks
from stego.lab.training.failures import check_mostly_finite, explaining_failures
from stego.lab.training.resuming import resumed_settings
from stego.lab.training.run_folder import RunFolder
from stego.lab.training.settings import Config, Settings, load_settings, settings_yaml
from stego.lab.training.signals import exit_for
from stego.lab.training.trainer import NO_OWN_PARTS, OwnParts, Trainer
from stego.system.files import check_writable_folder
from stego.system.terminal import counted, printable, remark, say, say_exactly


def fit(
    settings: Config,
    hnet: nn.Module | None = None,
    rnet: nn.Module | None = None,
    sampler: SecretSampler | None = None,
    *,
    resume: str | os.PathLike[str] | None = None,
    covers: Dataset | None = None,
    callbacks: Callback | Iterable[Callback] = (),
) -> Path:
    """Runs the loop of `stego train`, and returns the run folder.

    `settings` comes from `load_settings`, or is anything that it takes. `hnet(covers, secrets)`
    and `rnet(images)` map float RGB NCHW in [0, 1] to the same shape; they replace the `model`
    settings, and are trained in place. `sampler.sample(n)` returns `(secrets, labels)`, and
    replaces the `secret` settings. `resume` names a run folder to continue, or to start.
    `covers` is a dataset of pictures, and replaces `data.train`. Each of `callbacks` is called
    with every record of metrics.jsonl, as a dict, in the first process.
    """
    rule = "callbacks must be given as functions of one record"
    functions = listed(callbacks, (Callable,), rule)  # type: ignore[arg-type]
    own = OwnParts(own_nets(hnet, rnet), sampler, covers, functions)
    supplied = {"model": own.nets, "secret": sampler, "data.train": covers}
    overrides = {key: {"kind": "custom"} for key, part in supplied.items() if part is not None}
    return run(settings, overrides, resume, own)


def run(
    config: Config | None,
    overrides: Mapping[str, Any],
    resume: str | os.PathLike[str] | None,
    own: OwnParts = NO_OWN_PARTS,
    *,
    dry_run: bool = False,
) -> Path:
    with explaining_failures(), keeping_generators(), Ranks.joined() as ranks, ExitStack() as stack:
        # Only the first process reads the folder, so machines need not share a disk.
        folder, settings = ranks.from_first(
            lambda: _folder_and_new_settings(config, overrides, resume)
        )

        def claim() -> None:
            ranks.from_first(lambda: stack.enter_context(folder.claimed()))

        # A run is locked before its checkpoint is read. A new one is made only once all is sound.
        if folder.is_resumed and not dry_run:
            claim()
        checkpoint = ranks.from_first(lambda: newest_checkpoint(folder))
        if settings is None:
            step = checkpoint.description.step if checkpoint else 0
            settings = ranks.from_first(
                lambda: _settings_to_resume(folder, config, overrides, step)
            )
        out_dir = settings.out_dir
        if ranks.is_first and out_dir and out_dir.expanduser().resolve() != folder.path.resolve():
            remark(f"The run stays in {folder.path}; out_dir ({out_dir}) is not used")
        trainer = Trainer(settings, folder, own, ranks, checkpoint)
        del checkpoint  # It is as large as the nets and their optimizers.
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
    if trainer.settings.train.compile and trainer.ranks.is_first:
        remark("Compiling before the first step, which can take some minutes")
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


def _folder_and_new_settings(
    config: Config | None, overrides: Mapping[str, Any], resume: str | os.PathLike[str] | None
) -> tuple[RunFolder, Settings | None]:
    """Returns a free folder and a new run's settings, or the folder to resume and None."""
    folder = None if resume is None else RunFolder(Path(resume).expanduser())
    if folder is not None and folder.holds_run():
        check_writable_folder(folder.path)
        folder.is_resumed = True
        return folder, None
    if config is None:
        where = "" if folder is None else f"{folder.path} holds no run to resume; "
        raise InputError(f"{where}give --config to start a run")
    settings = load_settings(config, overrides)
    if folder is None:
        out_dir = settings.out_dir
        folder = RunFolder(out_dir.expanduser()) if out_dir else RunFolder.with_new_name()
    folder.check_free()
    return folder, settings


def _settings_to_resume(
    folder: RunFolder, config: Config | None, overrides: Mapping[str, Any], step: int
) -> Settings:
    """Returns the settings to go on with in that folder, of whose run `step` steps are done."""
    before = load_settings(folder.config)
    settings = resumed_settings(before, config, overrides, step)
    if settings.model != before.model:
        raise InputError(
            f"{folder.path} was trained with model settings ({before.model}) that cannot "
            f"change on resuming, to ({settings.model}); start a new run"
        )
    return settings
