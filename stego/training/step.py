"""One training step. It updates both nets in every process, or nothing at all."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from stego.attacks.base import Attack
from stego.models.nets import Nets
from stego.training.averaging import Average
from stego.training.loss_scale import LossScale
from stego.training.objective import Objective, Stages
from stego.training.optimizers import Optimizers
from stego.training.precision import Precision
from stego.training.ranks import ALONE, Ranks
from stego.training.running_statistics import RunningStatistics
from stego.training.settings import TrainSettings


@dataclass(frozen=True)
class StepResult:
    measures: dict[str, float]
    """The losses, and the share of bits right, averaged over batches and processes."""
    grad_norm: float
    loss_scale: float
    rates: tuple[float, float]
    skipped: bool
    stages: Stages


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
        self.nets = nets
        self.objective = Objective(nets, attacks, settings, precision)
        self.statistics = RunningStatistics(nets)
        self.loss_scale = LossScale.for_precision(precision.name, settings.loss_scale)
        self.optimizers = Optimizers(
            nets, settings.optimizer, precision.matrix_dtype, self.objective.adversary
        )
        self._parallel = ranks.parallel(self.objective, may_skip_parameters)
        self.average = Average(nets, settings.average)
        self._settings = settings
        self._ranks = ranks
        # The adversary's gradient is far larger, so each has a norm of its own to be clipped by.
        self._clipped_together = [list(each.parameters()) for each in self.objective.children()]

    def __call__(self, covers: Tensor, secrets: Tensor, factors: tuple[float, float]) -> StepResult:
        settings, scale = self._settings, self.loss_scale.value
        rates = (settings.lr * factors[0], (settings.rnet_lr or settings.lr) * factors[1])
        statistics_before = self.statistics.copy()
        measures, stages = self._backward(covers, secrets, scale)
        norms = [_unscale(weights, scale) for weights in self._clipped_together]

        # The step's one wait for the device.
        own = torch.stack([*measures.values(), *norms, *self.statistics.pool(self._ranks)]).tolist()
        values = [sum(each) / len(each) for each in self._ranks.gather(own)]
        named = dict(zip(measures, values, strict=False))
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
        return StepResult(named, grad_norms[0], scale, rates, skipped, stages)

    def _backward(
        self, covers: Tensor, secrets: Tensor, scale: float
    ) -> tuple[dict[str, Tensor], Stages]:
        """Leaves scaled gradients on the parameters. Gives the mean measures and the last batch."""
        count = self._settings.accumulate
        self.objective.zero_grad()
        each = []
        for number, batch in enumerate(zip(covers.chunk(count), secrets.chunk(count), strict=True)):
            # Processes exchange their gradients once, after the last batch.
            is_last = number == count - 1
            with nullcontext() if is_last else getattr(self._parallel, "no_sync", nullcontext)():
                loss, measures, stages = self._parallel(*batch)
                (loss * (scale / count)).backward()
            each.append(torch.stack(list(measures.values())))
        return dict(zip(measures, torch.stack(each).mean(dim=0), strict=True)), stages


def _unscale(weights: Sequence[Tensor], scale: float) -> Tensor:
    """Gives the true gradient's norm."""
    gradients = [weight.grad for weight in weights if weight.grad is not None]
    if scale != 1:
        torch._foreach_div_(gradients, scale)
    return nn.utils.get_total_norm(gradients)
