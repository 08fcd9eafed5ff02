"""The layers that several families of nets are made of."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from stego.config.fields import Int

Width = Annotated[Int, Field(ge=8, le=1024)]
Depth = Annotated[Int, Field(ge=1, le=32)]
SecretCount = Annotated[Int, Field(ge=1, le=16)]


class BlockLayer(nn.Module):
    """Mixes each feature with its neighbours, then the features with each other. NHWC.

    The shipped weights are made of it, so a different layer needs a class of its own.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.neighbours = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.expand = nn.Linear(width, 2 * width)
        self.project = nn.Linear(width, width)

    def forward(self, features: Tensor) -> Tensor:
        mixed = self.neighbours(self.norm(features).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        gate, value = self.expand(mixed).chunk(2, dim=-1)
        update: Tensor = self.project(functional.silu(gate) * value)
        return features + update


def zeroed(layer: nn.Linear) -> nn.Linear:
    with torch.no_grad():
        layer.weight.zero_()
        layer.bias.zero_()
    return layer
