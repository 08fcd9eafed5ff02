"""How far each lattice is shifted. In file-2 the key decides that, so none shows without it."""

from functools import cached_property, lru_cache

import numpy as np

from stego.formats.file.format import HEADER_TERMS, IS_HEADER_TERM, GridForm
from stego.images.arrays import Array
from stego.images.geometry import BLOCK, Size
from stego.images.turns import TURNS, Turn
from stego.signal.keys import fixed_keys
from stego.signal.orders import fixed_numbers

_PLAIN_BLOCKS, _KEYED_BLOCKS = 1021, 65521


class Dither:
    """file-1's, which only shifts the carriers on JPEG's grid.

    There, unshifted points could all fall half way between the values that JPEG keeps.
    """

    @cached_property
    def of_header(self) -> Array:
        """(turns, terms), in steps, as a picture has it that still needs the turn.

        One row stands for all, if they are the same.
        """
        return np.zeros((1, IS_HEADER_TERM.sum()), "f")

    def of_carriers(self, form: GridForm, size: Size) -> Array:
        """Returns each coefficient's, in grey levels."""
        if not self._shifts(form):
            return np.zeros(1, "f")
        spacings = np.zeros(BLOCK**2, "f")
        spacings[1 : 1 + form.carriers[0]] = form.step / 2**form.depths
        shifts: Array = np.resize(self._shares, (*form.blocks(size)[::-1], BLOCK**2)) * spacings
        return shifts

    def _shifts(self, form: GridForm) -> bool:
        return form.cells is None

    @cached_property
    def _shares(self) -> Array:
        return (fixed_numbers("stego dither", _PLAIN_BLOCKS * BLOCK**2) / 2**32 - 0.5).astype("f")


class KeyedDither(Dither):
    def __init__(self, key: str | None) -> None:
        self._is_secret = key is not None
        self._seed = f"stego file 2 {fixed_keys(key).for_patterns.hex()}"

    @cached_property
    def of_header(self) -> Array:
        upright = fixed_numbers(f"{self._seed} header", HEADER_TERMS**2) / 2**32
        upright = upright.reshape(HEADER_TERMS, -1).astype("f")
        shifts = (flipped(upright.T if turn.swaps_axes else upright, turn) for turn in TURNS)
        return np.stack([each[IS_HEADER_TERM] for each in shifts])

    def _shifts(self, form: GridForm) -> bool:
        """On a stretched grid that costs up to a quarter of the room, and only pays with a key."""
        return self._is_secret or super()._shifts(form)

    @cached_property
    def _shares(self) -> Array:
        numbers = fixed_numbers(f"{self._seed} carriers", _KEYED_BLOCKS * BLOCK**2 // 4)
        shares: Array = (numbers.view(np.uint8) - np.float32(127.5)) / 256
        return shares


PLAIN_DITHER = Dither()
keyed_dither = lru_cache(maxsize=2)(KeyedDither)


def flipped(terms: Array, turn: Turn) -> Array:
    """Returns a picture's terms after the two flips of `turn`."""
    down, across = (np.float32(-1) ** (np.arange(len(terms), dtype="f") * x) for x in turn[:2])
    result: Array = terms * down[:, None] * across
    return result
