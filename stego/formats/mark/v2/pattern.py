"""All that a key decides: the pilots, each chip's sign, and what each chip is for.

The roles repeat with the pilots' tile. The signs only do after 16 tiles, which is twice a view, so
they tell where a crop lay.
"""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stego.formats.mark.pilots import PERIOD, PILOTS, Pilots
from stego.formats.mark.v2.chips import BLOCK, CHIPS
from stego.formats.mark.v2.forms import FORMS, MOST_SYNC_CHIPS, Form
from stego.formats.mark.v2.frame import Keys
from stego.images.arrays import Array
from stego.signal.orders import fixed_numbers, fixed_order

TILE = PERIOD // BLOCK
"""In blocks."""
TORUS = 16
"""In tiles."""
TILE_CHIPS = TILE * TILE * CHIPS
BINDING_CHIPS = 1176
"""Of a tile's, in a keyed mark. They follow its sync chips."""

# Steps down, across and from chip to chip, in 2^-32 of the word: powers of the root of x^4 = x + 1.
# Any part of a photo then holds each bit about equally often (Roberts, 2018).
_STEPS = np.array([0xD1B54A33, 0xABC98389, 0x8CB92BA7], np.uint32)


class Layout(NamedTuple):
    """Each field is (rows, columns, chips)."""

    signs: Array
    ranks: Array
    """In the tile. The first are sync chips, then come any that bind, and then the data."""
    bit_numbers: Array
    is_data: Array


class Pattern:
    def __init__(self, keys: Keys) -> None:
        self.keys = keys
        choices, phases = (self.numbers(purpose, PILOTS) for purpose in ("pilots", "phases"))
        self.pilots = Pilots.drawn(choices, phases, is_all_periodic=False)

    def numbers(self, purpose: str, count: int) -> NDArray[np.uint32]:
        return fixed_numbers(f"stego mark 2 {self.keys.for_pattern.hex()} {purpose}", count)

    def binds(self, form: Form) -> bool:
        """Without a key, anyone could bind a mark to any photo."""
        return form.is_mark and self.keys.is_secret

    def data_chips(self, form: Form) -> int:
        return TILE_CHIPS - form.sync_chips - BINDING_CHIPS * self.binds(form)

    def layout(self, form: Form, corner: tuple[int, int], shape: tuple[int, ...]) -> Layout:
        """For the blocks of `shape`, from the row and column `corner`."""
        rows, columns = (
            ((start + np.arange(count)) % (TORUS * TILE)).astype(np.uint32)
            for start, count in zip(corner, shape, strict=False)
        )
        ranks = self._ranks[np.ix_(rows % TILE, columns % TILE)]
        places = (rows * _STEPS[0])[:, None, None] + (columns * _STEPS[1])[:, None]
        places = places + np.arange(CHIPS, dtype=np.uint32) * _STEPS[2]
        bit_numbers = _bit_order(form.raw_bits)[places >> (33 - form.raw_bits.bit_length())]
        is_data = ranks >= TILE_CHIPS - self.data_chips(form)
        return Layout(self._signs[np.ix_(rows, columns)], ranks, bit_numbers, is_data)

    def header_values(self, form: Form, layout: Layout) -> Array:
        """Returns what each sync chip says, and 0 for other chips."""
        header = self.headers[FORMS.index(form)][layout.ranks % MOST_SYNC_CHIPS]
        values: Array = header * (layout.ranks < form.sync_chips)
        return values

    @cached_property
    def sync_places(self) -> Array:
        """Where the sync chips lie among a tile's, by rank."""
        return np.argsort(self._ranks.ravel())[:MOST_SYNC_CHIPS]

    @cached_property
    def sync_spectrum(self) -> Array:
        """Of the sync chips' signs (tiles down, tiles across, ranks), along the tiles."""
        tiles = self._signs.reshape(TORUS, TILE, TORUS, TILE, CHIPS).swapaxes(1, 2)
        signs = tiles.reshape(TORUS, TORUS, -1)[..., self.sync_places]
        return np.fft.rfft2(signs.astype("f"), axes=(0, 1))

    @cached_property
    def headers(self) -> Array:
        """(forms, ranks): what each form writes on the sync chips, and 0 past its last."""
        words = self._random_signs("headers", len(FORMS) * MOST_SYNC_CHIPS).reshape(len(FORMS), -1)
        is_used = np.arange(MOST_SYNC_CHIPS) < np.array([[form.sync_chips] for form in FORMS])
        headers: Array = (words * is_used).astype(np.float32)
        return headers

    @cached_property
    def _ranks(self) -> Array:
        order = np.argsort(self.numbers("ranks", TILE_CHIPS), kind="stable")
        return order.astype(np.int16).reshape(TILE, TILE, CHIPS)

    @cached_property
    def _signs(self) -> Array:
        side = TORUS * TILE
        return self._random_signs("signs", side * side * CHIPS).reshape(side, side, CHIPS)

    def _random_signs(self, purpose: str, count: int) -> Array:
        bits = np.unpackbits(self.numbers(purpose, -(-count // 32)).view(np.uint8), count=count)
        signs: Array = 2 * bits.view(np.int8) - 1
        return signs


@lru_cache(maxsize=8)
def pattern_of(key: str | None) -> Pattern:
    return Pattern(Keys(key))


@lru_cache(maxsize=8)
def _bit_order(raw_bits: int) -> Array:
    return fixed_order(f"stego mark 2 bits {raw_bits}", raw_bits).astype(np.int32)
