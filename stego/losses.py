"""Losses: each takes a batch of outputs and their targets, and returns a scalar."""

import math
from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

Loss = Callable[[Tensor, Tensor], Tensor]

LOGITS_PER_UNIT = 4
"""Near even odds, this many logits make one unit of a bit's expected value."""

# Capacities well below this share of the bits are mostly chance, and count less.
_LEAST_CAPACITY = 0.05


def mse(output: Tensor, target: Tensor) -> Tensor:
    return functional.mse_loss(output, target)


def cross_entropy(logits: Tensor, bits: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, bits)


def bit_mse(logits: Tensor, bits: Tensor) -> Tensor:
    """Returns HiDDeN's message loss: the squared error of each bit's unbounded estimate."""
    return functional.mse_loss(0.5 + logits / LOGITS_PER_UNIT, bits)


def capacities(logits: Tensor, bits: Tensor) -> Tensor:
    """Returns the share of each image's bits that an ideal code could deliver from these logits."""
    entropies = functional.binary_cross_entropy_with_logits(logits, bits, reduction="none")
    return 1 - entropies.mean(dim=1) / math.log(2)


def log_capacity(logits: Tensor, bits: Tensor) -> Tensor:
    """Rewards the same relative gain in every image, where cross-entropy favours the easy ones."""
    most = math.asinh(1 / _LEAST_CAPACITY)
    return most - (capacities(logits, bits) / _LEAST_CAPACITY).asinh().mean()
