"""The encoder and decoder of MBRS (Jia, Fang and Zhang, 2021). Its adversary is HiDDeN's."""

import math
from typing import Annotated, Literal

import torch
from pydantic import AfterValidator, Field
from torch import Tensor, nn

from stego.config.fields import Count
from stego.lab.losses import LOGITS_PER_UNIT
from stego.lab.nets.base import ModelSettings, Net, Nets
from stego.lab.nets.hidden import centred, conv_blocks
from stego.runtime.contract import Contract

_CHANNELS = 64
_HALVINGS = 4
_GATE_RATIO = 8


def _square(bits: int) -> int:
    if math.isqrt(bits) ** 2 != bits:
        raise ValueError("should be a square number")
    return bits


class MbrsSettings(ModelSettings):
    kind: Literal["mbrs"] = "mbrs"
    """The nets of the MBRS paper. They hide bits at one size, to which other photos are scaled."""
    bits: Annotated[Count, Field(ge=4, le=1024), AfterValidator(_square)] = 64
    """A square number. Crops have 16 times its root a side: 128 pixels for 64, and 256 for 256."""

    def build(self) -> Nets:
        contract = Contract(fixed_side=math.isqrt(self.bits) << _HALVINGS, bits=self.bits)
        return Nets(MbrsHnet(contract), MbrsRnet(contract))


class MbrsHnet(Net):
    def __init__(self, contract: Contract) -> None:
        super().__init__(contract)
        self.picture = nn.Sequential(conv_blocks(3, _CHANNELS), *_units(4))
        doublings = (_doubling() for _ in range(_HALVINGS))
        self.message = nn.Sequential(conv_blocks(1, _CHANNELS), *doublings, *_units(5))
        self.mixing = conv_blocks(2 * _CHANNELS, _CHANNELS)
        self.head = nn.Conv2d(_CHANNELS + 3, 3, 1)

    def forward(self, covers: Tensor, bits: Tensor) -> Tensor:
        side, covers = math.isqrt(self.bits), centred(covers)
        both = [self.picture(covers), self.message(bits.reshape(-1, 1, side, side))]
        containers: Tensor = self.head(torch.cat([self.mixing(torch.cat(both, 1)), covers], 1))
        return (containers.float() + 1) / 2


class MbrsRnet(Net):
    def __init__(self, contract: Contract) -> None:
        super().__init__(contract)
        widths = [_CHANNELS << halving for halving in range(_HALVINGS)]
        self.layers = nn.Sequential(
            conv_blocks(3, _CHANNELS),
            *_units(1),
            *(_SeUnit(width, factor * width) for width in widths for factor in (1, 2)),
            conv_blocks(2 * widths[-1], _CHANNELS, 1),
        )

    def forward(self, images: Tensor) -> Tensor:
        estimates: Tensor = self.layers(centred(images)).flatten(1)
        return LOGITS_PER_UNIT * (estimates.float() - 0.5)


class _SeUnit(nn.Module):
    """A residual bottleneck with a squeeze-and-excitation gate. One that widens halves the size."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        stride = width // inputs
        self.body = nn.Sequential(
            _normed(inputs, width, 1, stride),
            nn.ReLU(inplace=True),
            _normed(width, width, 3),
            nn.ReLU(inplace=True),
            _normed(width, width, 1),
        )
        self.gate = nn.Sequential(
            nn.Linear(width, width // _GATE_RATIO, bias=False),
            nn.ReLU(inplace=True),
            nn.Linear(width // _GATE_RATIO, width, bias=False),
            nn.Sigmoid(),
        )
        self.skip = nn.Identity() if stride == 1 else _normed(inputs, width, 1, stride)

    def forward(self, features: Tensor) -> Tensor:
        changes = self.body(features)
        gates = self.gate(changes.mean(dim=(2, 3)))[..., None, None]
        return torch.relu(changes * gates + self.skip(features))


def _units(count: int) -> list[nn.Module]:
    return [_SeUnit(_CHANNELS, _CHANNELS) for _ in range(count)]


def _normed(inputs: int, outputs: int, side: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


def _doubling() -> nn.Module:
    convolution = nn.ConvTranspose2d(_CHANNELS, _CHANNELS, 2, stride=2)
    return nn.Sequential(convolution, nn.BatchNorm2d(_CHANNELS), nn.ReLU(inplace=True))
