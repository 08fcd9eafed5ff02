"""Error correction: a repeat-accumulate code, decoded by belief propagation.

Each parity bit is the one before it plus a few data bits. The code's word is then interleaved, so
that a damaged part of a photo is scattered over it, and scrambled, so that it looks like chance.
The usual libraries have no soft decisions, or are under the GPL.
"""

import math

import numpy as np
from numpy.typing import NDArray

from stego.signal.orders import fixed_numbers, fixed_order

Bits = NDArray[np.uint8]
Logits = NDArray[np.float32]
"""For each bit, the logarithm of the odds that it is 1."""

# How many checks each data bit is dealt to.
_REPEATS = 5
_MAX_ROUNDS = 100
_PATIENCE = 15
# A bit that Rnet is sure of can still be wrong.
_MAX_LLR = 12


class Code:
    def __init__(self, data_bits: int, raw_bits: int) -> None:
        self._data_bits, self._raw_bits = data_bits, raw_bits
        self._seed = f"stego text {data_bits} {raw_bits}"
        self._places = self._order("places", raw_bits)
        self._scrambling = (fixed_numbers(f"{self._seed} scrambling", raw_bits) & 1).astype("B")
        self._checks = self._draw_checks()

    def encode(self, data: bytes) -> Bits:
        word = np.zeros(self._raw_bits + 1, np.uint8)
        word[: self._data_bits] = np.unpackbits(np.frombuffer(data, np.uint8))
        word[self._data_bits : -1] = np.bitwise_xor.accumulate(self._parities(word))
        raw = np.empty(self._raw_bits, np.uint8)
        raw[self._places] = word[:-1]
        raw ^= self._scrambling
        return raw

    def decode(self, logits: Logits) -> bytes | None:
        """Returns the data of a word that meets every check, if one is found."""
        zero_llr = np.where(self._scrambling, logits, -logits)[self._places]
        clipped_llr = np.nan_to_num(zero_llr).clip(-_MAX_LLR, _MAX_LLR)
        # The last bit is the checks' filler, which is certain to be 0.
        channel_llr = np.concatenate([clipped_llr, [np.inf]], dtype=np.float64)
        posterior_llr, check_messages = channel_llr, np.zeros(self._checks.shape)
        fewest, best_round = len(channel_llr), 0
        for number in range(_MAX_ROUNDS):
            word = (posterior_llr < 0).astype(np.uint8)
            unmet = int(self._parities(word).sum())
            if not unmet:
                return np.packbits(word[: self._data_bits]).tobytes()
            if unmet < fewest:
                fewest, best_round = unmet, number
            if number - best_round > _PATIENCE:
                break
            votes = np.tanh((posterior_llr[self._checks] - check_messages) / 2)
            votes[np.abs(votes) < 1e-9] = 1e-9
            check_messages = 2 * np.arctanh((votes.prod(axis=0) / votes).clip(-1 + 1e-9, 1 - 1e-9))
            posterior_llr = channel_llr + np.bincount(
                self._checks.ravel(), check_messages.ravel(), len(channel_llr)
            )
        return None

    def _parities(self, word: Bits) -> Bits:
        parities: Bits = np.bitwise_xor.reduce(word[self._checks], axis=0)
        return parities

    def _draw_checks(self) -> NDArray[np.intp]:
        """A column of bit numbers for each check, filled up with a last bit that is always 0."""
        count, filler = self._raw_bits - self._data_bits, self._raw_bits
        repeats = range(max(_REPEATS, math.ceil(count / self._data_bits)))
        dealt = [
            bit for n in repeats for bit in self._order(f"repeat {n}", self._data_bits).tolist()
        ]
        checks = np.full((2 + math.ceil(len(dealt) / count), count), filler)
        checks[0] = np.arange(self._data_bits, self._raw_bits)
        checks[1, 1:] = checks[0, :-1]
        for check, column in enumerate(checks.T):
            bits = sorted({*dealt[check * len(dealt) // count : (check + 1) * len(dealt) // count]})
            column[2 : 2 + len(bits)] = bits
        return checks

    def _order(self, purpose: str, count: int) -> NDArray[np.intp]:
        return fixed_order(f"{self._seed} {purpose}", count)
