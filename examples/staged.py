"""A watermark net in TrustMark's manner, small enough for a CPU. docs/stages.md trains it.

The nets work at one size. Hnet scales its change to the photo, and Rnet scales the photo down.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

import stego

SIDE = 64
CELL = 4
GRID = SIDE // CELL


def layer(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, stride + 2, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.GELU())


def at_working_size(images: Tensor) -> Tensor:
    if images.shape[-2:] != (SIDE, SIDE):
        images = functional.interpolate(images, (SIDE, SIDE), mode="bilinear", antialias=True)
    return 2 * images - 1


class Hnet(nn.Module):
    def __init__(self, bits: int, width: int) -> None:
        super().__init__()
        self.look = nn.Sequential(layer(3, width, 2), layer(width, width, 2))
        self.spread = nn.Linear(bits, 8 * GRID**2)
        self.mix = nn.Sequential(layer(width + 8, width), layer(width, width))
        self.paint = nn.Sequential(nn.Conv2d(width, CELL**2, 3, padding=1), nn.PixelShuffle(CELL))

    def forward(self, covers: Tensor, bits: Tensor) -> Tensor:
        message = self.spread(2 * bits - 1).view(-1, 8, GRID, GRID)
        features = self.mix(torch.cat([self.look(at_working_size(covers)), message], dim=1))
        change = 0.1 * self.paint(features).float()
        return covers + functional.interpolate(change, covers.shape[-2:], mode="bilinear")


class Rnet(nn.Module):
    def __init__(self, bits: int, width: int) -> None:
        super().__init__()
        self.bits = bits
        self.body = nn.Sequential(layer(1, width), layer(width, width, 2), layer(width, 8, 2))
        self.head = nn.Linear(8 * GRID**2, bits)

    def forward(self, images: Tensor) -> Tensor:
        grey = at_working_size(images).mean(dim=1, keepdim=True)
        detail = grey - functional.avg_pool2d(grey, 5, 1, 2, count_include_pad=False)
        logits: Tensor = self.head(self.body(torch.tanh(8 * detail)).flatten(1))
        return logits


@stego.register_model("staged")
def staged(bits: int = 32, width: int = 32) -> tuple[nn.Module, nn.Module]:
    return Hnet(bits, width), Rnet(bits, width)
