"""message-1's format: its grid of cells, and the lattice that each carrier lies on.

A grid of cells is stretched over the whole photo, and each cell has a few smooth waves in luma. A
*carrier* is the coefficient of a wave that holds a bit. A 1 lies a quarter of a step above a whole
number of steps, and a 0 a quarter below. Nothing stores the step, which the reader searches for:
the strength, the cover and any later change of contrast all scale it alike.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

CELLS = 32
"""The grid has this many cells a side, at any size of photo."""
REFERENCE_SIDE = 256
"""A coefficient is in grey levels, and as large as it would be in a square of this many pixels."""
WAVES_PER_CELL = 3
"""A cell has this many waves that can carry a bit: a slope across, a slope down, and a saddle.

The cell's mean carries none, since a change of brightness would move it.
"""
MIN_SIDE = 4 * CELLS
"""A cover needs this many pixels a side, which gives each cell four."""

# The nominal step gives a container this PSNR, in decibels, which is the normal strength's.
_NOMINAL_PSNR = 44
# Each round of compensation adds what clipping took, times one of these gains. The gains
# overshoot, since up to half of what is added is clipped again.
_COMPENSATION_GAINS = (1.1, 1.5, 1.9, 1.9, 1.5)

ValuesT = TypeVar("ValuesT", bound=Any)
"""This type is a NumPy array when hiding, and a torch tensor in training."""


def nominal_step(bits: int) -> float:
    """Returns the step at which moving `bits` carriers right onto the lattice leaves 44 dB."""
    # Each move has a mean square of step² / 12, which is spread over REFERENCE_SIDE² pixels.
    relative_error = 10 ** (-_NOMINAL_PSNR / 10)
    return 255 * REFERENCE_SIDE * math.sqrt(12 / bits * relative_error)


def compensate_clipping(
    targets: ValuesT, moves: ValuesT, reached: Callable[[ValuesT], ValuesT]
) -> ValuesT:
    """Returns the moves to draw on a cover, for its carriers to have `targets` once it is clipped.

    `moves` are those that would do without clipping. `reached` draws any moves on the cover, clips
    it, and returns its carriers. All these arrays are (N, bits), in grey levels.
    """
    for gain in _COMPENSATION_GAINS:
        moves = moves + gain * (targets - reached(moves))
    return moves
