"""The lattice container's format: the keyed layout, the header's shape, and the secret's grid."""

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
WORD_VALUES = 256
WORD_SYMBOLS = 51
HEADER_SYMBOLS = WORDS * WORD_SYMBOLS
MIN_SIDE = BLOCK * math.ceil(math.sqrt(HEADER_SYMBOLS))
"""Of a square cover: the header takes a block for each symbol."""
MAX_SIDE = WORD_VALUES**2 - 1
"""Of a secret: the header has two words for each side."""
MIN_FIT = 0.45
"""By Chernoff's bound, chance gets all five words this far in (256 exp(-51 x 0.45^2))^5 < 5e-11."""

TRAINING_LEVEL = 170
"""The header's first word at a gain of 1."""
LEVELS_PER_DOUBLING = 80

NET_TILE = 96
"""The side, in blocks, of the parts that the nets run on. They overlap, so they are large."""
CARRIER_TILE = 64
"""The side, in blocks, of the parts whose carriers are worked on at once: they fit in a cache."""

# A small secret is enlarged, to spread it over more symbols: up to four times, or to 256 pixels.
_MAX_ENLARGEMENT = 4
_ALWAYS_FILLED = 256


class SymbolLayout(NamedTuple):
    places: NDArray[np.int64]
    """(blocks, carriers): the cover's block that holds each symbol. A column is a permutation."""
    signs: NDArray[np.float32]
    """(blocks, carriers): 1 or -1."""
    codebook: NDArray[np.float32]
    """(WORDS, WORD_VALUES, WORD_SYMBOLS): the phases that encode each value of each header word."""


def draw_layout(fingerprint: bytes, key: str | None, blocks: int, carriers: int) -> SymbolLayout:
    """Draws it from SHAKE-256, since no library promises that its generator stays."""
    seed = hashlib.sha256(fingerprint).digest() + key_bytes(key or "")

    def numbers(purpose: bytes, *shape: int) -> NDArray[np.uint32]:
        stream = hashlib.shake_256(purpose + seed).digest(4 * int(np.prod(shape)))
        return np.frombuffer(stream, "<u4").reshape(shape)

    draws = numbers(b"places", carriers, blocks)
    # The block's number in the low bits breaks ties, and lets a plain sort give the order.
    ranked = np.sort((draws >> 1).astype(np.int64) << 32 | np.arange(blocks))
    phases = numbers(b"header", WORDS, WORD_VALUES, WORD_SYMBOLS) / 2**32
    return SymbolLayout(
        np.ascontiguousarray((ranked & 0xFFFFFFFF).T),
        np.ascontiguousarray((draws & 1).T, np.float32) * 2 - 1,
        phases.astype(np.float32),
    )


def layout_for(
    runtime: Runtime, key: str | None, blocks: int, carriers: int | None = None
) -> SymbolLayout:
    """Returns the layout of a runtime's nets: for all their carriers, or only the first few."""
    constants = runtime.constants()
    fingerprint = bytes.fromhex(constants["fingerprint"])
    return draw_layout(fingerprint, key, blocks, carriers or constants["carriers"])


def whole_blocks(pixels: Array) -> Array:
    """Leaves out the blocks that the edge cuts, which JPEG would fill up in a way of its own."""
    height, width = (side - side % BLOCK for side in pixels.shape[1:3])
    return pixels[:, :height, :width]


def count_blocks(size: Size) -> int:
    return (size[0] // BLOCK) * (size[1] // BLOCK)


def revealed_size(secret_size: Size, cover_size: Size) -> Size:
    """Returns the secret's own size, unless it has more pixels than the cover."""
    by_area = math.sqrt(math.prod(cover_size) / math.prod(secret_size))
    scale = min(1, by_area, MAX_SIDE / max(secret_size))
    width, height = (max(1, int(side * scale + 1e-6)) for side in secret_size)
    return width, height


def secret_grid(size: Size, blocks: int) -> Size:
    """Returns columns and rows of blocks in about the secret's proportions, for both sides."""
    max_columns, max_rows = (
        math.ceil(max(_ALWAYS_FILLED, side * _MAX_ENLARGEMENT) / BLOCK) for side in size
    )
    columns = min(max(1, math.isqrt(blocks * size[0] // size[1])), max_columns, blocks)
    return columns, min(blocks // columns, max_rows)
