"""One training step. It updates both nets in every process, or nothing at all."""

import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from stego.lab.memory import keep_freed_pages
from stego.lab.nets.base import Nets
from stego.lab.training.distributed import ALONE, Ranks
from stego.lab.training.freezing import Freezer
from stego.lab.training.objective import GridRows, Objective
from stego.lab.training.optim.ema import EMA
from stego.lab.training.optim.optimizers import Optimizers
from stego.lab.training.phases import Timeline
from stego.lab.training.precision import LossScale, Precision
from stego.lab.training.settings import Settings
from stego.lab.training.warm_up import warm_up


@dataclass(frozen=True)
class StepResult:
    metrics: dict[str, float]
    """The losses, and the share of bits right, averaged over batches and processes."""
    skill: float
    """1 for perfect secrets, and about 0 or less for a blind guess."""
    grad_norm: float
    loss_scale: float
    rates: tuple[float, float]
    skipped: bool
    rows: GridRows


class Step:
    """Holds all that a step changes: the nets, their optimizers and average, and the loss scale."""

    def __init__(
        self, nets: Nets, settings: Settings, precision: Precision, ranks: Ranks = ALONE
    ) -> None:
        keep_freed_pages()
        train = settings.train
        self.nets = nets
        self.timeline = Timeline(settings)
        self.settings = self.timeline.at(0)
        """Those of the step to come. The trainer moves them along the timeline."""
        self.objective = Objective(nets, self.timeline, precision)
        self.statistics = RunningStatistics(self.objective)
        self.loss_scale = LossScale.for_precision(precision.name, train.loss_scale)
        self.optimizers = Optimizers(
            nets, train.optimizer, precision.matrix_dtype, self.objective.adversary
        )
        self.average = EMA(nets, train.average)
        self.freezer = Freezer(nets)
        self.ranks = ranks
        self.precision = precision
        # The adversary's gradient is far larger, so each has a norm of its own to be clipped by.
        self._clipped_together = [list(each.parameters()) for each in self.objective.children()]
        self._parallel: nn.Module | None = None
        self._prepared_shape: torch.Size | None = None

    def prepare(self, covers: Tensor, secrets: Tensor) -> None:
        """Freezes what the settings say, and compiles for such batches. Mostly, all is ready."""
        freeze = self.settings.train.freeze
        if self._parallel is None or freeze != self.freezer.prefixes:
            self.freezer.freeze(freeze)
            self.average.adopt(self.freezer.frozen_names())
            # DistributedDataParallel waits for the gradient of all that was trainable at first.
            self._parallel = self._prepared_shape = None
            may_skip = self.settings.model.may_skip_parameters
            self._parallel = self.ranks.parallel(self.objective, may_skip)
        if self.objective.runner.is_compiled and covers.shape != self._prepared_shape:
            warm_up(self.objective, self.timeline, *next(self.batches(covers, secrets)))
            self._prepared_shape = covers.shape

    def __call__(self, covers: Tensor, secrets: Tensor, factors: tuple[float, float]) -> StepResult:
        """`factors` are the schedule's, for Hnet's rate and for Rnet's."""
        self.prepare(covers, secrets)
        statistics_before = self.statistics.copy()
        metrics, rows = self._backward(covers, secrets)
        arguments = metrics, rows, factors, statistics_before
        return self.objective.runner.run("update", self._update, *arguments, is_compilable=False)

    def batches(self, covers: Tensor, secrets: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Splits a step's covers and secrets into the batches whose gradients are averaged."""
        count = self.settings.train.accumulate
        return zip(covers.chunk(count), secrets.chunk(count), strict=True)

    def _backward(self, covers: Tensor, secrets: Tensor) -> tuple[dict[str, Tensor], GridRows]:
        """Leaves scaled gradients on the parameters. Gives the mean metrics and the last batch."""
        objective, count = self.objective, self.settings.train.accumulate
        assert self._parallel is not None
        objective.zero_grad()
        each = []
        for number, (own_covers, own_secrets) in enumerate(self.batches(covers, secrets)):
            arguments = own_covers, own_secrets, self.settings
            plan = objective.runner.run("attack", objective.draw, *arguments, is_compilable=False)
            # Processes exchange their gradients once, after the last batch.
            is_last = number == count - 1
            syncing = nullcontext if is_last else getattr(self._parallel, "no_sync", nullcontext)
            with syncing(), objective.runner.one_pass():
                loss, metrics, rows = self._parallel(own_covers, plan)
                (loss * (self.loss_scale.value / count)).backward()
            each.append(torch.stack(list(metrics.values())))
            if objective.runner.replays and not is_last:
                _copy_gradients(objective)
        return dict(zip(metrics, torch.stack(each).mean(dim=0), strict=True)), rows

    def _update(
        self,
        metrics: dict[str, Tensor],
        rows: GridRows,
        factors: tuple[float, float],
        statistics_before: list[Tensor],
    ) -> StepResult:
        """Steps the optimizers, unless any process has a value that is not finite."""
        train, scale = self.settings.train, self.loss_scale.value
        rates = (train.lr * factors[0], (train.rnet_lr or train.lr) * factors[1])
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
            if train.clip_norm is not None:
                for weights, norm in zip(self._clipped_together, norms, strict=True):
                    nn.utils.clip_grads_with_norm_(weights, train.clip_norm, norm)
            self.optimizers.step((*rates, (train.adversary_lr or train.lr) * factors[0]))
            self.average.update()
        # A smaller scale cannot mend a loss that was not finite to begin with.
        if math.isfinite(named["loss_sum"]):
            self.loss_scale.update(overflowed=not math.isfinite(sum(grad_norms)))
        skill = named.pop("skill")
        return StepResult(named, skill, grad_norms[0], scale, rates, skipped, rows)


def _copy_gradients(nets: nn.Module) -> None:
    """Takes the gradients out of the CUDA graphs' memory, which the next pass writes over."""
    for weight in nets.parameters():
        if weight.grad is not None:
            weight.grad = weight.grad.clone()


def _unscale(weights: Sequence[Tensor], scale: float) -> Tensor:
    """Gives the true gradient's norm."""
    gradients = [weight.grad for weight in weights if weight.grad is not None]
    if scale != 1:
        torch._foreach_div_(gradients, scale)
    return nn.utils.get_total_norm(gradients)


class RunningStatistics:
    """Batch norm's statistics, which a forward pass changes before the step is judged."""

    def __init__(self, nets: nn.Module) -> None:
        self._norms = [x for x in nets.modules() if getattr(x, "track_running_stats", False)]

    @property
    def _buffers(self) -> list[Tensor]:
        """Those of frozen parts are left alone."""
        return [x for norm in self._norms if norm.training for x in norm.buffers(recurse=False)]

    def copy(self) -> list[Tensor]:
        # One launch on a GPU for each type, where a clone would take one for each buffer.
        return list(torch._foreach_mul(self._buffers, 1)) if self._buffers else []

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
