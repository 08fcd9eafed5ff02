"""How a net is run on a user's picture."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from stego.models.nets import evaluating


@contextmanager
def inferring(net: nn.Module) -> Iterator[torch.device]:
    """In fp32 and without gradients. Gives the net's device."""
    device = next((parameter.device for parameter in net.parameters()), torch.device("cpu"))
    with evaluating(net), torch.autocast(device.type, enabled=False):
        yield device
