"""What a run shows while it trains."""

import sys
import time
from contextlib import ExitStack

from tqdm import tqdm

from stego.lab.training.loggers.base import Logger, StepReport
from stego.lab.training.loggers.files import loss_line
from stego.lab.training.validation import SetResult, Validation
from stego.system.terminal import counted, remark, say

_LABELS_SHOWN = 20
_BAR = "{percentage:3.0f}%|{bar}| {elapsed} spent, {remaining} left{postfix}"
_SECONDS_BETWEEN_LINES = 30


class Console(ExitStack, Logger):
    """A progress bar on a terminal. A log file would keep every redraw, so it gets rare lines."""

    def __init__(self, done: float, every: int) -> None:
        super().__init__()
        self._every = every
        self._skipped = self._images = 0
        # The bar counts the share done, not steps, so that it is right under a time limit too.
        bar = tqdm(
            total=1.0,
            initial=done,
            bar_format=_BAR,
            miniters=0,
            smoothing=0,
            dynamic_ncols=True,
            disable=not sys.stderr.isatty(),
        )
        self._bar = self.enter_context(bar)
        self._done_before = done
        self._began = self._last_line = time.monotonic()

    def record(self, report: StepReport) -> None:
        self._advance(report)
        self._skipped += report.result.skipped
        if report.at.is_due(self._every):
            say(loss_line(report), as_it_is=True)
            for name, value in report.result.metrics.items():
                if not name.startswith("loss_"):
                    say(f"{name.replace('_', ' ').capitalize()}: {value:.4f}")
            if self._skipped:
                scale = report.result.loss_scale
                scaled = f"; the loss scale is {scale:,.0f}" if scale != 1 else ""
                remark(f"Skipped {counted(self._skipped, 'non-finite step')}{scaled}")
                self._skipped = 0
        if report.validation is not None:
            self._show_validation(report.validation, f"epoch {report.at.epoch}", report.is_best)

    def record_baseline(self, validation: Validation, step: int) -> None:
        self._show_validation(validation, f"step {step:,}" if step else "starting weights", True)

    def _advance(self, report: StepReport) -> None:
        done, now = report.at.done, time.monotonic()
        self._images += report.timing.images
        speed = self._images / max(now - self._began, report.timing.seconds)
        postfix = f"step {report.at.step:,}, {speed:,.0f} images/s"
        if not self._bar.disable:
            self._bar.set_postfix_str(postfix, refresh=False)
            self._bar.n = done
            self._bar.update(0)
        elif now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            spent = now - self._began
            left = spent * (1 - done) / (done - self._done_before)
            times = f"{tqdm.format_interval(spent)} spent, {tqdm.format_interval(left)} left"
            remark(f"{done:.0%} done, {times}, {postfix}")

    def _show_validation(self, validation: Validation, when: str, is_best: bool) -> None:
        after = f"after {validation.attack}{' (best)' if is_best else ''}"
        say(f"Validation, {when}: {_metrics(validation.overall)} {after}")
        for name, result in validation.sets.items():
            say(f"  {name}: {_metrics(result)}")
        labels = sorted(validation.overall.labels.items(), key=lambda item: item[1]["psnr"])
        for label, metrics in labels[:_LABELS_SHOWN]:
            say(f"  {metrics['psnr']:6.2f} dB  {label}")
        if len(labels) > _LABELS_SHOWN:
            say(f"  and {len(labels) - _LABELS_SHOWN} better labels, in metrics.jsonl")


def _metrics(result: SetResult) -> str:
    return f"container {result.container or 'refused'}, secret {result.secret}"
