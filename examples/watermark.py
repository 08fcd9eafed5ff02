"""A net and a method that hide bits.

docs/watermarks.md compares them, and docs/own-watermarks.md marks photos with the net.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageFilter
from torch import Tensor, nn

import stego

TILE = 32


def two_layers(width: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, width, 3, padding=1), nn.GELU(), nn.Conv2d(width, 1, 3, padding=1)
    )


class Hnet(nn.Module):
    """Repeats one tile over the photo, as strongly as each place can bear."""

    size_multiple = TILE

    def __init__(self, bits: int, fixed_side: int | None) -> None:
        super().__init__()
        self.fixed_side = fixed_side
        self.tile, self.mask = nn.Linear(bits, TILE**2), two_layers(8)

    def forward(self, covers: Tensor, bits: Tensor) -> Tensor:
        tiles = self.tile(2 * bits - 1).view(-1, 1, TILE, TILE)
        tiled = tiles.repeat(1, 1, covers.shape[2] // TILE, covers.shape[3] // TILE)
        containers: Tensor = covers + 0.05 * self.mask(covers).sigmoid() * tiled
        return containers


class Rnet(nn.Module):
    size_multiple = TILE

    def __init__(self, bits: int, fixed_side: int | None) -> None:
        super().__init__()
        self.fixed_side = fixed_side
        self.bits, self.head = bits, nn.Linear(TILE**2, bits)

    def forward(self, images: Tensor) -> Tensor:
        grey = images.mean(1, keepdim=True)
        detail = torch.tanh(30 * (grey - nn.functional.avg_pool2d(grey, 5, 1, 2, False, False)))
        tile = detail.unflatten(3, (-1, TILE)).unflatten(2, (-1, TILE)).mean((1, 2, 4))
        logits: Tensor = self.head(4 * tile.flatten(1))
        return logits


@stego.register_model("tiles")
def tiles(bits: int = 48, side: int | None = None) -> tuple[nn.Module, nn.Module]:
    """With a `side`, the nets get every photo scaled to a square of that size."""
    return Hnet(bits, side), Rnet(bits, side)


@stego.register_method("spread", bits=100)
class Spread:
    """Spread spectrum: each bit adds or subtracts a random pattern, stretched over the photo."""

    def __init__(self, gain: float = 0.25) -> None:
        self.gain = gain
        self.patterns = np.random.default_rng(0).choice([-1.0, 1.0], (100, 192, 192))

    def hide(self, cover: Image.Image, bits: NDArray[np.int64]) -> Image.Image:
        change = self.gain * np.tensordot(2 * bits - 1, self.patterns, 1)
        stretched = np.asarray(Image.fromarray(change.astype("f")).resize(cover.size))
        levels = np.asarray(cover) + stretched[..., None]
        return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))

    def reveal(self, container: Image.Image) -> NDArray[np.float64]:
        grey = container.convert("L").resize((192, 192))
        detail = np.asarray(grey, float) - np.asarray(grey.filter(ImageFilter.BoxBlur(1)))
        return np.tensordot(self.patterns, detail.clip(-3, 3), 2)
