"""One training step. It updates both nets in every process, or nothing at all."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from stego.attacks.base import Attack
from stego.lab.memory import keep_freed_pages
from stego.lab.nets.base import Nets
from stego.lab.training.distributed import ALONE, Ranks
from stego.lab.training.objective import GridRows, Objective
from stego.lab.training.optim.ema import EMA
from stego.lab.training.optim.optimizers import Optimizers
from stego.lab.training.precision import LossScale, Precision
from stego.lab.training.settings import TrainSettings


@dataclass(frozen=True)
class StepResult:
    metrics: dict[str, float]
    """The losses, and the share of bits right, averaged over batches and processes."""
    grad_norm: float
    loss_scale: float
    rates: tuple[float, float]
    skipped: bool
    rows: GridRows


class Step:
    def __init__(
        self,
        nets: Nets,
        attacks: Sequence[Attack],
        settings: TrainSettings,
        precision: Precision,
        ranks: Ranks = ALONE,
        may_skip_parameters: bool = False,
    ) -> None:
        keep_freed_pages()
        self.nets = nets
        self.objective = Objective(nets, attacks, settings, precision)
        self.statistics = RunningStatistics(nets)
        self.loss_scale = LossScale.for_precision(precision.name, settings.loss_scale)
        self.optimizers = Optimizers(
            nets, settings.optimizer, precision.matrix_dtype, self.objective.adversary
        )
        self._parallel = ranks.parallel(self.objective, may_skip_parameters)
        self.average = EMA(nets, settings.average)
        self.settings = settings
        self.ranks = ranks
        self.precision = precision
        # The adversary's gradient is far larger, so each has a norm of its own to be clipped by.
        self._clipped_together = [list(each.parameters()) for each in self.objective.children()]

    def __call__(self, covers: Tensor, secrets: Tensor, factors: tuple[float, float]) -> StepResult:
        settings, scale = self.settings, self.loss_scale.value
        rates = (settings.lr * factors[0], (settings.rnet_lr or settings.lr) * factors[1])
        statistics_before = self.statistics.copy()
        metrics, rows = self._backward(covers, secrets, scale)
        norms = [_unscale(weights, scale) for weights in self._clipped_together]

        # The step's one wait for the device.
        own = torch.stack([*metrics.values(), *norms, *self.statistics.pool(self.ranks)]).tolist()
        values = [sum(each) / len(each) for each in self.ranks.gather(own)]
        named = dict(zip(metrics, values, strict=False))
        grad_norms = values[len(named) :][: len(norms)]
        skipped = not all(map(math.isfinite, values))
        if skipped:
            self.statistics.restore(statistics_before)
        else:
            if settings.clip_norm is not None:
                for weights, norm in zip(self._clipped_together, norms, strict=True):
                    nn.utils.clip_grads_with_norm_(weights, settings.clip_norm, norm)
            self.optimizers.step(rates)
            self.average.update()
        # A smaller scale cannot mend a loss that was not finite to begin with.
        if math.isfinite(named["loss_sum"]):
            self.loss_scale.update(overflowed=not math.isfinite(sum(grad_norms)))
        return StepResult(named, grad_norms[0], scale, rates, skipped, rows)

    def _backward(
        self, covers: Tensor, secrets: Tensor, scale: float
    ) -> tuple[dict[str, Tensor], GridRows]:
        """Leaves scaled gradients on the parameters. Gives the mean metrics and the last batch."""
        count = self.settings.accumulate
        self.objective.zero_grad()
        each = []
        for number, batch in enumerate(zip(covers.chunk(count), secrets.chunk(count), strict=True)):
            # Processes exchange their gradients once, after the last batch.
            is_last = number == count - 1
            with nullcontext() if is_last else getattr(self._parallel, "no_sync", nullcontext)():
                loss, metrics, rows = self._parallel(*batch)
                (loss * (scale / count)).backward()
            each.append(torch.stack(list(metrics.values())))
        return dict(zip(metrics, torch.stack(each).mean(dim=0), strict=True)), rows


def _unscale(weights: Sequence[Tensor], scale: float) -> Tensor:
    """Gives the true gradient's norm."""
    gradients = [weight.grad for weight in weights if weight.grad is not None]
    if scale != 1:
        torch._foreach_div_(gradients, scale)
    return nn.utils.get_total_norm(gradients)


class RunningStatistics:
    """Batch norm's statistics, which a forward pass changes before the step is judged."""

    def __init__(self, nets: nn.Module) -> None:
        self._buffers = [
            buffer
            for module in nets.modules()
            if getattr(module, "track_running_stats", False)
            for buffer in module.buffers(recurse=False)
        ]

    def copy(self) -> list[Tensor]:
        return [buffer.clone() for buffer in self._buffers]

    def restore(self, copies: list[Tensor]) -> None:
        for buffer, before in zip(self._buffers, copies, strict=True):
            buffer.copy_(before)

    def pool(self, ranks: Ranks) -> list[Tensor]:
        """Makes them equal in all processes. Gives their largest size, if there are any."""
        moments = [buffer for buffer in self._buffers if buffer.is_floating_point()]
        if not moments:
            return []
        together = torch.cat(moments)
        if ranks.count > 1:
            ranks.average(together)
            for buffer, mean in zip(moments, together.split(list(map(len, moments))), strict=True):
                buffer.copy_(mean)
        return [together.abs().max()]
