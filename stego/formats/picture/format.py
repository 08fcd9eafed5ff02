"""picture-1's format: the keyed layout, the header's shape, and the size of the secret.

The secret picture is resized to a grid of 8x8 blocks, and Hnet turns each block into *symbols*. A
symbol is stored as the *phase* of a *carrier*: the value, modulo a step, of one DCT coefficient in
one block of the cover. The *layout* says which block of the cover holds each symbol.

The first carrier holds the header, which has five *words* of one byte. The first word is the
*level*, which sets the gain on the lattice's steps. The other four are the secret's width and
height. Each value of a word stands for a row of random phases, and a word's *fit* is the mean
cosine between the phases that are read and the phases of its row.
"""

import hashlib
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stego.images.arrays import Array
from stego.images.geometry import BLOCK, Size
from stego.runtime.contract import Runtime
from stego.signal.keys import key_bytes

WORDS = 5
"""The header has this many words: one for the level, and two for each side of the secret."""
WORD_VALUES = 256
"""A word has this many values, since it is a byte."""
WORD_SYMBOLS = 51
"""A word is spread over this many symbols."""
HEADER_SYMBOLS = WORDS * WORD_SYMBOLS
"""The header has this many symbols, and so a cover needs at least as many blocks."""
MIN_SIDE = BLOCK * math.ceil(math.sqrt(HEADER_SYMBOLS))
"""A square cover needs this many pixels a side, to have a block for each symbol of the header."""
MAX_SIDE = WORD_VALUES**2 - 1
"""A secret has at most this many pixels a side, since the header has two words for each side."""
MIN_FIT = 0.45
"""A header counts as present only if each of its words has this fit.

By Chernoff's bound, all five get there by chance with a probability below
(256 exp(-51 x 0.45^2))^5, which is less than 5e-11.
"""

TRAINING_LEVEL = 170
"""This level stands for a gain of 1, at which the nets are trained."""
LEVELS_PER_DOUBLING = 80
"""The gain doubles whenever the level rises by this much."""

NET_TILE = 96
"""The nets run on parts of this many blocks a side. The parts overlap, so they are large."""
CARRIER_TILE = 64
"""Carriers are read and written in parts of this many blocks a side, which fit in a cache."""

# A small secret is enlarged by up to this factor, to spread it over more symbols.
_MAX_ENLARGEMENT = 4
# However small a secret is, each of its sides may be enlarged to this many pixels.
_ALWAYS_ALLOWED_SIDE = 256


class SymbolLayout(NamedTuple):
    """Where a cover holds each symbol, and how the header is encoded. The key decides both."""

    places: NDArray[np.int64]
    """(blocks, carriers): the cover's block that holds each symbol. A column is a permutation."""
    signs: NDArray[np.float32]
    """(blocks, carriers): 1 or -1, by which each symbol's phase is multiplied."""
    codebook: NDArray[np.float32]
    """(WORDS, WORD_VALUES, WORD_SYMBOLS): the phases that encode each value of each header word."""


def draw_layout(fingerprint: bytes, key: str | None, blocks: int, carriers: int) -> SymbolLayout:
    """Returns the layout for a cover of so many blocks, with so many carriers in each.

    `fingerprint` is a digest of the nets' weights, so that other nets find nothing. The numbers
    come from SHAKE-256, since no library promises that its random generator will stay the same.
    """
    seed = hashlib.sha256(fingerprint).digest() + key_bytes(key or "")

    def random_numbers(purpose: bytes, *shape: int) -> NDArray[np.uint32]:
        stream = hashlib.shake_256(purpose + seed).digest(4 * int(np.prod(shape)))
        return np.frombuffer(stream, "<u4").reshape(shape)

    # A number's lowest bit gives a sign, and its other 31 bits shuffle the carrier's blocks.
    numbers = random_numbers(b"places", carriers, blocks)
    signs = np.ascontiguousarray((numbers & 1).T, np.float32) * 2 - 1
    # The block's number in the low 32 bits breaks ties, and lets a plain sort give the order.
    sorted_keys = np.sort((numbers >> 1).astype(np.int64) << 32 | np.arange(blocks))
    places = np.ascontiguousarray((sorted_keys & 0xFFFFFFFF).T)
    codebook = random_numbers(b"header", WORDS, WORD_VALUES, WORD_SYMBOLS) / 2**32
    return SymbolLayout(places, signs, codebook.astype(np.float32))


def layout_for(
    runtime: Runtime, key: str | None, blocks: int, carriers: int | None = None
) -> SymbolLayout:
    """Returns the layout of a runtime's nets, for a cover of so many blocks.

    The layout is for all the nets' carriers, or for only the first few if `carriers` is given.
    """
    constants = runtime.constants()
    fingerprint = bytes.fromhex(constants["fingerprint"])
    return draw_layout(fingerprint, key, blocks, carriers or constants["carriers"])


def whole_blocks(pixels: Array) -> Array:
    """Returns a view of pixels (N, H, W, 3) without the blocks that the edge cuts.

    Those blocks carry nothing, since JPEG would fill them up in a way of its own.
    """
    height, width = (side - side % BLOCK for side in pixels.shape[1:3])
    return pixels[:, :height, :width]


def count_blocks(size: Size) -> int:
    """Returns the number of whole blocks in a picture with these two sides, in pixels."""
    return (size[0] // BLOCK) * (size[1] // BLOCK)


def revealed_size(secret_size: Size, cover_size: Size) -> Size:
    """Returns the width and height at which a secret is revealed.

    That is the secret's own size, shrunk if it has more pixels than the cover or too long a side.
    """
    scale_by_area = math.sqrt(math.prod(cover_size) / math.prod(secret_size))
    scale = min(1, scale_by_area, MAX_SIDE / max(secret_size))
    # The small addend keeps a rounding error from taking a pixel off a side that should be whole.
    width, height = (max(1, int(side * scale + 1e-6)) for side in secret_size)
    return width, height


def secret_grid(size: Size, blocks: int) -> Size:
    """Returns the columns and rows of blocks to which a secret is resized for Hnet.

    `size` is the secret's revealed size, and `blocks` is the cover's number of blocks, so both the
    writer and the reader can compute this. The grid has about the secret's proportions, and is as
    large as the cover and the limit on enlargement allow.
    """
    width, height = size
    max_columns, max_rows = (
        math.ceil(max(_ALWAYS_ALLOWED_SIDE, side * _MAX_ENLARGEMENT) / BLOCK) for side in size
    )
    proportional_columns = max(1, math.isqrt(blocks * width // height))
    columns = min(proportional_columns, max_columns, blocks)
    return columns, min(blocks // columns, max_rows)
