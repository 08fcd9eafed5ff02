"""The header: five bytes that give the gain and the secret's size, and show that one is there.

Each byte is spelt by a row of keyed random phases. In an unmarked photo, or with a wrong key,
every row is independent of what is read, so its fit is a mean of 51 random cosines.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from stego.models.lattice.carriers import header_step
from stego.models.lattice.layout import HEADER_SYMBOLS, WORD_SYMBOLS, WORD_VALUES

MAX_SIDE = WORD_VALUES**2 - 1

TRAINING_LEVEL = 170
_LEVELS_PER_DOUBLING = 80

# By Chernoff's bound, chance gets all five words this far in (256 exp(-51 x 0.45^2))^5 < 1e-10.
_LEAST_FIT = 0.45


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

    def secret_size(self) -> tuple[int, int] | None:
        """Of the first picture; None if it holds no header."""
        if not (self.fits[0] >= _LEAST_FIT).all():
            return None
        width, height = (high * WORD_VALUES + low for high, low in self.words[0, 1:].view(2, 2))
        return int(width), int(height)


def gain_at(levels: Tensor) -> Tensor:
    """What the lattice's steps are multiplied by."""
    return torch.exp2((levels - TRAINING_LEVEL) / _LEVELS_PER_DOUBLING)


def spell(codebook: Tensor, level: int, secret_size: tuple[int, int]) -> Tensor:
    """The header's phases."""
    words = [level, *(byte for side in secret_size for byte in divmod(side, WORD_VALUES))]
    return torch.cat([rows[word] for rows, word in zip(codebook, words, strict=True)])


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
