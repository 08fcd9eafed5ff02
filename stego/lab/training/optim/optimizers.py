"""The optimizers' settings, and all nets' optimizers handled as one."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.optim import Optimizer

from stego.config.fields import Part, by_kind
from stego.lab.nets.base import Nets
from stego.lab.training.optim.muon import Muon

Momentum = Annotated[float, Field(ge=0, lt=1)]
Decay = Annotated[float, Field(ge=0, le=1)]


class OptimizerSettings(Part):
    betas: tuple[Momentum, Momentum] = (0.9, 0.99)
    """Adam's two decay rates."""

    @abstractmethod
    def build(self, weights: list[Tensor], dtype: torch.dtype) -> list[Optimizer]: ...

    def _adam(self, weights: list[Tensor], weight_decay: float = 0) -> list[Optimizer]:
        if not weights:
            return []
        return [torch.optim.AdamW(weights, betas=self.betas, weight_decay=weight_decay, fused=True)]


class AdamSettings(OptimizerSettings):
    kind: Literal["adam"] = "adam"
    """Adam, for each net."""

    def build(self, weights: list[Tensor], dtype: torch.dtype) -> list[Optimizer]:
        return self._adam(weights)


class AdamWSettings(OptimizerSettings):
    kind: Literal["adamw"] = "adamw"
    """Adam with decoupled weight decay."""
    weight_decay: Decay = 0.01
    """For matrices and convolutions; biases, norms and depthwise kernels have none."""

    def build(self, weights: list[Tensor], dtype: torch.dtype) -> list[Optimizer]:
        matrices, others = _split(weights)
        return self._adam(matrices, self.weight_decay) + self._adam(others)


class MuonSettings(OptimizerSettings):
    kind: Literal["muon"] = "muon"
    """Muon for matrices and convolutions, scaled to suit Adam's rates, and Adam for the rest."""
    momentum: Momentum = 0.95
    """Muon's Nesterov momentum."""
    weight_decay: Decay = 0.0
    """For the weights that Muon has."""

    def build(self, weights: list[Tensor], dtype: torch.dtype) -> list[Optimizer]:
        matrices, others = _split(weights)
        muon = [Muon(matrices, self.momentum, self.weight_decay, dtype)] if matrices else []
        return [*muon, *self._adam(others)]


AnyOptimizer = Annotated[OptimizerSettings, by_kind(AdamSettings, AdamWSettings, MuonSettings)]


def _split(weights: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for weight in weights:
        (matrices if weight.ndim > 1 and min(weight.shape[:2]) > 1 else others).append(weight)
    return matrices, others


class Optimizers:
    def __init__(
        self,
        nets: Nets,
        settings: OptimizerSettings,
        dtype: torch.dtype,
        adversary: nn.Module | None = None,
    ) -> None:
        """`dtype` is the quickest type to multiply matrices in."""
        self.kind = settings.kind
        # By name, a weight that the nets share comes once, and so is stepped once.
        named = [*nets.named_parameters()]
        named += [] if adversary is None else adversary.named_parameters("adversary")
        self._names: dict[Tensor, str] = {w: name for name, w in named if w.requires_grad}
        self._by_net = [
            settings.build([w for w, name in self._names.items() if name.startswith(net)], dtype)
            for net in ("hnet.", "rnet.", "adversary.")
        ]

    def step(self, rates: tuple[float, float, float]) -> None:
        """Steps at Hnet's rate, Rnet's and the adversary's. A frozen weight has no gradient."""
        for optimizers, rate in zip(self._by_net, rates, strict=True):
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = rate
                optimizer.step()

    def tensors(self) -> dict[str, Tensor]:
        """Returns the state, named after the weights. Rates and betas are no part of it."""
        return {
            f"{self._names[weight]}.{key}": tensor
            for optimizers in self._by_net
            for optimizer in optimizers
            for weight, state in optimizer.state.items()
            for key, tensor in state.items()
        }

    def load(self, tensors: Mapping[str, Tensor]) -> None:
        states: dict[str, dict[str, Any]] = {}
        for full_name, tensor in tensors.items():
            name, _, key = full_name.rpartition(".")
            states.setdefault(name, {})[key] = tensor
        for optimizers in self._by_net:
            for optimizer in optimizers:
                for weight in optimizer.param_groups[0]["params"]:
                    for key, tensor in states.get(self._names[weight], {}).items():
                        optimizer.state[weight][key] = _laid_out_as(weight, tensor)


def _laid_out_as(weight: Tensor, stored: Tensor) -> Tensor:
    # A fused optimizer walks its state and a channels-last weight in memory order, side by side.
    if stored.shape == weight.shape:
        return torch.empty_like(weight).copy_(stored)
    return stored.to(weight.device)
