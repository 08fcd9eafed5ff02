"""From a secret's symbols to a container's blocks, and back."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from stego.models.lattice.carriers import Carriers, Signal
from stego.models.lattice.header import Reading, Sides, read_header, spell
from stego.payload.layout import Layout
from stego.tensors import sent_to

# Weights at which a carrier goes all the way to its phase, and stays where it is.
_FULL, _IDLE = 30.0, -30.0
# The range of noise that Rnet tells apart, in steps of JPEG 50.
_LEAST_NOISE, _MOST_NOISE = 0.1, 2.0

FEATURES_PER_CARRIER = 4


class Channel:
    """Scatters symbols over a whole cover, so that the change bears no trace of the secret."""

    def __init__(self, layout: Layout | Sequence[Tensor], device: torch.device) -> None:
        self._blocks = layout[0].shape[0]
        self._places, self._signs, self._codebook = (
            sent_to(torch.as_tensor(each), device) for each in layout
        )

    def scatter(self, symbols: Signal, level: int, secret_size: Sides) -> Signal:
        """The picture's symbols and their header, in the order of the cover's blocks."""
        header = spell(self._codebook, level, secret_size)[: self._blocks, None]
        header = header.expand(symbols.phases.shape[0], -1, -1)
        phases = self._joined(header, symbols.phases, 0) * self._signs
        weights = self._joined(torch.full_like(header, _FULL), symbols.weights, _IDLE)
        places = self._places.expand_as(phases)
        return Signal(*(torch.empty_like(x).scatter(1, places, x) for x in (phases, weights)))

    def _joined(self, header: Tensor, picture: Tensor, rest: float) -> Tensor:
        filled = [
            functional.pad(part, (0, 0, 0, self._blocks - part.shape[1]), value=rest)
            for part in (header, picture)
        ]
        return torch.cat(filled, dim=-1)

    def gather(self, coefficients: Tensor) -> tuple[Tensor, Reading]:
        """The carriers in the order of the secret's blocks, and what their header says."""
        ordered = coefficients.gather(1, self._places.expand_as(coefficients)) * self._signs
        return ordered, read_header(self._codebook, ordered[..., 0].detach())


def phase_features(carriers: Carriers, ordered: Tensor, header: Reading) -> Tensor:
    """Rnet's input: each phase's first two harmonics, faded by its noise, and that noise."""
    noise = (header.noise / carriers.jpeg_steps[0]).clamp(_LEAST_NOISE, _MOST_NOISE)[:, None, None]
    angles = (math.tau * ordered / carriers.steps(header.gains))[..., 1:]
    spread = math.tau * noise * carriers.jpeg_steps / carriers.steps(torch.ones_like(header.gains))
    fade = torch.exp(-spread[..., 1:].square() / 24)
    harmonics = [
        wave(n * angles) * fade ** (n * n) for n in (1, 2) for wave in (torch.sin, torch.cos)
    ]
    return torch.cat([*harmonics, (noise.log() + 0.5).expand(-1, ordered.shape[1], 1)], dim=-1)
