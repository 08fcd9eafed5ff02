"""Error correction by a systematic repeat-accumulate code, decoded by belief propagation.

A *codeword* is the data bits followed by the parity bits. Each parity bit is the XOR of the parity
bit before it and a few data bits, and each such equation is a *check*. The *raw bits*, which a
model carries, are the codeword after two more steps. It is interleaved, so that a damaged part of a
photo is scattered over the codeword, and then scrambled, so that it looks random.

The code is written here because the usual libraries have no soft decisions, or are under the GPL.
"""

import math

import numpy as np
from numpy.typing import NDArray

from stego.signal.orders import fixed_numbers, fixed_order

Bits = NDArray[np.uint8]
"""An array with one bit, 0 or 1, in each element."""
Logits = NDArray[np.float32]
"""Each bit's log-likelihood ratio (LLR), log(P(1) / P(0)). A positive value favours a 1."""

_MIN_REPEATS = 5
"""Each data bit is dealt out to the checks at least this many times. Containers depend on it."""
_MAX_ITERATIONS = 100
"""Belief propagation gives up after this many iterations."""
_MAX_STALLED_ITERATIONS = 15
"""The decoder gives up early once the failed checks have not become fewer for this long."""
_MAX_LLR = 12
"""The channel's LLRs are clipped to this size, since a bit that Rnet is sure of can be wrong."""
_EPSILON = 1e-9
"""This margin keeps the decoder from dividing by 0, and from taking the arctanh of 1."""


class Code:
    """The repeat-accumulate code that turns `data_bits` (whole bytes) into `raw_bits`.

    The two lengths seed the checks, the interleaver and the scrambler, so they define the code.
    """

    def __init__(self, data_bits: int, raw_bits: int) -> None:
        self._data_bits = data_bits
        self._raw_bits = raw_bits
        self._seed = f"stego text {data_bits} {raw_bits}"
        self._interleaver = self._permutation("places", raw_bits)
        """For each bit of the codeword, its position among the raw bits."""
        self._scrambler = (fixed_numbers(f"{self._seed} scrambling", raw_bits) & 1).astype(np.uint8)
        self._checks = self._build_checks()

    def encode(self, data: bytes) -> Bits:
        """Returns the raw bits (raw_bits,) for `data_bits / 8` bytes of data."""
        codeword = np.zeros(self._raw_bits + 1, np.uint8)  # The last bit is the checks' filler.
        codeword[: self._data_bits] = np.unpackbits(np.frombuffer(data, np.uint8))
        # While the parity bits are still 0, the syndrome is the XOR of each check's data bits.
        codeword[self._data_bits : -1] = np.bitwise_xor.accumulate(self._syndrome(codeword))
        raw = np.empty(self._raw_bits, np.uint8)
        raw[self._interleaver] = codeword[:-1]
        raw ^= self._scrambler
        return raw

    def decode(self, logits: Logits) -> bytes | None:
        """Decodes the raw bits' LLRs (raw_bits,) by the sum-product algorithm.

        Returns the data of a codeword that meets every check, or None if it finds no such codeword.
        """
        # From here on, an LLR is log(P(0) / P(1)), as the algorithm is usually written.
        codeword_llrs = np.where(self._scrambler, logits, -logits)[self._interleaver]
        clipped_llrs = np.nan_to_num(codeword_llrs).clip(-_MAX_LLR, _MAX_LLR)
        # The last bit is the checks' filler, which is certain to be 0.
        channel_llrs = np.concatenate([clipped_llrs, [np.inf]], dtype=np.float64)
        posterior_llrs = channel_llrs
        check_messages = np.zeros(self._checks.shape)
        fewest_failed_checks = len(channel_llrs)
        best_iteration = 0
        for iteration in range(_MAX_ITERATIONS):
            codeword = (posterior_llrs < 0).astype(np.uint8)
            failed_checks = int(self._syndrome(codeword).sum())
            if not failed_checks:
                return np.packbits(codeword[: self._data_bits]).tobytes()
            if failed_checks < fewest_failed_checks:
                fewest_failed_checks = failed_checks
                best_iteration = iteration
            if iteration - best_iteration > _MAX_STALLED_ITERATIONS:
                break
            # A bit tells each of its checks what it believes, less what that check told it.
            soft_bits = np.tanh((posterior_llrs[self._checks] - check_messages) / 2)
            soft_bits[np.abs(soft_bits) < _EPSILON] = _EPSILON
            # A check tells each of its bits what its other bits imply (the tanh rule).
            product_of_others = soft_bits.prod(axis=0) / soft_bits
            check_messages = 2 * np.arctanh(product_of_others.clip(-1 + _EPSILON, 1 - _EPSILON))
            posterior_llrs = channel_llrs + np.bincount(
                self._checks.ravel(), check_messages.ravel(), len(channel_llrs)
            )
        return None

    def _syndrome(self, codeword: Bits) -> Bits:
        """Returns the XOR of each check's bits, which is 0 where the check is met."""
        syndrome: Bits = np.bitwise_xor.reduce(codeword[self._checks], axis=0)
        return syndrome

    def _build_checks(self) -> NDArray[np.intp]:
        """Returns a table with a column for each check, which lists its bits' codeword positions.

        Row 0 is the check's own parity bit, row 1 is the parity bit before it, and the other rows
        are data bits. Unused entries point to the *filler*, an extra last bit that is always 0.
        """
        check_count = self._raw_bits - self._data_bits
        filler = self._raw_bits
        # At a low rate, more repeats are needed to give every check a data bit.
        repeats = max(_MIN_REPEATS, math.ceil(check_count / self._data_bits))
        dealt_bits = [
            bit
            for repeat in range(repeats)
            for bit in self._permutation(f"repeat {repeat}", self._data_bits).tolist()
        ]
        checks = np.full((2 + math.ceil(len(dealt_bits) / check_count), check_count), filler)
        checks[0] = np.arange(self._data_bits, self._raw_bits)
        checks[1, 1:] = checks[0, :-1]
        for check, column in enumerate(checks.T):
            start = check * len(dealt_bits) // check_count
            stop = (check + 1) * len(dealt_bits) // check_count
            # A bit that is dealt to one check twice counts once.
            bits = sorted(set(dealt_bits[start:stop]))
            column[2 : 2 + len(bits)] = bits
        return checks

    def _permutation(self, purpose: str, count: int) -> NDArray[np.intp]:
        """Returns a permutation of `count` items that is fixed for this code and purpose."""
        return fixed_order(f"{self._seed} {purpose}", count)
