"""The lattice Hnet and Rnet. Hnet's layers see only the secret, and Rnet's only phases."""

from functools import lru_cache
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from stego.config.fields import Section, Whole
from stego.images.geometry import BLOCK
from stego.models.block_transform import (
    ToCoefficients,
    ToPixels,
    frequencies,
    from_blocks,
    to_blocks,
)
from stego.models.lattice.carriers import MAX_CARRIERS, Carriers, Signal
from stego.models.lattice.channel import FEATURES_PER_CARRIER, Channel, phase_features
from stego.models.lattice.header import TRAINING_LEVEL, Sides
from stego.models.layers import BlockLayer, Depth, Width
from stego.models.nets import Nets
from stego.payload.layout import MAX_SIDE, draw_layout

_PHASE_SCALE = 0.15
# Carriers start by moving most of the way: one that starts idle never learns to say anything.
_FIRST_WEIGHT = 3.0
# All of luma, and the chroma that 4:2:0 keeps: as many as 20 symbols can use, and more.
_LOW = (torch.arange(BLOCK**2) % BLOCK < 4) & (torch.arange(BLOCK**2) < 4 * BLOCK)
_KEPT = torch.cat([torch.ones_like(_LOW), _LOW, _LOW])
_COEFFICIENTS = int(_KEPT.sum())

# Each step asks for the same one. It has no fingerprint, which changes with every validation.
_training_layout = lru_cache(maxsize=4)(draw_layout)


class LatticeSettings(Section):
    kind: Literal["lattice"] = "lattice"
    """The best nets for JPEG, with strengths and keys. Crops are multiples of 8."""
    width: Width = 128
    """Features per 8x8 block."""
    depth: Depth = 2
    """Hnet's layers. Each one sees one block further."""
    rnet_depth: Depth = 4
    """Rnet's layers."""
    carriers: Annotated[Whole, Field(ge=1, le=MAX_CARRIERS)] = 20
    """Coefficients in each block that carry the picture. Fewer suit a harsher JPEG."""

    def build(self) -> Nets:
        return Nets(
            LatticeHnet(self.width, self.depth, self.carriers),
            LatticeRnet(self.width, self.rnet_depth, self.carriers),
        )


class _LatticeNet(nn.Module):
    size_multiple = BLOCK
    is_detail: Tensor

    def __init__(self, inputs: int, width: int, depth: int, outputs: int, carriers: int) -> None:
        super().__init__()
        self.carriers = Carriers(carriers)
        self.fingerprint = b""
        self.stem = nn.Linear(inputs, width)
        self.layers = nn.Sequential(*(_nearly_idle_layer(width) for _ in range(depth)))
        self.head = nn.Linear(width, outputs)
        is_detail = (frequencies() > 0).repeat(3)[_KEPT].float()
        self.register_buffer("is_detail", is_detail, persistent=False)

    def _run(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.layers(self.stem(inputs)))
        return outputs.float()

    def channel(self, blocks: int, key: str | None = None) -> Channel:
        # Not a decorator, which would import the compiler and double every command's start-up.
        is_traced = torch.compiler.is_compiling()
        make = torch.compiler.disable(self._channel) if is_traced else self._channel
        channel: Channel = make(blocks, key)
        return channel

    def _channel(self, blocks: int, key: str | None) -> Channel:
        if self.training:
            layout = _training_layout(b"", key, blocks, self.carriers.count)
        else:
            layout = draw_layout(self.fingerprint, key, blocks, self.carriers.count)
        return Channel(layout, self.head.weight.device)


class LatticeHnet(_LatticeNet):
    scales: Tensor

    def __init__(self, width: int, depth: int, carriers: int) -> None:
        super().__init__(_COEFFICIENTS + 1, width, depth, 2 * carriers, carriers)
        self.to_coefficients = ToCoefficients(_scales(), _KEPT)
        self.register_buffer("scales", _scales()[_KEPT].float(), persistent=False)
        with torch.no_grad():
            self.head.weight[carriers:] *= 0.1

    def symbols(self, secrets: Tensor) -> Tensor:
        """(N, rows, columns, each carrier's phase and then each one's weight)."""
        coefficients = self.to_coefficients(secrets)
        # Blocks differ in contrast a hundredfold. Its root is taken out, and given apart.
        energy = 5 * (coefficients * self.is_detail * self.scales).square().sum(-1, True) + 0.02
        evened = coefficients * energy ** (-self.is_detail / 4)
        phases, weights = self._run(torch.cat([evened, energy.log() / 2], dim=-1)).chunk(2, dim=-1)
        return torch.cat([phases * _PHASE_SCALE, weights + _FIRST_WEIGHT], dim=-1)

    def forward(self, covers: Tensor, secrets: Tensor) -> Tensor:
        """Without a key, and at one gain for all covers: about the normal strength."""
        size = min(secrets.shape[-1], MAX_SIDE), min(secrets.shape[-2], MAX_SIDE)
        return self.write(covers, secrets, self.channel(covers.shape[2:].numel() // BLOCK**2), size)

    def write(self, covers: Tensor, secrets: Tensor, channel: Channel, size: Sides) -> Tensor:
        symbols, blocks = as_signal(self.symbols(secrets)), to_blocks(covers).float()
        with torch.autocast(covers.device.type, enabled=False):
            signal = channel.scatter(symbols, TRAINING_LEVEL, size)
            written = self.carriers.write(blocks.flatten(1, 2), signal, blocks.new_ones(1))
        return from_blocks(written.view_as(blocks))


class LatticeRnet(_LatticeNet):
    def __init__(self, width: int, depth: int, carriers: int) -> None:
        inputs = FEATURES_PER_CARRIER * carriers + 1
        super().__init__(inputs, width, depth, _COEFFICIENTS + 1, carriers)
        self.to_pixels = ToPixels(_scales(), _KEPT)
        with torch.no_grad():
            self.head.weight *= 0.1
            self.head.bias.zero_()

    def picture(self, features: Tensor) -> Tensor:
        """From `phase_features`, on the secret's grid: (N, rows, columns, features)."""
        evened, contrast = self._run(features).split(_COEFFICIENTS, dim=-1)
        gain = torch.exp(2 * torch.tanh(0.3 * contrast) * self.is_detail)
        difference: Tensor = self.to_pixels(evened * gain)
        return difference + 0.5

    def forward(self, images: Tensor) -> Tensor:
        """Without a key, for a secret of the containers' shape. It cannot say if there is none."""
        blocks = to_blocks(images).float()
        with torch.autocast(images.device.type, enabled=False):
            coefficients = self.carriers.read(blocks.flatten(1, 2))
            ordered, header = self.channel(coefficients.shape[1]).gather(coefficients)
            features = phase_features(self.carriers, ordered, header)
        return self.picture(features.unflatten(1, blocks.shape[1:3]))


def as_signal(symbols: Tensor) -> Signal:
    return Signal(*symbols.flatten(1, 2).chunk(2, dim=-1))


def _scales() -> Tensor:
    """They fall more slowly than a photo's spectrum, so that learning starts on what matters."""
    luma = 0.7 / (2 * frequencies()).clamp(min=1) ** 0.55
    luma[0] = 1.76
    return torch.cat([luma, luma / 3, luma / 3])


def _nearly_idle_layer(width: int) -> BlockLayer:
    """It adds little, and mostly from its own block, so that a deep net starts as a linear one."""
    layer = BlockLayer(width)
    with torch.no_grad():
        layer.project.weight *= 0.3
        layer.neighbours.weight *= 0.5
        layer.neighbours.weight[:, 0, 1, 1] += 0.7
    return layer
