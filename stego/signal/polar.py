"""A polar code with a list decoder (Arikan, 2009; Tal and Vardy, 2015).

For a few hundred bits in heavy noise it comes closer to capacity than the texts' code, because the
frame's check can pick the right word from a list. The word is scrambled, to look like chance.
"""

import numpy as np
from numpy.typing import NDArray

from stego.signal.code import Bits, Logits
from stego.signal.orders import fixed_numbers

LIST_SIZE = 32

_Paths = NDArray[np.intp]


class PolarCode:
    """`raw_bits` is a power of two."""

    def __init__(self, data_bits: int, raw_bits: int) -> None:
        # A place is as reliable as its polarisation weight is high (He and others, 2017).
        digits = np.arange(raw_bits.bit_length())
        weights = (np.arange(raw_bits)[:, None] >> digits & 1) @ 2 ** (digits / 4)
        self._is_data = np.isin(np.arange(raw_bits), np.argsort(weights)[-data_bits:])
        seed = f"stego polar {data_bits} {raw_bits}"
        self._scrambling = (fixed_numbers(seed, raw_bits) & 1).astype(np.uint8)

    def encode(self, data: bytes) -> Bits:
        places = np.zeros((1, len(self._is_data)), np.uint8)
        places[0, self._is_data] = np.unpackbits(np.frombuffer(data, np.uint8))
        word: Bits = _transformed(places)[0] ^ self._scrambling
        return word

    def decode(self, logits: Logits) -> list[bytes]:
        """Returns up to `LIST_SIZE` guesses at the data, the likeliest first."""
        for_zero = np.where(self._scrambling, logits, -logits)[None]
        words, _, penalties = _decoded(for_zero, self._is_data, np.zeros(1, np.float32))
        data = _transformed(words[np.argsort(penalties)])[:, self._is_data]
        return [row.tobytes() for row in np.packbits(data, axis=1)]


def _transformed(rows: Bits) -> Bits:
    """Arikan's transform, which is its own inverse."""
    rows = rows.copy()
    for level in range(rows.shape[1].bit_length() - 1):
        halves = rows.reshape(len(rows), -1, 2, 2**level)
        halves[:, :, 0] ^= halves[:, :, 1]
    return rows


def _decoded(
    for_zero: Logits, is_data: NDArray[np.bool_], penalties: Logits
) -> tuple[Bits, _Paths, Logits]:
    """Takes each path's odds of a 0. Returns the survivors' words, parents and penalties."""
    paths, length = for_zero.shape
    if not is_data[:-1].any():
        # The word is all zeros, or, if its last place has data, perhaps all ones.
        signs = (-1, 1) if is_data[-1] else (-1,)
        penalties = np.concatenate([penalties + (s * for_zero).clip(0).sum(axis=1) for s in signs])
        kept = np.argsort(penalties)[:LIST_SIZE]
        words = np.repeat((kept // paths).astype(np.uint8)[:, None], length, axis=1)
        return words, kept % paths, penalties[kept]
    half = length // 2
    first, second = for_zero[:, :half], for_zero[:, half:]
    of_sum = np.copysign(np.minimum(np.abs(first), np.abs(second)), first * second)
    sums, parents, penalties = _decoded(of_sum, is_data[:half], penalties)
    first, second = first[parents], second[parents]
    of_second = np.where(sums, second - first, second + first)
    seconds, heirs, penalties = _decoded(of_second, is_data[half:], penalties)
    return np.concatenate([sums[heirs] ^ seconds, seconds], axis=1), parents[heirs], penalties
