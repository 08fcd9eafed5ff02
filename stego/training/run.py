"""A whole run: claim the folder, plan, train, and say how it ended."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from stego.data.secrets import SecretSampler
from stego.memory import describe_peaks, peak_memory
from stego.models.nets import Nets
from stego.terminal import counted, remark, say
from stego.training.failures import explaining_failures
from stego.training.loop import loop
from stego.training.plan import Plan
from stego.training.ranks import Ranks
from stego.training.recording import recording
from stego.training.resolving import resolve_run
from stego.training.settings import Config, settings_yaml
from stego.training.signals import StopSignals, exit_for
from stego.training.tuning import fastest_convolutions


def run(
    config: Config | None,
    overrides: Mapping[str, Any],
    resume: str | os.PathLike[str] | None,
    nets: Nets | None = None,
    sampler: SecretSampler | None = None,
    *,
    dry_run: bool = False,
) -> Path:
    with explaining_failures(), Ranks.joined() as ranks, ExitStack() as stack:
        settings, folder = ranks.from_first(lambda: resolve_run(config, overrides, resume))

        def claim() -> None:
            ranks.from_first(lambda: stack.enter_context(folder.claimed()))

        # A run is locked before its checkpoint is read. A new folder is made only for a sound plan.
        if folder.is_resumed and not dry_run:
            claim()
        plan = Plan(settings, folder, nets, sampler, ranks)
        if dry_run:
            # The summary is in comments, so that the whole output is a settings file.
            summary = [f"# {line}" for line in plan.summary()]
            _tell(plan, *settings_yaml(plan.settings).splitlines(), *summary)
            return folder.path
        if not folder.is_resumed:
            claim()
        _tell(plan, *plan.summary())
        _train(plan)
    return folder.path


def _train(plan: Plan) -> None:
    if plan.budget.done(plan.progress) == 1:
        _tell(plan, "The run has reached its limit; raise it with --set to train further")
        return
    # Workers start first, since forking a process that has the writer's thread is not safe.
    with (
        StopSignals() as stop,
        plan.batches() as next_batch,
        recording(plan) as recorders,
        fastest_convolutions(),
    ):
        signal = loop(plan, next_batch, recorders, stop)
    # torchrun ends all processes as soon as one fails, so none may leave before the save is done.
    plan.ranks.from_first(lambda: None)
    if signal:
        if plan.ranks.is_first:
            remark(f"Saved at step {plan.progress.step:,}; to go on: {plan.folder.resume_command}")
        exit_for(signal)
    _tell(plan, *_closing_lines(plan))


def _closing_lines(plan: Plan) -> list[str]:
    progress = plan.progress
    skips = {"non-finite step": progress.skipped, "unreadable photo": len(plan.data.skipped)}
    skipped = " and ".join(counted(count, what) for what, count in skips.items() if count)
    return [
        f"Peak memory: {describe_peaks(peak_memory(plan.device))}",
        f"Trained {counted(progress.step, 'step')} in {progress.seconds:.0f} s"
        f"{skipped and f', skipping {skipped}'}: {plan.folder.best}",
    ]


def _tell(plan: Plan, *lines: str) -> None:
    for line in lines if plan.ranks.is_first else ():
        say(line)
