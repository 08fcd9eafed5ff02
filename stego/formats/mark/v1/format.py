"""mark-1's tile: which tones are pilots, and where each bit is.

The pilots are the same in every mark. Each other tone's cosine and sine carry one bit each, as
their signs.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from stego.formats.mark.pilots import PILOT_COUNT, Pilots, all_tones
from stego.formats.mark.v1.frame import RAW_BITS
from stego.images.arrays import Array
from stego.signal.orders import fixed_numbers, fixed_order

BITS = RAW_BITS
MIN_SIDE = 256
PILOT_POWER = 7
"""Against the tones beside it. Given a share of the whole, Hnet learns to filter the pilots out."""


class Tones(NamedTuple):
    pilots: Pilots
    tones: Array
    """(tones, 2): cycles across and down. The pilots come first."""
    bit_numbers: Array
    """(other tones, 2): the bit in each one's cosine and sine."""
    signs: Array
    """(other tones, 2): the sign that stands for a 1."""


@cache
def layout() -> Tones:
    choices, phases = (
        fixed_numbers(f"stego mark {name}", PILOT_COUNT) for name in ("pilots", "phases")
    )
    pilots, tones = Pilots.drawn(choices, phases, is_all_periodic=True), all_tones()
    others = tones[(tones[:, None] != pilots.tones).any(axis=2).all(axis=1)]
    # Dealt out from the lowest tones up, so that every bit has a share in those that outlast most.
    places = 2 * len(others)
    rounds = [fixed_order(f"stego mark round {n}", BITS) for n in range(-(-places // BITS))]
    return Tones(
        pilots,
        np.concatenate([pilots.tones, others]),
        np.concatenate(rounds)[:places].reshape(-1, 2),
        np.where(fixed_numbers("stego mark signs", places) & 1, 1, -1).reshape(-1, 2),
    )
