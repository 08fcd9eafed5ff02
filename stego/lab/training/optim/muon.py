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
# Up to here, a product costs less than the call for it.
_SMALL_SIDE = 128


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
            by_shape[tuple(map(_padded, _matrix_shape(weight)))].append((weight, direction))
        for shape, pairs in by_shape.items():
            alike, directions = zip(*pairs, strict=True)
            batch = alike[0].new_zeros(len(alike), *shape, dtype=self._dtype)
            torch._foreach_copy_(_unpadded(batch, alike), directions)
            updates = _unpadded(_orthogonal(batch).to(alike[0].dtype), alike)
            torch._foreach_mul_(updates, [math.sqrt(max(_matrix_shape(each))) for each in alike])
            torch._foreach_sub_(alike, updates, alpha=group["lr"] * _UPDATE_SIZE)

    def _nesterov(self, weights: list[Tensor]) -> Sequence[Tensor]:
        momentum = self.param_groups[0]["momentum"]
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
        means = [self.state[weight]["momentum"] for weight in weights]
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        torch._foreach_lerp_(means, gradients, 1 - momentum)
        return torch._foreach_lerp(gradients, means, momentum)


def _matrix_shape(weight: Tensor) -> tuple[int, int]:
    return len(weight), weight.shape[1:].numel()


def _padded(side: int) -> int:
    """Lets small matrices share a batch. Rows and columns of zeros change no other value."""
    return side if side > _SMALL_SIDE else 1 << (side - 1).bit_length()


def _unpadded(batch: Tensor, weights: Sequence[Tensor]) -> list[Tensor]:
    """Returns views of the batch, shaped as the weights are."""
    views = []
    for matrix, weight in zip(batch, weights, strict=True):
        rows, columns = _matrix_shape(weight)
        views.append(matrix[:rows, :columns].view(weight.shape))
    return views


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
