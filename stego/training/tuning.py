"""Memory layout and library switches that make a step quicker."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn


def use_channels_last(nets: nn.Module) -> None:
    # Not `nets.to(...)`, which fails on a 3D convolution and rearranges any other 4D weight.
    for module in nets.modules():
        if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
            module.to(memory_format=torch.channels_last)


@contextmanager
def fastest_convolutions() -> Iterator[None]:
    """Lets cuDNN time its algorithms, once for each shape."""
    before = torch.backends.cudnn.benchmark
    torch.backends.cudnn.benchmark = True
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = before
