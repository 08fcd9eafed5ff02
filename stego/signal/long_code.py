"""Error correction for kilobytes: long codewords of an irregular repeat-accumulate (IRA) code.

The encoder and the decoder are those of code.py, and only the checks differ. The data is split
evenly among as many codewords as the *raw bits*, which a model carries, need. Those codewords are
interleaved with each other, and the result is scrambled.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stego.signal.code import Bits, Code, Logits
from stego.signal.orders import fixed_numbers

EFFICIENCY = 0.9
"""A writer counts on this share of the capacity. At rates from 0.5 the code fails at about 0.95."""

_MAX_CODEWORD_BITS = 2**16
"""More raw bits than this are split among several codewords."""
_MAX_RATE = 0.95
"""Data must take less than this share of the raw bits, so that some are left for the checks."""
_LOW_DEGREE = 3
"""Most data bits are in this many checks."""
_HIGH_DEGREE = 12
"""The other data bits are in this many checks. They are settled first, and then settle the rest."""
_HIGH_DEGREE_INTERVAL = 3
"""One data bit in this many has the high degree."""
_SAMPLING_THRESHOLD_BITS = 2**20
"""From this many bits on, `information` looks only at a sample of them."""
_LLR_SCALES = (0.5, 0.7, 1, 1.4)
"""`information` tries these factors on the LLRs, which may be too confident or too timid."""


class _LongCode(Code):
    """A repeat-accumulate code whose data bits have two different degrees."""

    def _build_checks(self) -> NDArray[np.intp]:
        """Returns (bits of a check, checks): a column of codeword positions for each check.

        The rows are the check's own parity bit, the one before it, and then its data bits. Unused
        entries point to the filler, an extra last bit that is always 0.
        """
        check_count = self._raw_bits - self._data_bits
        filler = self._raw_bits
        data_positions = np.arange(self._data_bits)
        degrees = np.where(data_positions % _HIGH_DEGREE_INTERVAL, _LOW_DEGREE, _HIGH_DEGREE)
        # At a low rate, all degrees are multiplied so that every check gets a data bit.
        degrees = degrees * math.ceil(check_count / degrees.sum())
        # An edge joins a data bit to a check. Each check takes the next run of shuffled edges.
        edges = np.repeat(data_positions, degrees)
        edge_count = len(edges)
        edges = edges[self._permutation("edges", edge_count)]
        # The shorter runs are spread evenly among the longer ones.
        run_bounds = np.arange(check_count + 1) * edge_count // check_count
        edge_numbers = run_bounds[:-1] + np.arange(math.ceil(edge_count / check_count))[:, None]
        is_in_run = edge_numbers < run_bounds[1:]
        data_rows = np.where(is_in_run, edges[edge_numbers.clip(max=edge_count - 1)], filler)
        parity_row = np.arange(self._data_bits, self._raw_bits)
        previous_parity_row = np.append(filler, parity_row[:-1])
        return np.vstack([parity_row, previous_parity_row, data_rows])


class _Split(NamedTuple):
    """How some data and some raw bits are divided among codewords of one code."""

    code: Code
    codeword_count: int
    codeword_bits: int
    bytes_per_codeword: int

    def positions(self, number: int) -> NDArray[np.intp]:
        """Returns where the bits of the codeword with this number lie among the raw bits.

        The codewords take turns in a changing order, so each has its share of every carrier.
        """
        rotations = fixed_numbers("stego turns", self.codeword_bits).astype(np.intp)
        group_starts = self.codeword_count * np.arange(self.codeword_bits)
        positions: NDArray[np.intp] = (number + rotations) % self.codeword_count + group_starts
        return positions


def encode_bytes(data: bytes, raw_bits: int) -> Bits:
    """Returns `data` as an array of `raw_bits` bits. `fits` must hold for the two sizes."""
    split = _split(len(data), raw_bits)
    size = split.bytes_per_codeword
    padded = data.ljust(split.codeword_count * size, b"\0")
    raw = np.zeros(raw_bits, np.uint8)
    for number in range(split.codeword_count):
        part = padded[number * size : (number + 1) * size]
        raw[split.positions(number)] = split.code.encode(part)
    return raw ^ _scrambler(raw_bits)


def decode_bytes(logits: Logits, byte_count: int) -> bytes | None:
    """Decodes `byte_count` bytes from LLRs (raw bits,). Returns None once one codeword fails."""
    raw_bits = len(logits)
    if not fits(byte_count, raw_bits):
        return None
    split = _split(byte_count, raw_bits)
    unscrambled = np.where(_scrambler(raw_bits), -logits, logits)
    parts = []
    for number in range(split.codeword_count):
        part = split.code.decode(unscrambled[split.positions(number)])
        if part is None:
            return None
        parts.append(part)
    return b"".join(parts)[:byte_count]


def fits(byte_count: int, raw_bits: int) -> bool:
    """Whether there is a code for these sizes at all, which needs room for a few checks."""
    # Padding adds up to one byte to each codeword.
    data_bits = 8 * (byte_count + _codeword_count(raw_bits))
    return 0 < data_bits < _MAX_RATE * raw_bits


def information(logits: Logits, bits: Bits) -> float:
    """Returns the capacity: how many bits an ideal code would deliver from these LLRs.

    `bits` are the raw bits that were sent, and `logits` are their received LLRs; both are flat.
    Each bit delivers 1 less its cross-entropy, with the LLRs at the scale that suits them best.
    """
    stride = 1 + 2 * (len(bits) // _SAMPLING_THRESHOLD_BITS)
    llrs_of_error = np.where(bits[::stride], -logits[::stride], logits[::stride])
    entropy_in_nats = min(np.logaddexp(0, scale * llrs_of_error).mean() for scale in _LLR_SCALES)
    return max(0.0, len(bits) * (1 - float(entropy_in_nats) / math.log(2)))


def _codeword_count(raw_bits: int) -> int:
    return math.ceil(raw_bits / _MAX_CODEWORD_BITS)


@lru_cache(maxsize=2)
def _split(byte_count: int, raw_bits: int) -> _Split:
    """Divides the data and the raw bits evenly. A few raw bits may be left over, unused."""
    codeword_count = _codeword_count(raw_bits)
    codeword_bits = raw_bits // codeword_count
    bytes_per_codeword = math.ceil(byte_count / codeword_count)
    code = _LongCode(8 * bytes_per_codeword, codeword_bits)
    return _Split(code, codeword_count, codeword_bits, bytes_per_codeword)


def _scrambler(raw_bits: int) -> Bits:
    """Returns the bits that are XORed onto the raw bits, lest equal codewords show as a pattern."""
    numbers = fixed_numbers("stego file", math.ceil(raw_bits / 32))
    return np.unpackbits(numbers.view(np.uint8))[:raw_bits]
