"""One training step: hide, attack, reveal, and update both nets or neither."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from stego.attacks.base import Attack
from stego.attacks.jpeg.layer import JPEG
from stego.attacks.mix import draw_attack
from stego.models.nets import Nets
from stego.training.precision import Precision
from stego.training.revealing import reveal_batch
from stego.training.settings import TrainSettings


class Stages(NamedTuple):
    """The five rows of a result grid."""

    covers: Tensor
    containers: Tensor
    attacked: Tensor
    secrets: Tensor
    revealed: Tensor


@dataclass(frozen=True)
class StepResult:
    loss_h: float
    loss_r: float
    loss_sum: float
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
    ) -> None:
        self.nets = nets
        self.precision = precision
        self.optimizers = {"hnet": _adam(nets.hnet, settings), "rnet": _adam(nets.rnet, settings)}
        self._attacks = attacks
        self._settings = settings
        self._parameters = list(nets.parameters())
        self._statistics = [
            buffer
            for module in nets.modules()
            if getattr(module, "track_running_stats", False)
            for buffer in module.buffers(recurse=False)
        ]

    def __call__(self, covers: Tensor, secrets: Tensor, factors: tuple[float, float]) -> StepResult:
        settings = self._settings
        rates = (settings.lr * factors[0], (settings.rnet_lr or settings.lr) * factors[1])
        statistics = [buffer.clone() for buffer in self._statistics]

        given = JPEG()(covers, settings.cover_quality) if settings.cover_jpeg else covers
        with self.precision.autocast():
            containers = self.nets.hnet(given, secrets).float()
        attacked = draw_attack(self._attacks).on_batch(containers, given)
        with self.precision.autocast():
            revealed = reveal_batch(self.nets.rnet, attacked, secrets.shape[-2:])
        loss_h, loss_r = mse_loss(containers, given), mse_loss(revealed, secrets)
        loss_sum = loss_h + settings.beta * loss_r

        norm = self._backward(loss_sum)
        values = torch.stack([loss_h, loss_r, loss_sum, norm]).tolist()
        # Decided here, for both nets: a scaler skips each optimizer by itself, and bf16 has none.
        skipped = not all(map(math.isfinite, values))
        if skipped:
            for buffer, before in zip(self._statistics, statistics, strict=True):
                buffer.copy_(before)
        else:
            self._update(rates, norm)
        self.precision.scaler.update()
        rows = (covers, containers, attacked.image, secrets, revealed)
        stages = Stages(*(row.detach() for row in rows))
        return StepResult(values[0], values[1], values[2], rates, skipped, stages)

    def _backward(self, loss: Tensor) -> Tensor:
        """Leave unscaled gradients on the parameters, and return their norm."""
        self.nets.zero_grad()
        self.precision.scaler.scale(loss).backward()
        for optimizer in self.optimizers.values():
            self.precision.scaler.unscale_(optimizer)
        return nn.utils.get_total_norm([p.grad for p in self._parameters if p.grad is not None])

    def _update(self, rates: tuple[float, float], norm: Tensor) -> None:
        if self._settings.clip_norm is not None:
            nn.utils.clip_grads_with_norm_(self._parameters, self._settings.clip_norm, norm)
        for optimizer, rate in zip(self.optimizers.values(), rates, strict=True):
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()


def _adam(net: nn.Module, settings: TrainSettings) -> torch.optim.Optimizer:
    # As a group, which may be empty: a fixed Hnet or Rnet has nothing to learn.
    group = {"params": list(net.parameters())}
    return torch.optim.Adam([group], settings.lr, settings.adam_betas, fused=True)
