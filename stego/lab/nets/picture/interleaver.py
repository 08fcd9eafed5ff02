"""From a secret's symbols to a container's blocks and back, with the header that leads them.

The header's five bytes give the gain and the secret's size, and show that one is there. Each is
encoded as a row of keyed random phases. In an unmarked photo, or with a wrong key, every row is
independent of what is read, so its fit is a mean of 51 random cosines.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from stego.formats.picture.format import (
    HEADER_SYMBOLS,
    LEVELS_PER_DOUBLING,
    MIN_FIT,
    TRAINING_LEVEL,
    WORD_SYMBOLS,
    WORD_VALUES,
    SymbolLayout,
)
from stego.lab.nets.picture.carriers import Carriers, Signal, header_step
from stego.lab.tensors import sent_to

FEATURES_PER_CARRIER = 4

# Weights at which a carrier goes all the way to its phase, and stays where it is.
_FULL, _IDLE = 30.0, -30.0
# The range of noise that Rnet tells apart, in steps of JPEG 50.
_MIN_NOISE, _MAX_NOISE = 0.1, 2.0

Number = int | Tensor
"""In a stage it is a tensor of one value."""


class HeaderWords(NamedTuple):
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
        return sizes * (self.fits.amin(dim=1, keepdim=True) >= MIN_FIT)


class Interleaver:
    """Scatters symbols over a whole cover, so that the change bears no trace of the secret."""

    def __init__(self, layout: SymbolLayout | Sequence[Tensor], device: torch.device) -> None:
        self._blocks = layout[0].shape[0]
        self._places, self._signs, self._codebook = (
            sent_to(torch.as_tensor(each), device) for each in layout
        )

    def scatter(self, symbols: Signal, level: Number, secret_size: Sequence[Number]) -> Signal:
        """Returns the picture's symbols and their header, in the order of the cover's blocks."""
        header = self._encode_header(level, secret_size)[: self._blocks, None]
        header = header.expand(symbols.phases.shape[0], -1, -1)
        phases = self._joined(header, symbols.phases, 0) * self._signs
        weights = self._joined(torch.full_like(header, _FULL), symbols.weights, _IDLE)
        places = self._places.expand_as(phases)
        return Signal(*(torch.empty_like(x).scatter(1, places, x) for x in (phases, weights)))

    def gather(self, coefficients: Tensor) -> tuple[Tensor, HeaderWords]:
        """Returns the carriers in the order of the secret's blocks, and their header."""
        ordered = coefficients.gather(1, self._places.expand_as(coefficients)) * self._signs
        return ordered, self._decode_header(ordered[..., 0].detach())

    def _joined(self, header: Tensor, picture: Tensor, rest: float) -> Tensor:
        filled = [
            functional.pad(part, (0, 0, 0, self._blocks - part.shape[1]), value=rest)
            for part in (header, picture)
        ]
        return torch.cat(filled, dim=-1)

    def _encode_header(self, level: Number, secret_size: Sequence[Number]) -> Tensor:
        sides = (byte for side in secret_size for byte in (side // WORD_VALUES, side % WORD_VALUES))
        words = enumerate([level, *sides])
        return torch.cat([self._codebook[n][word].flatten() for n, word in words])

    def _decode_header(self, coefficients: Tensor) -> HeaderWords:
        """Finds the likeliest words in the carrier (N, blocks). A small crop has fewer words."""
        codebook = self._codebook
        # Slices, since `split` is exported as a sequence, which TensorRT does not take.
        count = HEADER_SYMBOLS if torch.compiler.is_exporting() else coefficients.shape[1]
        starts = range(0, min(count, HEADER_SYMBOLS), WORD_SYMBOLS)
        first, *others = (coefficients[:, None, n : n + WORD_SYMBOLS] for n in starts)
        steps = header_step(gain_at(torch.arange(WORD_VALUES, device=codebook.device)))
        # The first word gives the step, so each of its values is tried with its own.
        best = [_fits(first / steps[:, None], codebook[0]).max(dim=-1)]
        step = steps[best[0].indices][:, None, None]
        best += [_fits(each / step, codebook[n]).max(dim=-1) for n, each in enumerate(others, 1)]
        fits, words = (torch.stack(each, dim=-1) for each in zip(*best, strict=True))
        return HeaderWords(words, fits)


def gain_at(levels: Tensor) -> Tensor:
    """Returns what the lattice's steps are multiplied by."""
    return torch.exp2((levels - TRAINING_LEVEL) / LEVELS_PER_DOUBLING)


def _fits(phases: Tensor, rows: Tensor) -> Tensor:
    return (phases - rows[:, : phases.shape[-1]]).mul_(math.tau).cos_().mean(dim=-1)


def phase_features(carriers: Carriers, ordered: Tensor, header: HeaderWords) -> Tensor:
    """Returns Rnet's input: each phase's first two harmonics, faded by its noise, and the noise."""
    noise = (header.noise / carriers.jpeg_steps[0]).clamp(_MIN_NOISE, _MAX_NOISE)[:, None, None]
    angles = math.tau * ordered[..., 1:] / carriers.steps(header.gains)[..., 1:]
    spread = math.tau * noise * carriers.jpeg_steps / carriers.steps(torch.ones_like(header.gains))
    fade = torch.exp(-spread[..., 1:].square() / 24)
    orders = ((angles, fade), (2 * angles, fade**4))
    harmonics = [wave(each) * faded for each, faded in orders for wave in (torch.sin, torch.cos)]
    return torch.cat([*harmonics, (noise.log() + 0.5).expand(-1, ordered.shape[1], 1)], dim=-1)
