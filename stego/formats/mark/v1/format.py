"""mark-1's tile: which tones are pilots, and where each raw bit is. Containers depend on all of it.

The whole signal repeats with a square tile, so it is a sum of *tones*: sinusoids with whole numbers
of cycles across and down the tile. A few tones are pilots, which are the same in every mark. Each
other tone is a *data tone*. Its cosine and its sine carry one raw bit each, as their signs. There
are more such *slots* than bits, so each bit is carried several times.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from stego.formats.mark.pilots import PILOT_COUNT, Pilots, all_tones
from stego.formats.mark.v1.frame import RAW_BITS
from stego.images.arrays import Array
from stego.signal.orders import fixed_numbers, fixed_order

BITS = RAW_BITS
"""A tile carries this many raw bits."""
MIN_SIDE = 256
"""Each side of a cover must have at least this many pixels."""
PILOT_POWER = 7
"""A pilot has this many times the power of a data tone beside it.

If the pilots are given a share of the whole power instead, Hnet learns to filter them out.
"""


class Tones(NamedTuple):
    """The tones of mark-1's tile, and what each of them carries."""

    pilots: Pilots
    tones: Array
    """(tones, 2): each tone's cycles across and down. The pilots come first."""
    bit_numbers: Array
    """(data tones, 2): the raw bit in each data tone's cosine, and the one in its sine."""
    signs: Array
    """(data tones, 2): the sign, -1 or 1, that stands for a 1 in each of those slots."""


@cache
def layout() -> Tones:
    """Returns the tile's layout, which is the same for every mark and every key."""
    choices = fixed_numbers("stego mark pilots", PILOT_COUNT)
    phases = fixed_numbers("stego mark phases", PILOT_COUNT)
    pilots = Pilots.drawn(choices, phases, is_all_periodic=True)
    tones = all_tones()
    differs_from_pilot = (tones[:, None] != pilots.tones).any(axis=2)
    data_tones = tones[differs_from_pilot.all(axis=1)]
    # The bits are dealt out in rounds from the lowest tones up, so that every bit has a share in
    # the tones that survive the most.
    slot_count = 2 * len(data_tones)
    round_count = math.ceil(slot_count / BITS)
    rounds = [fixed_order(f"stego mark round {number}", BITS) for number in range(round_count)]
    bit_numbers = np.concatenate(rounds)[:slot_count]
    signs = np.where(fixed_numbers("stego mark signs", slot_count) & 1, 1, -1)
    return Tones(
        pilots=pilots,
        tones=np.concatenate([pilots.tones, data_tones]),
        bit_numbers=bit_numbers.reshape(-1, 2),
        signs=signs.reshape(-1, 2),
    )
