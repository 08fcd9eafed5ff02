"""The luma coefficients that carry symbols: reading their phases, and moving them to new ones.

A coefficient's phase is its value in steps, modulo 1. Blocks are (..., 192), from 0 to 1, and
coefficients are in grey levels. The first carrier holds the header, and the others the picture.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from stego.images.geometry import BLOCK
from stego.lab.colour import rgb_to_ycbcr_matrix
from stego.lab.nets.block_transform import block_dct, frequencies

# Each carrier's place in a block, and its step at JPEG 50: the finest, less the block's mean.
_JPEG_STEPS = {
    18: 16, 2: 10, 1: 11, 8: 12, 9: 12, 17: 13, 10: 14, 16: 14, 24: 14, 3: 16, 25: 17, 32: 18,
    11: 19, 26: 22, 33: 22, 4: 24, 19: 24, 40: 24, 12: 26, 27: 29, 41: 35, 34: 37, 5: 40, 20: 40,
}  # fmt: skip
MAX_CARRIERS = len(_JPEG_STEPS) - 1

_PICTURE_STEP = 44.0
_HEADER_STEP = 48.0

# SSIM's window and its constant for contrast: a cheap and tried model of what texture hides.
_WINDOW_SIGMA = 1.5
_FLAT_VARIANCE = (0.03 * 255) ** 2
# How much more a move costs on flat colour than in texture.
_MASKING = 5.3

# Pixels are kept this many deviations of the signal away from black and white.
_HEADROOM = 0.5
# Each round makes up for what clipping took. The middle ones overshoot, as half is clipped again.
_CLIPPING_ROUNDS = (1, 1.9, 1.9, 1.9, 1.3)


class Signal(NamedTuple):
    """What each carrier should say: (..., blocks, carriers)."""

    phases: Tensor
    weights: Tensor
    """How much a symbol matters, as a logarithm. A carrier moves further for a weightier one."""


class Carriers(nn.Module):
    to_luma: Tensor
    to_grey: Tensor
    contrast: Tensor
    jpeg_steps: Tensor

    def __init__(self, picture_carriers: int) -> None:
        super().__init__()
        self.count = 1 + picture_carriers
        places = list(_JPEG_STEPS)[: self.count]
        order = [*places, *(place for place in range(BLOCK**2) if place not in places)]
        dct = block_dct()[order]
        frequency = frequencies()[order] * math.pi / BLOCK
        constants = {
            "to_luma": torch.kron(rgb_to_ycbcr_matrix()[:1], dct).T * 255,
            "to_grey": dct[: self.count].repeat(1, 3) / 255,
            # The share of each coefficient's energy that a small window sees as contrast.
            "contrast": 1 - torch.exp(-((_WINDOW_SIGMA * frequency) ** 2)),
            "jpeg_steps": torch.tensor([_JPEG_STEPS[place] for place in places]),
        }
        for name, value in constants.items():
            self.register_buffer(name, value.float().contiguous(), persistent=False)

    def read(self, blocks: Tensor) -> Tensor:
        return blocks @ self.to_luma[:, : self.count]

    def steps(self, gains: Tensor) -> Tensor:
        """Returns the steps (N, 1, carriers), for a gain per picture."""
        gains = gains[:, None, None]
        picture = _PICTURE_STEP * (self.jpeg_steps[1:] / self.jpeg_steps[0]) ** 0.15
        return torch.cat([header_step(gains), gains * picture], dim=-1)

    def write(self, blocks: Tensor, signal: Signal, gains: Tensor) -> Tensor:
        """Returns `blocks` (N, blocks, 192), with each carrier moved towards its phase."""
        steps = self.steps(gains)
        hosts = self.read(blocks)
        # No dither: a flat block's coefficients are near 0, and so are most phases, which keeps
        # the moves small where they would show.
        offsets = signal.phases - hosts / steps
        flatness = _FLAT_VARIANCE / self._masking_variance(blocks)
        cost = 1 + _MASKING * flatness * self.contrast[: self.count]
        moves = (offsets - offsets.round()) * steps * torch.sigmoid(signal.weights - cost.log())
        with torch.no_grad():
            room = _HEADROOM * moves.norm(dim=-1, keepdim=True) / (BLOCK * 255)
            result = blocks.maximum(room).minimum(1 - room).flatten(0, -2)
            targets = (hosts + moves).flatten(0, -2)
            for share in _CLIPPING_ROUNDS:
                result.addmm_(targets - self.read(result), self.to_grey, alpha=share).clamp_(0, 1)
        if moves.requires_grad:  # Adds zeros, with the gradient that the moves have unclipped.
            result = result.addmm((moves - moves.detach()).flatten(0, -2), self.to_grey)
        return result.view_as(blocks)

    def grain(self, containers: Tensor, covers: Tensor) -> Tensor:
        """Measures how plainly the change shows in these blocks, from 0 to 1: about 1 - SSIM."""
        noise = self._variance(containers - covers)
        return (noise / (noise + self._masking_variance(covers))).mean()

    def _masking_variance(self, blocks: Tensor) -> Tensor:
        return _FLAT_VARIANCE + 2 * self._variance(blocks)

    def _variance(self, blocks: Tensor) -> Tensor:
        return (blocks @ self.to_luma).square() @ self.contrast[:, None] / BLOCK**2


def header_step(gains: Tensor) -> Tensor:
    """Returns a step that follows the gain only in part, so the header outlasts a faint picture."""
    return _HEADER_STEP * gains.sqrt()
