"""The three nets of HiDDeN (Zhu, Kaplan, Johnson and Fei-Fei, 2018)."""

from itertools import pairwise
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from stego.config.fields import Count
from stego.lab.losses import LOGITS_PER_UNIT
from stego.lab.nets.base import ModelSettings, Net, Nets
from stego.runtime.contract import Contract

_CHANNELS = 64


class HiddenSettings(ModelSettings):
    kind: Literal["hidden"] = "hidden"
    """The encoder and decoder of the HiDDeN paper, which hide bits at full resolution."""
    bits: Annotated[Count, Field(le=1024)] = 30
    """Raw bits in each photo. A text needs 240 or more."""

    def build(self) -> Nets:
        return Nets(HiddenHnet(self.bits), HiddenRnet(self.bits))


class HiddenHnet(nn.Module):
    def __init__(self, bits: int) -> None:
        super().__init__()
        self.features = conv_blocks(3, *[_CHANNELS] * 4)
        self.mixing = conv_blocks(bits + _CHANNELS + 3, _CHANNELS)
        self.head = nn.Conv2d(_CHANNELS, 3, 1)

    def forward(self, covers: Tensor, bits: Tensor) -> Tensor:
        covers = centred(covers)
        planes = bits[:, :, None, None].expand(-1, -1, *covers.shape[-2:])
        stacked = torch.cat([planes, self.features(covers), covers], dim=1)
        containers: Tensor = self.head(self.mixing(stacked)).float()
        return (containers + 1) / 2


class HiddenRnet(Net):
    def __init__(self, bits: int) -> None:
        super().__init__(Contract(bits=bits))
        self.features = conv_blocks(3, *[_CHANNELS] * 7, bits)
        self.head = nn.Linear(bits, bits)

    def forward(self, images: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.features(centred(images)).mean(dim=(2, 3)))
        return LOGITS_PER_UNIT * outputs.float()


class Adversary(nn.Module):
    """Gives each picture's logit of being a container."""

    def __init__(self) -> None:
        super().__init__()
        # It only ever sees training batches, so it keeps no statistics of them.
        self.features = conv_blocks(3, *[_CHANNELS] * 3, keep_statistics=False)
        self.head = nn.Linear(_CHANNELS, 1)

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(self.features(centred(images)).mean(dim=(2, 3)))
        return logits[:, 0].float()


def conv_blocks(*channels: int, keep_statistics: bool = True) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(channels):
        norm = nn.BatchNorm2d(outputs, track_running_stats=keep_statistics)
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), norm, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


def centred(images: Tensor) -> Tensor:
    return 2 * images - 1
