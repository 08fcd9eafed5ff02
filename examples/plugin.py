"""Parts of several kinds, as a researcher might write them. docs/plugins.md puts them to work.

stego train --plugin plugin.py --config blocks --set model.kind=twin
"""

import math

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

import stego

CELL = 4


class Half(nn.Module):
    size_multiple = CELL

    def __init__(self, eye: nn.Module, inputs: int, width: int) -> None:
        super().__init__()
        self.eye = eye
        self.body = nn.Sequential(
            nn.Conv2d(inputs * width, width, 3, padding=1),
            nn.GELU(),
            nn.Conv2d(width, 3 * CELL**2, 1),
            nn.PixelShuffle(CELL),
        )

    def read(self, *pictures: Tensor) -> Tensor:
        output: Tensor = self.body(torch.cat([self.eye(4 * x - 2) for x in pictures], dim=1))
        return output.float()


class Hnet(Half):
    def forward(self, covers: Tensor, secrets: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        containers = covers + 0.1 * self.read(covers, secrets)
        # A term of the net's own, which is added to the loss and logged as loss_clipped.
        return containers, {"clipped": functional.mse_loss(containers, containers.clamp(0, 1))}


class Rnet(Half):
    def forward(self, images: Tensor) -> Tensor:
        return 0.5 + self.read(images)


@stego.register_model("twin")
def twin(width: int = 48) -> tuple[nn.Module, nn.Module]:
    """Hnet and Rnet see through the same first layer."""
    eye = nn.Conv2d(3, width, CELL, stride=CELL)
    return Hnet(eye, 2, width), Rnet(eye, 1, width)


@stego.register_loss("charbonnier")
def charbonnier(output: Tensor, target: Tensor, eps: float = 1e-3) -> Tensor:
    return ((output - target).square() + eps**2).sqrt().mean()


@stego.register_attack("darken")
def darken(images: Tensor, power: float = 1.5) -> Tensor:
    return images.clamp(min=1e-6) ** power


@stego.register_sampler("stripes")
class Stripes:
    def __init__(self, size: int, count: int = 4) -> None:
        self.angles = torch.linspace(0, 2 * math.pi * count, size)

    def sample(self, n: int) -> tuple[Tensor, None]:
        # From torch's generator, which each step seeds, so a resumed run draws the same.
        across, down, shift = torch.rand(3, n, 1, 1, 1)
        phases = across * self.angles + down * self.angles[:, None] + 2 * math.pi * shift
        return 0.5 + phases.sin() * (torch.rand(n, 3, 1, 1) - 0.5), None


@stego.register_metric("mae")
def mae(output: Image.Image, target: Image.Image) -> float:
    return float(np.abs(np.asarray(output, float) - np.asarray(target, float)).mean())


@stego.register_method("chequer")
class Chequer:
    """Adds the secret as the strength of a fine chequerboard."""

    def __init__(self, gain: float = 12) -> None:
        self.gain = gain

    def hide(self, cover: Image.Image, secret: Image.Image) -> Image.Image:
        change = self._board(cover) * (np.asarray(secret) / 255 - 0.5)
        return self._picture(np.asarray(cover) + change)

    def reveal(self, container: Image.Image) -> Image.Image:
        signal = np.asarray(container) * self._board(container) / self.gain**2
        # Over whole squares of 4x4 pixels, most of the cover cancels out.
        return self._picture(255 * (self._in_squares(signal) + 0.5))

    def _board(self, image: Image.Image) -> np.typing.NDArray[np.float64]:
        signs = (-1.0) ** np.indices((image.height, image.width)).sum(axis=0)
        return np.asarray(self.gain * signs[..., None])

    def _in_squares(self, values: np.typing.NDArray[np.float64]) -> np.typing.NDArray[np.float64]:
        height, width = (side // CELL for side in values.shape[:2])
        squares = values[: height * CELL, : width * CELL].reshape(height, CELL, width, CELL, 3)
        return np.asarray(squares.mean(axis=(1, 3)))

    def _picture(self, levels: np.typing.NDArray[np.float64]) -> Image.Image:
        return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))
