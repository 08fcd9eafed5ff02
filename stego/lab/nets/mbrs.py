"""The encoder and decoder of MBRS (Jia, Fang and Zhang, 2021). Its adversary is HiDDeN's."""

import math
from typing import Annotated, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from stego.config.fields import Count
from stego.lab.losses import LOGITS_PER_UNIT
from stego.lab.nets.base import ModelSettings, Net, Nets
from stego.lab.nets.hidden import centred, conv_blocks
from stego.runtime.contract import Contract

_CHANNELS = 64
_GATE_RATIO = 8
_DIFFUSED_SIDE = 16


class MbrsSettings(ModelSettings):
    kind: Literal["mbrs"] = "mbrs"
    """The nets of the MBRS paper. They hide bits at one size, to which other photos are scaled."""
    bits: Annotated[Count, Field(ge=4, le=1024)] = 64
    """A square number. Crops have 16 times its root a side: 128 pixels for 64, and 256 for 256."""
    diffusion: bool = False
    """Spreads each bit over the whole picture, against crops. Any `bits`, at 128 pixels."""

    @model_validator(mode="after")
    def _check_square(self) -> Self:
        if not self.diffusion and math.isqrt(self.bits) ** 2 != self.bits:
            raise ValueError("bits should be a square number, or diffusion be true")
        return self

    @property
    def message_side(self) -> int:
        """The side of the square in which the nets lay out the message."""
        return _DIFFUSED_SIDE if self.diffusion else math.isqrt(self.bits)

    @property
    def halvings(self) -> int:
        """How often the picture's side must be halved to give the message's."""
        return 3 if self.diffusion else 4

    def build(self) -> Nets:
        contract = Contract(fixed_side=self.message_side << self.halvings, bits=self.bits)
        return Nets(MbrsHnet(contract, self), MbrsRnet(contract, self))


class MbrsHnet(Net):
    def __init__(self, contract: Contract, settings: MbrsSettings) -> None:
        super().__init__(contract)
        self.side = settings.message_side
        self.diffusion = nn.Linear(self.bits, self.side**2) if settings.diffusion else nn.Identity()
        self.picture = nn.Sequential(conv_blocks(3, _CHANNELS), *_units(4))
        doublings = (_doubling() for _ in range(settings.halvings))
        self.message = nn.Sequential(conv_blocks(1, _CHANNELS), *doublings, *_units(5))
        self.mixing = conv_blocks(2 * _CHANNELS, _CHANNELS)
        self.head = nn.Conv2d(_CHANNELS + 3, 3, 1)

    def forward(self, covers: Tensor, bits: Tensor) -> Tensor:
        covers = centred(covers)
        squares = self.diffusion(bits).reshape(-1, 1, self.side, self.side)
        both = [self.picture(covers), self.message(squares)]
        containers: Tensor = self.head(torch.cat([self.mixing(torch.cat(both, 1)), covers], 1))
        return (containers.float() + 1) / 2


class MbrsRnet(Net):
    def __init__(self, contract: Contract, settings: MbrsSettings) -> None:
        super().__init__(contract)
        widths = [_CHANNELS << halving for halving in range(settings.halvings)]
        self.layers = nn.Sequential(
            conv_blocks(3, _CHANNELS),
            *_units(1),
            *(_SeUnit(width, factor * width) for width in widths for factor in (1, 2)),
        )
        self.diffusion: nn.Module = nn.Identity()
        if settings.diffusion:
            narrowing = conv_blocks(2 * widths[-1], _CHANNELS)
            self.layers.extend([narrowing, *_units(1), conv_blocks(_CHANNELS, 1)])
            self.diffusion = nn.Linear(settings.message_side**2, self.bits)
        else:
            self.layers.append(conv_blocks(2 * widths[-1], _CHANNELS, 1))

    def forward(self, images: Tensor) -> Tensor:
        estimates: Tensor = self.diffusion(self.layers(centred(images)).flatten(1))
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
