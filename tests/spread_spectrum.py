"""A method and nets of any number of bits, which need no training.

The kept containers of watermark-1 were written with them, so their arithmetic must not change.
"""

from hashlib import shake_128

import numpy as np
import torch
from PIL import Image, ImageFilter
from torch import nn
from torch.nn import functional

from stego.lab.nets.base import Nets

from helpers import model_of

TILE = 64


def patterns(bits):
    """Signs (bits, TILE, TILE), in blocks of 2 by 2 pixels so that a JPEG keeps them."""
    stream = np.frombuffer(shake_128(b"spread").digest(bits * TILE**2 // 32), np.uint8)
    signs = 2.0 * np.unpackbits(stream).reshape(bits, TILE // 2, TILE // 2) - 1
    return signs.repeat(2, 1).repeat(2, 2).astype(np.float32)


class Net(nn.Module):
    size_multiple = TILE

    def __init__(self, bits, fixed_side):
        super().__init__()
        self.bits, self.fixed_side = bits, fixed_side
        self.patterns = nn.Parameter(torch.from_numpy(patterns(bits)).flatten(1))


class Hnet(Net):
    def forward(self, covers, bits):
        tile = ((2 * bits - 1) @ self.patterns).view(-1, 1, TILE, TILE) / self.bits**0.5
        return covers + 0.016 * tile.repeat(1, 1, covers.shape[2] // TILE, covers.shape[3] // TILE)


class Rnet(Net):
    def forward(self, images):
        grey = images.mean(1, keepdim=True)
        detail = (grey - functional.avg_pool2d(grey, 7, 1, 3, False, False)).clamp(-0.03, 0.03)
        tile = detail.unflatten(3, (-1, TILE)).unflatten(2, (-1, TILE)).mean((1, 2, 4))
        return tile.flatten(1) @ self.patterns.T


def spread_nets(bits, fixed_side=None):
    return model_of(Nets(Hnet(bits, fixed_side), Rnet(bits, fixed_side)))


class Spread:
    """A method of 64 bits, which stretches its patterns over the photo."""

    patterns = np.tile(patterns(64), (1, 3, 3))

    def hide(self, cover, bits):
        change = 0.5 * np.tensordot(2 * bits - 1, self.patterns, 1)
        stretched = np.asarray(Image.fromarray(change.astype("f")).resize(cover.size))
        levels = np.asarray(cover) + stretched[..., None]
        return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))

    def reveal(self, container):
        grey = container.convert("L").resize((3 * TILE, 3 * TILE))
        detail = np.asarray(grey, float) - np.asarray(grey.filter(ImageFilter.BoxBlur(3)))
        return np.tensordot(self.patterns, detail.clip(-8, 8), 2)
