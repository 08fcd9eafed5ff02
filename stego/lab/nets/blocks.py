"""Block nets: they work on JPEG's own grid, at an eighth of the resolution."""

from typing import Literal

import torch
from torch import Tensor, nn

from stego.images.geometry import BLOCK
from stego.lab.nets.base import ModelSettings, Net, Nets
from stego.lab.nets.block_transform import CHANNELS, ToCoefficients, ToPixels, photo_scales
from stego.lab.nets.layers import BlockLayer, Depth, SecretCount, Width
from stego.runtime.contract import Contract

# About one JPEG 80 step, so that Hnet's outputs are near 1 where they matter.
_SIGNAL_SCALE = 0.05
# Small, but not zero: a signal that JPEG rounds away teaches Rnet nothing.
_HEAD_GAIN = 0.3


class BlockSettings(ModelSettings):
    kind: Literal["blocks"] = "blocks"
    """Small, fast nets on the DCT coefficients of 8x8 blocks. Crops are multiples of 8."""
    width: Width = 128
    """Features per 8x8 block."""
    depth: Depth = 2
    """Layers in each net. Each one sees one block further."""
    secrets: SecretCount = 1
    """Pictures that are hidden in one cover."""

    def build(self) -> Nets:
        sizes = self.width, self.depth, self.secrets
        return Nets(BlockHnet(*sizes), BlockRnet(*sizes))


class BlockHnet(Net):
    def __init__(self, width: int, depth: int, secrets: int = 1) -> None:
        super().__init__(Contract(size_multiple=BLOCK, reach=BLOCK * depth))
        self.to_coefficients = ToCoefficients(photo_scales())
        self.body = _body(1 + secrets, 1, width, depth)
        self.to_pixels = ToPixels(torch.full((CHANNELS,), _SIGNAL_SCALE))

    def forward(self, covers: Tensor, secrets: Tensor) -> Tensor:
        pictures = covers, *secrets.split(3, dim=1)
        coefficients = torch.cat([self.to_coefficients(each) for each in pictures], dim=-1)
        signal: Tensor = self.to_pixels(self.body(coefficients))
        return (covers + signal).clamp(0, 1)


class BlockRnet(Net):
    def __init__(self, width: int, depth: int, secrets: int = 1) -> None:
        super().__init__(Contract(size_multiple=BLOCK, reach=BLOCK * depth, secrets=secrets))
        self.to_coefficients = ToCoefficients(photo_scales())
        self.body = _body(1, secrets, width, depth)
        self.to_pixels = ToPixels(photo_scales())

    def forward(self, images: Tensor) -> Tensor:
        coefficients = self.body(self.to_coefficients(images)).split(CHANNELS, dim=-1)
        return torch.cat([self.to_pixels(each) for each in coefficients], dim=1) + 0.5


def _body(pictures_in: int, pictures_out: int, width: int, depth: int) -> nn.Module:
    head = nn.Linear(width, pictures_out * CHANNELS)
    with torch.no_grad():
        head.weight *= _HEAD_GAIN
        head.bias.zero_()
    stem = nn.Linear(pictures_in * CHANNELS, width)
    return nn.Sequential(stem, *(BlockLayer(width) for _ in range(depth)), head)
