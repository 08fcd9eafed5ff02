"""The lattice's step, and finding it again from the coefficients alone.

A 1 is a quarter of a step above a whole number of steps, and a 0 a quarter below. Nothing spells
the step out: the strength, the cover and any later change of contrast all scale it alike.
"""

import math

import torch
from torch import Tensor

from stego.models.message.waves import SIDE

_NOMINAL_PSNR = 44
# Shares of the nominal step: a subtle text on white, dimmed, and a strong one, brightened.
_LEAST, _MOST = 0.3, 2.4
_CANDIDATES = 520
# Flat cells fit a third of the step as well as the step itself.
_FAVOUR_FOR_LARGER = 0.02


def nominal_step(bits: int) -> float:
    """The step at which whole moves to the lattice leave a container of 44 dB."""
    return 255 * SIDE * math.sqrt(12 / bits * 10 ** (-_NOMINAL_PSNR / 10))


def find_steps(carriers: Tensor) -> tuple[Tensor, Tensor]:
    """For (N, bits) coefficients: each picture's step, and how well it fits, from 0 to 1."""
    nominal = nominal_step(carriers.shape[1])
    scales = torch.linspace(math.log(_LEAST), math.log(_MOST), _CANDIDATES, device=carriers.device)
    steps = nominal * scales.exp()
    # A coefficient near 0 has been flattened or clipped, and fits no step.
    weights = (carriers / (0.25 * nominal)).square().clamp(1e-6, 1.0)
    weights = weights / weights.sum(dim=1, keepdim=True)
    phases = carriers[:, None] * (4 * math.pi / steps)[:, None]
    fits = -(phases.cos_() @ weights[..., None])[..., 0]
    best = (fits + _FAVOUR_FOR_LARGER * scales).argmax(dim=1)
    return steps[best], fits.gather(1, best[:, None])[:, 0]
