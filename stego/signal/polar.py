"""A polar code with a list decoder (Arikan, 2009; Tal and Vardy, 2015).

In heavy noise it comes closer to capacity than the texts' code, at any length, and a frame's check
can pick the right word from its list. Sums of logits are approximated: exact ones give 2 to 3% more
room, for twice the time.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stego.signal.code import Bits, Logits

LIST_SIZE = 32

_Paths = NDArray[np.intp]
_Places = NDArray[np.bool_]


class PolarCode:
    """The `data_bits` most reliable places carry data. There are a power of two of them."""

    def __init__(self, data_bits: int, reliabilities: NDArray[np.float64]) -> None:
        self._is_data = np.zeros(len(reliabilities), np.bool_)
        self._is_data[np.argsort(reliabilities, kind="stable")[-data_bits:]] = True
        self._tree = _tree_of(self._is_data)

    def encode(self, data: bytes) -> Bits:
        word: Bits = self.encode_all([data])[:, 0]
        return word

    def encode_all(self, data: Sequence[bytes]) -> Bits:
        """Returns a column for each. Eight words share a byte on the way."""
        bits = np.unpackbits(np.frombuffer(b"".join(data), np.uint8)).reshape(len(data), -1)
        places = np.zeros((len(self._is_data), -(-len(data) // 8)), np.uint8)
        places[self._is_data] = np.packbits(bits.T, axis=1)
        return np.unpackbits(_transformed(places), axis=1, count=len(data))

    def decode(self, logits: Logits, list_size: int = LIST_SIZE) -> list[bytes]:
        """Returns up to `list_size` guesses at the data, the likeliest first."""
        for_zero = -logits.astype(np.float32)[None]
        words, _, penalties = _decoded(for_zero, self._tree, np.zeros(1), list_size)
        data = _transformed(words[np.argsort(penalties)].T)[self._is_data]
        return [column.tobytes() for column in np.packbits(data, axis=0).T]

    def log_likelihood_ratios(self, logits: Logits, word: Bits) -> NDArray[np.float64]:
        """Returns, for each row of logits, how much likelier `word` is than a random word, in nats.

        Its likelihood is the chance that successive cancellation draws each of its data bits in
        turn. Those chances add up to 1 over the code's words, so the ratio's mean is 1 for any
        logits at all.
        """
        rows = len(logits)
        for_word = logits * (2.0 * word - 1)
        for level in range(len(word).bit_length() - 1):
            first, second = for_word.reshape(rows, 2**level, 2, -1).transpose(2, 0, 1, 3)
            of_sum = np.logaddexp(0, first + second) - np.logaddexp(first, second)
            for_word = np.stack([of_sum, first + second], axis=2)
        for_data = for_word.reshape(rows, -1)[:, self._is_data]
        ratios: NDArray[np.float64] = (np.log(2) - np.logaddexp(0, -for_data)).sum(axis=1)
        return ratios


def polarisation_weights(raw_bits: int) -> NDArray[np.float64]:
    """Reliabilities that suit short words in any noise (He and others, 2017)."""
    digits = np.arange(raw_bits.bit_length())
    weights: NDArray[np.float64] = (np.arange(raw_bits)[:, None] >> digits & 1) @ 2 ** (digits / 4)
    return weights


def mean_logits(raw_bits: int, capacity: float) -> NDArray[np.float64]:
    """Reliabilities for Gaussian noise that leaves this share of each bit (Trifonov, 2012).

    The curves are fitted with the four operations alone, which every processor rounds alike.
    """
    means = np.array([2.77 * capacity * (1 + 0.55 * capacity / (1 - capacity))])
    while len(means) < raw_bits:
        of_sums = means * means / (means + 2 + means / (means + 0.7))
        means = np.stack([of_sums, 2 * means], axis=1).ravel()
    return means


def _transformed(columns: Bits) -> Bits:
    """Arikan's transform, which is its own inverse."""
    columns = columns.copy(order="C")
    for level in range(len(columns).bit_length() - 1):
        halves = columns.reshape(-1, 2, 2**level * columns.shape[1])
        halves[:, 0] ^= halves[:, 1]
    return columns


class _Node(NamedTuple):
    """A part of the word. One without halves has no data, or one bit, or at most one check."""

    data_bits: int
    halves: tuple["_Node", ...] = ()


def _tree_of(is_data: _Places) -> _Node:
    count, half = int(np.count_nonzero(is_data)), len(is_data) // 2
    if count == is_data[-1] or count - is_data[0] == len(is_data) - 1:
        return _Node(count)
    return _Node(count, (_tree_of(is_data[:half]), _tree_of(is_data[half:])))


def _decoded(
    for_zero: Logits, node: _Node, penalties: NDArray[np.float64], most: int
) -> tuple[Bits, _Paths, NDArray[np.float64]]:
    """Takes each path's odds of a 0. Returns the survivors' words, parents and penalties."""
    if not node.halves:
        return (_repeated if node.data_bits < 2 else _flipped)(for_zero, node, penalties, most)
    half = for_zero.shape[1] // 2
    first, second = for_zero[:, :half], for_zero[:, half:]
    of_sum = np.copysign(np.minimum(np.abs(first), np.abs(second)), first * second)
    sums, parents, penalties = _decoded(of_sum, node.halves[0], penalties, most)
    first, second = first[parents], second[parents]
    of_second = np.where(sums, second - first, second + first)
    seconds, heirs, penalties = _decoded(of_second, node.halves[1], penalties, most)
    return np.concatenate([sums[heirs] ^ seconds, seconds], axis=1), parents[heirs], penalties


def _repeated(
    for_zero: Logits, node: _Node, penalties: NDArray[np.float64], most: int
) -> tuple[Bits, _Paths, NDArray[np.float64]]:
    """The word is all zeros, or, if it has a bit of data, perhaps all ones."""
    paths, length = for_zero.shape
    of_zeros = penalties - np.minimum(for_zero, 0).sum(axis=1)
    if not node.data_bits:
        return np.zeros((paths, length), np.uint8), np.arange(paths), of_zeros
    penalties = np.concatenate([of_zeros, of_zeros + for_zero.sum(axis=1)])
    kept = penalties.argsort()[:most]
    words = (kept // paths).astype(np.uint8)[:, None].repeat(length, axis=1)
    return words, kept % paths, penalties[kept]


def _flipped(
    for_zero: Logits, node: _Node, penalties: NDArray[np.float64], most: int
) -> tuple[Bits, _Paths, NDArray[np.float64]]:
    """The word is the likeliest bits, with a few of the least sure ones flipped."""
    (paths, length), sureness = for_zero.shape, np.abs(for_zero)
    flips = _flips(min(length, most.bit_length()))
    words, rows = (for_zero < 0).view(np.uint8), np.arange(paths)[:, None]
    weakest = sureness.argpartition(flips.shape[1] - 1, axis=1)[:, : flips.shape[1]]
    totals = penalties[:, None] + sureness[rows, weakest] @ flips.T
    if node.data_bits < length:
        totals[(words.sum(axis=1)[:, None] + flips.sum(axis=1)) & 1 > 0] = np.inf
    kept = totals.argsort(axis=None)[:most]
    parents, choices = np.divmod(kept, len(flips))
    words = words[parents]
    words[np.arange(len(kept))[:, None], weakest[parents]] ^= flips[choices]
    return words, parents, totals[parents, choices]


@cache
def _flips(count: int) -> Bits:
    flips: Bits = (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(np.uint8)
    return flips
