"""The message container's format: its grid, and the lattice that each coefficient lies on.

A 1 is a quarter of a step above a whole number of steps, and a 0 a quarter below. Nothing stores
the step: the strength, the cover and any later change of contrast all scale it alike.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

CELLS = 32
SIDE = 256
"""A coefficient is in grey levels, and as large as it would be in a square of this side."""
KINDS = 3
"""The waves of a cell that can carry a bit: all but the mean, which brightness would move."""
MIN_SIDE = 4 * CELLS

_NOMINAL_PSNR = 44
# Each round makes up for what clipping took. It overshoots, as up to half is clipped again.
_CLIPPING_ROUNDS = (1.1, 1.5, 1.9, 1.9, 1.5)

ValuesT = TypeVar("ValuesT", bound=Any)


def nominal_step(bits: int) -> float:
    """Returns the step at which whole moves to the lattice leave a container of 44 dB."""
    return 255 * SIDE * math.sqrt(12 / bits * 10 ** (-_NOMINAL_PSNR / 10))


def compensate_clipping(
    targets: ValuesT, moves: ValuesT, reached: Callable[[ValuesT], ValuesT]
) -> ValuesT:
    """Returns what to draw on a cover, for its carriers to have `targets` once it is clipped."""
    for share in _CLIPPING_ROUNDS:
        moves = moves + share * (targets - reached(moves))
    return moves
