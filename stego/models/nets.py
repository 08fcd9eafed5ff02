"""An Hnet and an Rnet, handled as one."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from stego.images.geometry import padded_size

LOGITS_PER_UNIT = 4
"""Near even odds, this many logits make one unit of a bit's expected value."""


class Nets(nn.Module):
    """`hnet(covers, secrets)` gives containers, and `rnet(images)` gives secrets."""

    def __init__(self, hnet: nn.Module, rnet: nn.Module) -> None:
        super().__init__()
        self.hnet = hnet
        self.rnet = rnet

    @property
    def bits(self) -> int:
        """How many bits the nets hide, or 0 if they hide pictures. Rnet gives each one's logit."""
        return int(getattr(self.rnet, "bits", 0))

    @property
    def size_multiple(self) -> int:
        """What an image's sides must be a multiple of, for both nets."""
        return math.lcm(size_multiple(self.hnet), size_multiple(self.rnet))


def size_multiple(net: nn.Module) -> int:
    return int(getattr(net, "size_multiple", 1))


def pad_for(net: nn.Module, images: Tensor, size: tuple[int, int]) -> Tensor:
    """`images`, grown to the least width and height that hold `size` and that `net` takes."""
    width, height = padded_size(size, size_multiple(net))
    # Right and bottom only, so that the nets' blocks stay on JPEG's grid.
    padding = (0, width - images.shape[-1], 0, height - images.shape[-2])
    return functional.pad(images, padding, "replicate") if any(padding) else images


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
