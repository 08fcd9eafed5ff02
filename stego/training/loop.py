"""The training loop. It never asks which nets, secrets, attacks, precision or processes it has."""

import time
from collections.abc import Sequence

from stego.data.run_data import NextBatch
from stego.training.divergence import diverged
from stego.training.plan import Plan
from stego.training.signals import StopSignals
from stego.training.step_report import Recorder, Report, Timing
from stego.training.validation import Validation, validate


def loop(
    plan: Plan, next_batch: NextBatch, recorders: Sequence[Recorder], stop: StopSignals
) -> int:
    """Train until a limit or a signal. Returns the signal's number, or 0."""
    settings, progress, budget = plan.settings.train, plan.progress, plan.budget
    run_began = time.perf_counter() - progress.seconds
    skips = signal = 0
    while (done := budget.done(progress)) < 1 and not signal:
        began = time.perf_counter()
        plan.seed(progress.step)
        covers, secrets = next_batch()
        ready = time.perf_counter()
        result = plan.step(covers, secrets, settings.schedule.factors(progress, done))
        ended = time.perf_counter()

        # Agreed, so that all processes have the same rate and end on the same step.
        seconds, signals = plan.ranks.gather([ended - run_began, stop.received])
        signal = int(max(signals))
        at = budget.advance(progress, max(seconds), result.skipped)
        validation, is_best = _validate(plan) if at.is_due(at.batches) else (None, False)
        timing = Timing(len(covers) * plan.ranks.count, ready - began, ended - ready)
        report = Report(at, result, timing, validation, is_best, is_interrupted=bool(signal))
        for recorder in recorders:
            recorder.record(report)

        skips = skips + 1 if result.skipped else 0
        if skips == settings.max_skips:
            raise diverged(plan, covers, secrets)
    return signal


def _validate(plan: Plan) -> tuple[Validation, bool]:
    """The figures, and whether they are the best so far."""
    progress, settings, nets = plan.progress, plan.settings.train, plan.step.average.nets
    validation = plan.ranks.from_first(lambda: validate(nets, plan.data.val_pairs(), settings))
    loss = validation.overall.loss_sum
    settings.schedule.observe(progress, loss, validation.overall.secret.error)
    is_best = progress.best_loss is None or loss < progress.best_loss
    if is_best:
        progress.best_loss = loss
    return validation, is_best
