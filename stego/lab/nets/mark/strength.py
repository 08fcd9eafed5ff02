"""How both marks' Hnets measure and vary their strength in training."""

from typing import NamedTuple

import torch
from torch import Tensor

from stego.images.geometry import BLOCK, Size
from stego.lab.nets.mark.visibility import visibility
from stego.lab.tensors import gathered, sent_to

# Strengths are drawn this far to either side, as a logarithm.
_STRENGTH_SPREAD = 0.3


class Jitter(NamedTuple):
    """What chance decides about a training batch's strength."""

    rows: Tensor
    columns: Tensor
    """Where visibility is measured: off the blocks' grid, or Hnet would learn what averages out."""
    strengths: Tensor
    """(N,): a factor for each picture."""


def draw_jitter(count: int, size: Size, device: torch.device) -> Jitter:
    columns, rows = (torch.arange(side - BLOCK + 1) + torch.randint(BLOCK, ()) for side in size)
    strengths = torch.exp(_STRENGTH_SPREAD * (2 * torch.rand(count) - 1))
    return Jitter(*(sent_to(each, device) for each in (rows, columns, strengths)))


def jittered_visibility(covers: Tensor, residuals: Tensor, jitter: Jitter | None) -> Tensor:
    if jitter is not None:
        covers, residuals = (gathered(x, jitter.rows, jitter.columns) for x in (covers, residuals))
    return visibility(covers, residuals)


def gains_for(costs: Tensor, jitter: Jitter | None) -> Tensor:
    """Returns the factors (N, 1, 1, 1) that bring residuals of these costs to a cost of about 1."""
    gains = costs.rsqrt()
    if jitter is not None:
        # A photo has one gain for all its parts, so a batch's crops half share theirs.
        gains = gains * (costs / costs.mean()) ** 0.25 * jitter.strengths
    return gains.view(-1, 1, 1, 1)
