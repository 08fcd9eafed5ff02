"""What a run shows while it trains."""

import sys
import time
from contextlib import ExitStack

from tqdm import tqdm

from stego.terminal import remark, say
from stego.training.logs import Timing, loss_line
from stego.training.progress import Position
from stego.training.step import StepResult
from stego.training.validation import Validation

_LABELS_SHOWN = 20
_BAR = "{percentage:3.0f}%|{bar}| {elapsed} spent, {remaining} left{postfix}"
_SECONDS_BETWEEN_LINES = 30


class Console(ExitStack):
    """A progress bar on a terminal. A log file would keep every redraw, so it gets rare lines."""

    def __init__(self, done: float) -> None:
        super().__init__()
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

    def advance(self, step: int, done: float) -> None:
        postfix, now = f"step {step:,}", time.monotonic()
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

    def losses(self, at: Position, result: StepResult, timing: Timing) -> None:
        tqdm.write(loss_line(at, result, timing))
        sys.stdout.flush()

    def validation(self, at: Position, validation: Validation, is_best: bool) -> None:
        container, secret = validation.container, validation.secret
        say(
            f"Validation, epoch {at.epoch}: container {container.psnr:.2f} dB, secret "
            f"{secret.psnr:.2f} dB after {validation.attack}{' (best)' if is_best else ''}"
        )
        labels = sorted(validation.labels.items(), key=lambda item: item[1]["psnr"])
        for label, figures in labels[:_LABELS_SHOWN]:
            say(f"  {figures['psnr']:6.2f} dB  {label}")
        if len(labels) > _LABELS_SHOWN:
            say(f"  and {len(labels) - _LABELS_SHOWN} better labels, in metrics.jsonl")
