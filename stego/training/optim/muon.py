"""Muon (Jordan and others, 2024): momentum, with each matrix's update made orthogonal.

torch's own takes no convolutions and always computes in bf16, which on a CPU that lacks it is
many times slower than the rest of the step.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

_QUINTIC = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
# About the root mean square of Adam's update, so that one rate serves both.
_UPDATE_SIZE = 0.2


class Muon(torch.optim.Optimizer):
    def __init__(
        self, matrices: Iterable[Tensor], momentum: float, weight_decay: float, dtype: torch.dtype
    ) -> None:
        super().__init__(matrices, {"lr": 0.0, "momentum": momentum, "weight_decay": weight_decay})
        self._dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        [group] = self.param_groups
        weights = [weight for weight in group["params"] if weight.grad is not None]
        if not weights:
            return
        if group["weight_decay"]:
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
        by_shape = defaultdict(list)
        for weight, direction in zip(weights, self._nesterov(weights), strict=True):
            by_shape[weight.shape].append((weight, direction))
        for pairs in by_shape.values():
            alike, directions = zip(*pairs, strict=True)
            updates = _orthogonal(torch.stack(directions).flatten(2).to(self._dtype))
            rate = group["lr"] * _UPDATE_SIZE * math.sqrt(max(updates.shape[1:]))
            updates = updates.to(alike[0].dtype).unflatten(2, alike[0].shape[1:])
            torch._foreach_sub_(alike, updates.unbind(), alpha=rate)

    def _nesterov(self, weights: list[Tensor]) -> Sequence[Tensor]:
        momentum = self.param_groups[0]["momentum"]
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
        means = [self.state[weight]["momentum"] for weight in weights]
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        torch._foreach_lerp_(means, gradients, 1 - momentum)
        return torch._foreach_lerp(gradients, means, momentum)


def _orthogonal(matrices: Tensor) -> Tensor:
    """Brings the singular values of (N, rows, columns) near 1, by Newton-Schulz iteration."""
    linear, cubic, quintic = _QUINTIC
    # The Gram matrix is taken along the shorter side. A transposed copy would cost more.
    is_tall = matrices.shape[1] > matrices.shape[2]
    result: Tensor = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = torch.bmm(result.mT, result) if is_tall else torch.bmm(result, result.mT)
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        factors = (result, polynomial) if is_tall else (polynomial, result)
        result = torch.baddbmm(result, *factors, beta=linear)
    return result
