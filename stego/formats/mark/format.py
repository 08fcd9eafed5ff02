"""The mark's format: which tones its tile has, which of them are pilots, and where each bit is.

A tone is a whole number of cycles across and down the tile. The pilots are the same in every mark.
Each other tone's cosine and sine carry one bit each, as their signs.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from stego.formats.mark.frame import RAW_BITS
from stego.images.arrays import Array
from stego.signal.orders import fixed_numbers, fixed_order

BITS = RAW_BITS
PERIOD = 160
"""The tile's side in pixels, in a photo that is no larger than `VIEW_SIDE`."""
VIEW_SIDE = 1280
"""A larger photo is marked as it looks on a screen: shrunk to this long side."""
MIN_SIDE = 256

LOWEST, HIGHEST = 7, 44
"""In cycles a tile."""
PILOT_POWER = 7
"""Against the tones beside it. Given a share of the whole, Hnet learns to filter the pilots out."""

_PILOTS = 32
# Where trained nets carry the most, at full size and at half.
_LOWEST_PILOT, _HIGHEST_PILOT = 17, 30
# Photos and pages are full of level and upright lines, whose spectrum lies along the axes.
_PILOT_CLEARANCE = 4


class Tones(NamedTuple):
    tones: Array
    """(tones, 2): cycles across and down. The pilots come first."""
    pilot_phases: Array
    """(pilots,): in radians, at the tile's top left corner."""
    bit_numbers: Array
    """(other tones, 2): the bit in each one's cosine and sine."""
    signs: Array
    """(other tones, 2): the sign that stands for a 1."""

    @property
    def pilots(self) -> Array:
        return self.tones[: len(self.pilot_phases)]


@cache
def layout() -> Tones:
    across, down = np.mgrid[-HIGHEST : HIGHEST + 1, : HIGHEST + 1].reshape(2, -1)
    squares = across**2 + down**2
    in_band = (squares >= LOWEST**2) & (squares <= HIGHEST**2) & ((down > 0) | (across > 0))
    tones = np.stack([across, down], axis=1)[in_band][np.argsort(squares[in_band], kind="stable")]
    pilots = _pilot_numbers(tones)
    others = np.delete(tones, pilots, axis=0)
    # Dealt out from the lowest tones up, so that every bit has a share in those that outlast most.
    places = 2 * len(others)
    rounds = [fixed_order(f"stego mark round {n}", BITS) for n in range(-(-places // BITS))]
    return Tones(
        np.concatenate([tones[pilots], others]),
        fixed_numbers("stego mark phases", _PILOTS) * (2 * np.pi / 2**32),
        np.concatenate(rounds)[:places].reshape(-1, 2),
        np.where(fixed_numbers("stego mark signs", places) & 1, 1, -1).reshape(-1, 2),
    )


def _pilot_numbers(tones: Array) -> list[int]:
    """Picks one tone from each of many thin rings, so that no turn brings two of them together."""
    squares = np.square(tones).sum(axis=1)
    is_clear = np.abs(tones).min(axis=1) >= _PILOT_CLEARANCE
    edges = _LOWEST_PILOT * _PILOTS + (_HIGHEST_PILOT - _LOWEST_PILOT) * np.arange(_PILOTS + 1)
    rings = np.searchsorted(edges**2, squares * _PILOTS**2, side="right") - 1
    choices = (np.flatnonzero(is_clear & (rings == ring)) for ring in range(_PILOTS))
    draws = fixed_numbers("stego mark pilots", _PILOTS)
    return [int(each[draw % len(each)]) for each, draw in zip(choices, draws, strict=True)]
