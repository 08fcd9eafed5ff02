"""Where each symbol lies in a lattice container: it follows from the model, key and size."""

import hashlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stego.payload.keys import key_bytes

WORDS = 5
WORD_VALUES = 256
WORD_SYMBOLS = 51
HEADER_SYMBOLS = WORDS * WORD_SYMBOLS
MAX_SIDE = WORD_VALUES**2 - 1
"""Of a secret: the header has two words for each side."""


class Layout(NamedTuple):
    places: NDArray[np.int64]
    """(blocks, carriers): the cover's block that holds each symbol. A column is a permutation."""
    signs: NDArray[np.float32]
    """(blocks, carriers): 1 or -1."""
    codebook: NDArray[np.float32]
    """(WORDS, WORD_VALUES, WORD_SYMBOLS): the phases that spell each value of each header word."""


def draw_layout(fingerprint: bytes, key: str | None, blocks: int, carriers: int) -> Layout:
    """From SHAKE-256, since no library promises that its generator will never change."""
    seed = hashlib.sha256(fingerprint).digest() + key_bytes(key or "")

    def numbers(purpose: bytes, *shape: int) -> NDArray[np.uint32]:
        stream = hashlib.shake_256(purpose + seed).digest(4 * int(np.prod(shape)))
        return np.frombuffer(stream, "<u4").reshape(shape)

    draws = numbers(b"places", carriers, blocks)
    # The block's number in the low bits breaks ties, and lets a plain sort give the order.
    ranked = np.sort((draws >> 1).astype(np.int64) << 32 | np.arange(blocks))
    phases = numbers(b"header", WORDS, WORD_VALUES, WORD_SYMBOLS) / 2**32
    return Layout(
        np.ascontiguousarray((ranked & 0xFFFFFFFF).T),
        np.ascontiguousarray((draws & 1).T, np.float32) * 2 - 1,
        phases.astype(np.float32),
    )
