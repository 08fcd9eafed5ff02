"""The classic pair: a pix2pix U-Net that hides, and six convolutions that reveal.

After Baluja (2017) and Weng's PyTorch-Deep-Image-Steganography.
"""

from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn

from stego.lab.nets.base import ModelSettings, Net, Nets
from stego.runtime.contract import Contract

_LEVEL_WIDTHS = (64, 128, 256, 512, 512, 512, 512)
_REVEAL_WIDTHS = (3, 64, 128, 256, 128, 64)
LEVELS = len(_LEVEL_WIDTHS)


class UNetSettings(ModelSettings):
    kind: Literal["unet"] = "unet"
    """The classic U-Net and reveal net, at full resolution. Crops are multiples of 128."""

    def build(self) -> Nets:
        return Nets(UNetHnet(), ConvRnet()).apply(_initialise)


class UNetHnet(Net):
    def __init__(self) -> None:
        super().__init__(Contract(size_multiple=2**LEVELS, reach=2 * 2**LEVELS))
        self.down = nn.ModuleList([_halve(6, _LEVEL_WIDTHS[0])])
        self.up = nn.ModuleList([nn.Sequential(nn.ReLU(), _double(2 * _LEVEL_WIDTHS[0], 3, True))])
        for level, (outer, inner) in enumerate(pairwise(_LEVEL_WIDTHS), start=2):
            innermost = level == LEVELS
            norm = nn.Identity() if innermost else nn.BatchNorm2d(inner)
            self.down.append(nn.Sequential(nn.LeakyReLU(0.2), _halve(outer, inner), norm))
            stacked = inner if innermost else 2 * inner
            self.up.append(nn.Sequential(nn.ReLU(), _double(stacked, outer), nn.BatchNorm2d(outer)))

    def forward(self, covers: Tensor, secrets: Tensor) -> Tensor:
        features = torch.cat([covers, secrets], dim=1)
        skips = []
        for down in self.down:
            features = down(features)
            skips.append(features)
        skips.pop()
        for up in reversed(self.up):
            features = up(features)
            if skips:
                features = torch.cat([skips.pop(), features], dim=1)
        # In half precision a sigmoid's output is coarser than a grey level.
        return features.float().sigmoid()


class ConvRnet(Net):
    def __init__(self) -> None:
        super().__init__(Contract(reach=len(_REVEAL_WIDTHS)))
        self.main = nn.Sequential()
        for inputs, outputs in pairwise(_REVEAL_WIDTHS):
            self.main.append(nn.Conv2d(inputs, outputs, 3, padding=1))
            self.main.append(nn.BatchNorm2d(outputs))
            self.main.append(nn.ReLU(inplace=True))
        self.main.append(nn.Conv2d(_REVEAL_WIDTHS[-1], 3, 3, padding=1))

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.main(images)
        return logits.float().sigmoid()


def _halve(inputs: int, outputs: int) -> nn.Module:
    return nn.Conv2d(inputs, outputs, 4, stride=2, padding=1, bias=False)


def _double(inputs: int, outputs: int, bias: bool = False) -> nn.Module:
    return nn.ConvTranspose2d(inputs, outputs, 4, stride=2, padding=1, bias=bias)


def _initialise(module: nn.Module) -> None:
    if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
        nn.init.normal_(module.weight, std=0.02)
