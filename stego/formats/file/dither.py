"""The dither: a pseudorandom offset for the lattice of each carrier, and of each header term.

In file-1 the offsets are public. In file-2 the key decides them, so that no lattice shows without
the key. A *term* is a coefficient of the whole picture's DCT, and the header lies on 532 of those.
"""

from functools import cached_property, lru_cache

import numpy as np

from stego.formats.file.format import HEADER_TERMS, IS_HEADER_TERM, GridForm
from stego.images.arrays import Array
from stego.images.geometry import BLOCK, Size
from stego.images.turns import TURNS, Turn
from stego.signal.keys import fixed_keys
from stego.signal.orders import fixed_numbers

# In file-1, the carriers' offsets repeat after this many blocks.
_PLAIN_PERIOD = 1021
# In file-2, the carriers' offsets repeat after this many blocks.
_KEYED_PERIOD = 65521


class Dither:
    """file-1's dither, which offsets only the carriers of JPEG's own grid.

    Without it, the lattice's points there could all fall half way between values that JPEG keeps.
    """

    @cached_property
    def header_offsets(self) -> Array:
        """The offsets (turns, 532) of the header's terms, in steps of the header's lattice.

        Row n is for a picture that `TURNS[n]` would make upright, so row 0 is the writer's. If the
        rows are all the same, as they are here, there is only one.
        """
        return np.zeros((1, IS_HEADER_TERM.sum()), "f")

    def of_carriers(self, form: GridForm, size: Size) -> Array:
        """Returns the offsets (rows, columns, 64) of a grid's coefficients, in grey levels.

        `size` is the picture's width and height. A form without dither gets a single 0.
        """
        if not self._is_dithered(form):
            return np.zeros(1, "f")
        # A carrier of d bits has 2^d points in a step. The mean and unused carriers get no offset.
        point_spacings = np.zeros(BLOCK**2, "f")
        point_spacings[1 : 1 + form.carriers[0]] = form.step / 2**form.depths
        columns, rows = form.blocks(size)
        offsets: Array = np.resize(self._unit_offsets, (rows, columns, BLOCK**2)) * point_spacings
        return offsets

    def _is_dithered(self, form: GridForm) -> bool:
        return form.cells is None

    @cached_property
    def _unit_offsets(self) -> Array:
        """One period of the coefficients' offsets, from -1/2 to 1/2 of their points' spacing."""
        numbers = fixed_numbers("stego dither", _PLAIN_PERIOD * BLOCK**2)
        return (numbers / 2**32 - 0.5).astype("f")


class KeyedDither(Dither):
    """file-2's dither, which also offsets the header. Without a key, anyone can compute it."""

    def __init__(self, key: str | None) -> None:
        self._has_key = key is not None
        self._seed = f"stego file 2 {fixed_keys(key).for_patterns.hex()}"

    @cached_property
    def header_offsets(self) -> Array:
        upright = fixed_numbers(f"{self._seed} header", HEADER_TERMS**2) / 2**32
        upright = upright.reshape(HEADER_TERMS, -1).astype("f")
        # A turn flips and then swaps the axes, so its inverse swaps them first.
        by_turn = (flipped(upright.T if turn.swaps_axes else upright, turn) for turn in TURNS)
        return np.stack([offsets[IS_HEADER_TERM] for offsets in by_turn])

    def _is_dithered(self, form: GridForm) -> bool:
        """Dither costs a stretched grid up to a quarter of its room, which only pays with a key."""
        return self._has_key or super()._is_dithered(form)

    @cached_property
    def _unit_offsets(self) -> Array:
        # An offset takes one byte, so each 32-bit number gives four of them.
        numbers = fixed_numbers(f"{self._seed} carriers", _KEYED_PERIOD * BLOCK**2 // 4)
        offsets: Array = (numbers.view(np.uint8) - np.float32(127.5)) / 256
        return offsets


PLAIN_DITHER = Dither()
"""This is file-1's dither, which is the same for every key."""
keyed_dither = lru_cache(maxsize=2)(KeyedDither)
"""Returns file-2's dither for a key. The last two are kept, since deriving a key is slow."""


def flipped(terms: Array, turn: Turn) -> Array:
    """Returns a picture's terms (n, n) after the flips of `turn`, but before its swap of the axes.

    Flipping an axis negates the terms whose frequency along that axis is odd.
    """
    signs = np.float32(-1) ** np.arange(len(terms), dtype="f")
    if turn.flips_rows:
        terms = terms * signs[:, None]
    if turn.flips_columns:
        terms = terms * signs
    return terms
