"""The lattice Hnet and Rnet. Hnet's layers see only the secret, and Rnet's only phases.

Showing Hnet the cover gains only 0.1 dB. Mixing symbols across blocks evens out their range, and
loses 1 dB. The step does not follow the texture, since JPEG's noise would reach it too, and busy
blocks get no more symbols, which is slower to learn and no better.
"""

import hashlib
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from stego.config.fields import Int
from stego.formats.picture.format import (
    MAX_SIDE,
    TRAINING_LEVEL,
    WORD_SYMBOLS,
    WORD_VALUES,
    WORDS,
    draw_layout,
)
from stego.images.geometry import BLOCK, Size
from stego.lab.nets.base import BATCH, Axis, Input, ModelSettings, Net, Nets, Stage
from stego.lab.nets.block_transform import (
    ToCoefficients,
    ToPixels,
    frequencies,
    from_blocks,
    to_blocks,
)
from stego.lab.nets.layers import BlockLayer, Depth, Width
from stego.lab.nets.picture.carriers import MAX_CARRIERS, Carriers, Signal
from stego.lab.nets.picture.interleaver import (
    FEATURES_PER_CARRIER,
    HeaderWords,
    Interleaver,
    Number,
    gain_at,
    phase_features,
)
from stego.lab.tensors import in_fp32
from stego.runtime.contract import Contract

_PHASE_SCALE = 0.15
# Carriers start by moving most of the way: one that starts idle never learns to say anything.
_FIRST_WEIGHT = 3.0
# All of luma, and the chroma that 4:2:0 keeps: as many as 20 symbols can use, and more.
_LOW = (torch.arange(BLOCK**2) % BLOCK < 4) & (torch.arange(BLOCK**2) < 4 * BLOCK)
_KEPT = torch.cat([torch.ones_like(_LOW), _LOW, _LOW])
_COEFFICIENTS = int(_KEPT.sum())

_ROWS, _COLUMNS, _BLOCKS = Axis("rows", 32), Axis("columns", 48), Axis("blocks", 32 * 48)
_HEIGHT, _WIDTH = Axis("height", 32 * BLOCK), Axis("width", 48 * BLOCK)


@lru_cache(maxsize=4)
def _training_layout(blocks: int, carriers: int, device: torch.device) -> tuple[Tensor, ...]:
    """Each step asks for the same one. It has no fingerprint, which changes with the weights."""
    with torch.inference_mode(False):
        layout = draw_layout(b"", None, blocks, carriers)
        return tuple(torch.as_tensor(part).to(device) for part in layout)


class LatticeSettings(ModelSettings):
    kind: Literal["lattice"] = "lattice"
    """The best nets for JPEG, with strengths and keys. Crops are multiples of 8."""
    width: Width = 128
    """Features per 8x8 block."""
    depth: Depth = 2
    """Hnet's layers. Each one sees one block further."""
    rnet_depth: Depth = 4
    """Rnet's layers."""
    carriers: Annotated[Int, Field(ge=1, le=MAX_CARRIERS)] = 20
    """Coefficients in each block that carry the picture. Fewer suit a harsher JPEG."""

    def build(self) -> Nets:
        hnet = LatticeHnet(self.width, self.depth, self.carriers)
        return Nets(hnet, LatticeRnet(self.width, self.rnet_depth, self.carriers, hnet.fingerprint))


class _LatticeNet(Net):
    is_detail: Tensor
    fingerprint: Callable[[], bytes]

    def __init__(self, inputs: int, width: int, depth: int, outputs: int, carriers: int) -> None:
        super().__init__(Contract(size_multiple=BLOCK, format="picture-1"))
        self.carriers = Carriers(carriers)
        self.stem = nn.Linear(inputs, width)
        self.layers = nn.Sequential(*(_nearly_idle_layer(width) for _ in range(depth)))
        self.head = nn.Linear(width, outputs)
        is_detail = (frequencies() > 0).repeat(3)[_KEPT].float()
        self.register_buffer("is_detail", is_detail, persistent=False)

    def _run(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.layers(self.stem(inputs)))
        return outputs.float()

    def draw(self, count: int, size: Size, device: torch.device) -> dict[str, Any]:
        blocks = size[0] * size[1] // BLOCK**2
        return {"layout": _training_layout(blocks, self.carriers.count, device)}

    def _interleaver(self, blocks: int, layout: Sequence[Tensor] | None) -> Interleaver:
        """Returns the interleaver for containers without a key."""
        count, device = self.carriers.count, self.head.weight.device
        if layout is not None:
            return Interleaver(layout, device)
        if self.training:
            return Interleaver(_training_layout(blocks, count, device), device)
        return Interleaver(draw_layout(self.fingerprint(), None, blocks, count), device)

    def _layout_inputs(self) -> dict[str, Input]:
        """Describes the layout, which is an input because no graph can compute its hash."""
        return {
            "places": Input(_BLOCKS, self.carriers.count, dtype=torch.int64),
            "signs": Input(_BLOCKS, self.carriers.count),
            "codebook": Input(WORDS, WORD_VALUES, WORD_SYMBOLS),
        }


class LatticeHnet(_LatticeNet):
    scales: Tensor

    def __init__(self, width: int, depth: int, carriers: int) -> None:
        super().__init__(_COEFFICIENTS + 1, width, depth, 2 * carriers, carriers)
        self.to_coefficients = ToCoefficients(_scales(), _KEPT)
        self.register_buffer("scales", _scales()[_KEPT].float(), persistent=False)
        with torch.no_grad():
            self.head.weight[carriers:] *= 0.1

    def symbols(self, secrets: Tensor) -> Tensor:
        """Returns (N, rows, columns, each carrier's phase and then each one's weight)."""
        coefficients = self.to_coefficients(secrets)
        # Blocks differ in contrast a hundredfold. Its root is taken out, and given apart.
        energy = 5 * (coefficients * self.is_detail * self.scales).square().sum(-1, True) + 0.02
        evened = coefficients * energy ** (-self.is_detail / 4)
        phases, weights = self._run(torch.cat([evened, energy.log() / 2], dim=-1)).chunk(2, dim=-1)
        return torch.cat([phases * _PHASE_SCALE, weights + _FIRST_WEIGHT], dim=-1)

    def forward(
        self, covers: Tensor, secrets: Tensor, layout: Sequence[Tensor] | None = None
    ) -> Tensor:
        """Hides without a key, and at one gain for all covers: about the normal strength."""
        size = min(secrets.shape[-1], MAX_SIDE), min(secrets.shape[-2], MAX_SIDE)
        interleaver = self._interleaver(covers.shape[2:].numel() // BLOCK**2, layout)
        return self._hide(covers, secrets, interleaver, size)

    def _hide(
        self, covers: Tensor, secrets: Tensor, interleaver: Interleaver, size: Sequence[Number]
    ) -> Tensor:
        symbols = Signal(*self.symbols(secrets).flatten(1, 2).chunk(2, dim=-1))
        with in_fp32(covers):
            signal = interleaver.scatter(symbols, TRAINING_LEVEL, size)
            return self._written(covers, signal, symbols.phases.new_ones(1))

    def _written(self, covers: Tensor, signal: Signal, gains: Tensor) -> Tensor:
        blocks = to_blocks(covers).float()
        return from_blocks(self.carriers.write(blocks.flatten(1, 2), signal, gains).view_as(blocks))

    def fingerprint(self) -> bytes:
        """Returns what keys the layout, so that other weights find nothing rather than nonsense."""
        weights = self.head.weight.float().numpy(force=True).astype("<f4")
        return hashlib.sha256(weights.tobytes()).digest()

    def constants(self) -> dict[str, Any]:
        return {
            "carriers": self.carriers.count,
            "fingerprint": self.fingerprint().hex(),
            "hnet_depth": len(self.layers),
        }

    def stages(self) -> dict[str, Stage]:
        def hide(covers: Tensor, secrets: Tensor, size: Tensor, *layout: Tensor) -> Tensor:
            return self._hide(
                covers, secrets, Interleaver(layout, size.device), (size[:1], size[1:])
            )

        def scatter(
            phases: Tensor, weights: Tensor, level: Tensor, size: Tensor, *layout: Tensor
        ) -> tuple[Tensor, ...]:
            interleaver = Interleaver(layout, size.device)
            return tuple(interleaver.scatter(Signal(phases, weights), level, (size[:1], size[1:])))

        def write(covers: Tensor, phases: Tensor, weights: Tensor, level: Tensor) -> Tensor:
            signal = Signal(phases.flatten(1, 2), weights.flatten(1, 2))
            return self._written(covers, signal, gain_at(level))

        def grain(containers: Tensor, covers: Tensor) -> Tensor:
            return self.carriers.grain(to_blocks(containers), to_blocks(covers))

        count, image = self.carriers.count, Input(1, 3, _HEIGHT, _WIDTH)
        secrets = Input(BATCH, 3, Axis("secret_height", 160), Axis("secret_width", 192))
        level, size = {"level": Input(1, dtype=torch.int64)}, Input(2, dtype=torch.int64)
        placing = {"secret_size": size, **self._layout_inputs()}
        hiding = {"covers": Input(BATCH, 3, _HEIGHT, _WIDTH), "secrets": secrets, **placing}
        symbols = dict.fromkeys(Signal._fields, Input(1, Axis("symbols", 480), count - 1))
        signal = dict.fromkeys(Signal._fields, Input(1, _ROWS, _COLUMNS, count))
        return {
            "hnet": Stage(hide, hiding, ["containers"]),
            "symbols": Stage(self.symbols, {"secrets": image}, ["symbols"]),
            "scatter": Stage(scatter, symbols | level | placing, ["all_phases", "all_weights"]),
            "write": Stage(write, {"covers": image, **signal, **level}, ["containers"]),
            "grain": Stage(grain, {"containers": image, "covers": image}, ["grain"]),
        }


class LatticeRnet(_LatticeNet):
    def __init__(
        self, width: int, depth: int, carriers: int, fingerprint: Callable[[], bytes]
    ) -> None:
        """`fingerprint` is Hnet's, without which `forward` could not find its symbols."""
        inputs = FEATURES_PER_CARRIER * carriers + 1
        super().__init__(inputs, width, depth, _COEFFICIENTS + 1, carriers)
        self.fingerprint = fingerprint
        self.to_pixels = ToPixels(_scales(), _KEPT)
        with torch.no_grad():
            self.head.weight *= 0.1
            self.head.bias.zero_()

    def _picture(self, features: Tensor) -> Tensor:
        """Decodes `phase_features` on the secret's grid: (N, rows, columns, features)."""
        evened, contrast = self._run(features).split(_COEFFICIENTS, dim=-1)
        gain = torch.exp(2 * torch.tanh(0.3 * contrast) * self.is_detail)
        difference: Tensor = self.to_pixels(evened * gain)
        return difference + 0.5

    def forward(self, images: Tensor, layout: Sequence[Tensor] | None = None) -> Tensor:
        """Reveals an unkeyed secret of the containers' shape. It cannot say if there is none."""
        with in_fp32(images):
            coefficients = self._coefficients(images)
            interleaver = self._interleaver(coefficients.shape[1:3].numel(), layout)
            features = phase_features(
                self.carriers, *interleaver.gather(coefficients.flatten(1, 2))
            )
        return self._picture(features.unflatten(1, coefficients.shape[1:3]))

    def _coefficients(self, images: Tensor) -> Tensor:
        return self.carriers.read(to_blocks(images).float())

    def constants(self) -> dict[str, Any]:
        return {"rnet_depth": len(self.layers)}

    def stages(self) -> dict[str, Stage]:
        def reveal(images: Tensor, grid: Tensor, *layout: Tensor) -> tuple[Tensor, Tensor]:
            coefficients = self._coefficients(images).flatten(1, 2)
            ordered, header = Interleaver(layout, images.device).gather(coefficients)
            features = phase_features(self.carriers, ordered, header)
            return self._picture(features[:, grid]), header.secret_sizes

        def gather(coefficients: Tensor, *layout: Tensor) -> tuple[Tensor, ...]:
            ordered, header = Interleaver(layout, coefficients.device).gather(coefficients)
            return ordered, *header, header.secret_sizes

        def picture(ordered: Tensor, words: Tensor, fits: Tensor) -> Tensor:
            features = phase_features(
                self.carriers, ordered.flatten(1, 2), HeaderWords(words, fits)
            )
            return self._picture(features.unflatten(1, ordered.shape[1:3]))

        count, layout = self.carriers.count, self._layout_inputs()
        grid = Input(Axis("rows", 20), Axis("columns", 24), dtype=torch.int64)
        revealing = {"images": Input(BATCH, 3, _HEIGHT, _WIDTH), "grid": grid, **layout}
        gathering = {"coefficients": Input(1, _BLOCKS, count), **layout}
        header = {"words": Input(1, WORDS, dtype=torch.int64), "fits": Input(1, WORDS)}
        ordered = {"ordered": Input(1, _ROWS, _COLUMNS, count), **header}
        return {
            "rnet": Stage(reveal, revealing, ["revealed", "secret_sizes"]),
            "read": Stage(self._coefficients, {"images": Input(1, 3, _HEIGHT, _WIDTH)}, ["read"]),
            "gather": Stage(gather, gathering, [*ordered, "secret_sizes"]),
            "picture": Stage(picture, ordered, ["revealed"]),
        }


def _scales() -> Tensor:
    """Returns scales flatter than a photo's spectrum, so that learning starts on what matters."""
    luma = 0.7 / (2 * frequencies()).clamp(min=1) ** 0.55
    luma[0] = 1.76
    return torch.cat([luma, luma / 3, luma / 3])


def _nearly_idle_layer(width: int) -> BlockLayer:
    """Returns a layer that adds little, mostly from its own block: a deep net starts linear."""
    layer = BlockLayer(width)
    with torch.no_grad():
        layer.project.weight *= 0.3
        layer.neighbours.weight *= 0.5
        layer.neighbours.weight[:, 0, 1, 1] += 0.7
    return layer
