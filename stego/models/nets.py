"""An Hnet and an Rnet, handled as one."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn


class Nets(nn.Module):
    """`hnet(covers, secrets)` gives containers, and `rnet(images)` gives secrets."""

    def __init__(self, hnet: nn.Module, rnet: nn.Module) -> None:
        super().__init__()
        self.hnet = hnet
        self.rnet = rnet

    @property
    def size_multiple(self) -> int:
        """What an image's sides must be a multiple of, for both nets."""
        return math.lcm(size_multiple(self.hnet), size_multiple(self.rnet))


def size_multiple(net: nn.Module) -> int:
    return int(getattr(net, "size_multiple", 1))


def count_parameters(net: nn.Module) -> int:
    return sum(parameter.numel() for parameter in net.parameters())


@contextmanager
def evaluating(net: nn.Module) -> Iterator[None]:
    """No gradients and frozen batch norm, with each module's mode put back afterwards."""
    modes = [(module, module.training) for module in net.modules()]
    net.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for module, training in modes:
            module.training = training
