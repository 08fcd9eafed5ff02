"""Losses: each takes a batch of outputs and their targets, and returns a scalar."""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

Loss = Callable[[Tensor, Tensor], Tensor]

LOGITS_PER_UNIT = 4
"""Near even odds, this many logits make one unit of a bit's expected value."""


def mse(output: Tensor, target: Tensor) -> Tensor:
    return functional.mse_loss(output, target)


def cross_entropy(logits: Tensor, bits: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, bits)


def bit_mse(logits: Tensor, bits: Tensor) -> Tensor:
    """Returns HiDDeN's message loss: the squared error of each bit's unbounded estimate."""
    return functional.mse_loss(0.5 + logits / LOGITS_PER_UNIT, bits)
