"""The header: five bytes that give the gain and the secret's size, and show that one is there.

Each byte is spelt by a row of keyed random phases. In an unmarked photo, or with a wrong key,
every row is independent of what is read, so its fit is a mean of 51 random cosines.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from stego.models.lattice.carriers import header_step
from stego.payload.layout import HEADER_SYMBOLS, WORD_SYMBOLS, WORD_VALUES

TRAINING_LEVEL = 170
_LEVELS_PER_DOUBLING = 80

# By Chernoff's bound, chance gets all five words this far in (256 exp(-51 x 0.45^2))^5 < 1e-10.
_LEAST_FIT = 0.45

Sides = Sequence[int] | Sequence[Tensor]
"""Width and height. They are tensors in an exported graph."""


class Reading(NamedTuple):
    """What a header says, for each picture of a batch."""

    words: Tensor
    fits: Tensor
    """Each word's mean cosine between the phases read and its own: 1 without noise."""

    @property
    def gains(self) -> Tensor:
        return gain_at(self.words[:, 0])

    @property
    def noise(self) -> Tensor:
        """The width of the even noise that would give this fit, in grey levels, at a gain of 1."""
        variance = -2 * self.fits[:, 0].clamp(0.1, 0.9999).log() / math.tau**2
        return (12 * variance).sqrt() * header_step(self.gains) / self.gains

    @property
    def secret_sizes(self) -> Tensor:
        """(N, 2): width and height, or zeros for a picture that holds no header."""
        sizes = self.words[:, 1::2] * WORD_VALUES + self.words[:, 2::2]
        return sizes * (self.fits.amin(dim=1, keepdim=True) >= _LEAST_FIT)


def gain_at(levels: Tensor) -> Tensor:
    """What the lattice's steps are multiplied by."""
    return torch.exp2((levels - TRAINING_LEVEL) / _LEVELS_PER_DOUBLING)


def spell(codebook: Tensor, level: int, secret_size: Sides) -> Tensor:
    """The header's phases."""
    sides = (byte for side in secret_size for byte in (side // WORD_VALUES, side % WORD_VALUES))
    return torch.cat([codebook[n][word].flatten() for n, word in enumerate([level, *sides])])


def read_header(codebook: Tensor, coefficients: Tensor) -> Reading:
    """The likeliest words, for the header's carrier (N, blocks). A small crop has fewer words."""
    first, *others = coefficients[:, :HEADER_SYMBOLS, None].mT.split(WORD_SYMBOLS, dim=-1)
    steps = header_step(gain_at(torch.arange(WORD_VALUES, device=codebook.device)))
    # The first word gives the step, so each of its values is tried with its own.
    best = [_fits(first / steps[:, None], codebook[0]).max(dim=-1)]
    step = steps[best[0].indices][:, None, None]
    best += [_fits(each / step, codebook[n]).max(dim=-1) for n, each in enumerate(others, 1)]
    fits, words = (torch.stack(each, dim=-1) for each in zip(*best, strict=True))
    return Reading(words, fits)


def _fits(phases: Tensor, rows: Tensor) -> Tensor:
    return torch.cos(math.tau * (phases - rows[:, : phases.shape[-1]])).mean(dim=-1)
