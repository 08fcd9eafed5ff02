"""A polar code with a successive-cancellation list decoder (Arikan, 2009; Tal and Vardy, 2015).

The code's *input* has data bits at its most reliable positions, and *frozen bits*, which are 0, at
all others. The codeword is Arikan's transform of the input: see docs/spec/mark-2.md, section 6.

The decoder splits the codeword into halves again and again, until a part is simple enough to be
decoded at once. It follows several hypotheses, called *paths*. A path's *metric* is the sum of the
LLRs' sizes at the bits where the path contradicts them, so a lower metric is likelier.

In heavy noise this code comes closer to capacity than that of code.py, at any length, and a frame's
check can pick the right codeword from the list. The decoder uses the min-sum approximation: the
exact rule gives 2 to 3% more room, for twice the time.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stego.signal.code import Bits, Logits

LIST_SIZE = 32
"""The decoder keeps this many paths, unless it is told another number."""

_Metrics = NDArray[np.float64]
"""The path metrics (paths,)."""
_Survivors = tuple[Bits, NDArray[np.intp], _Metrics]
"""The paths that are left once a part of the codeword is decoded.

For each there are its bits of that part (paths, length), the index of the earlier path that it
continues (paths,), and its metric (paths,).
"""


class PolarCode:
    """A polar code whose `data_bits` (whole bytes) lie at the input's most reliable positions.

    `reliabilities` has a value for each position, and only their order matters. Its length is the
    codeword's, and must be a power of two.
    """

    def __init__(self, data_bits: int, reliabilities: NDArray[np.float64]) -> None:
        self._is_data = np.zeros(len(reliabilities), np.bool_)
        self._is_data[np.argsort(reliabilities, kind="stable")[-data_bits:]] = True
        self._tree = _decoding_tree(self._is_data)

    def encode(self, data: bytes) -> Bits:
        """Returns the codeword (codeword bits,) for `data_bits / 8` bytes."""
        codeword: Bits = self.encode_all([data])[:, 0]
        return codeword

    def encode_all(self, messages: Sequence[bytes]) -> Bits:
        """Returns (codeword bits, messages): each message's codeword as a column."""
        count = len(messages)
        bits = np.unpackbits(np.frombuffer(b"".join(messages), np.uint8)).reshape(count, -1)
        # The transform only XORs, so eight messages can share each byte on the way through it.
        inputs = np.zeros((len(self._is_data), math.ceil(count / 8)), np.uint8)
        inputs[self._is_data] = np.packbits(bits.T, axis=1)
        return np.unpackbits(_transform(inputs), axis=1, count=count)

    def decode(self, logits: Logits, list_size: int = LIST_SIZE) -> list[bytes]:
        """Returns up to `list_size` candidates for the data, the likeliest first.

        `logits` (codeword bits,) are log(P(1) / P(0)).
        """
        llrs = -logits.astype(np.float32)[None]
        codewords, _, metrics = _decode_node(llrs, self._tree, np.zeros(1), list_size)
        inputs = _transform(codewords[np.argsort(metrics)].T)
        return [column.tobytes() for column in np.packbits(inputs[self._is_data], axis=0).T]

    def log_likelihood_ratios(self, logits: Logits, codeword: Bits) -> NDArray[np.float64]:
        """Returns how much likelier `codeword` is than a random codeword, in nats.

        `logits` is (rows, codeword bits), and each row gets a result. A codeword's likelihood is
        the chance that successive cancellation draws each of its data bits in turn. Those chances
        add up to 1 over all codewords, so the ratio's mean is 1 for any logits at all.
        """
        rows = len(logits)
        # These LLRs favour the codeword's own bits. Every decision along its path is then a 0, so
        # the halves do not wait for each other, and a whole level is computed at once.
        llrs = logits * (2.0 * codeword - 1)
        for level in range(len(codeword).bit_length() - 1):
            first, second = llrs.reshape(rows, 2**level, 2, -1).transpose(2, 0, 1, 3)
            second_llrs = first + second
            xor_llrs = np.logaddexp(0, second_llrs) - np.logaddexp(first, second)
            llrs = np.stack([xor_llrs, second_llrs], axis=2)
        data_llrs = llrs.reshape(rows, -1)[:, self._is_data]
        # Each data bit adds the logarithm of its own chance over the 1/2 of a random bit.
        ratios: NDArray[np.float64] = (np.log(2) - np.logaddexp(0, -data_llrs)).sum(axis=1)
        return ratios


def polarisation_weights(codeword_bits: int) -> NDArray[np.float64]:
    """Returns reliabilities (codeword_bits,) that suit short codewords in any noise.

    A position's weight is the sum of 2^(j / 4) over its binary digits j that are 1 (He and others,
    2017).
    """
    exponents = np.arange(codeword_bits.bit_length())
    binary_digits = (np.arange(codeword_bits)[:, None] >> exponents) & 1
    weights: NDArray[np.float64] = binary_digits @ 2 ** (exponents / 4)
    return weights


def mean_logits(codeword_bits: int, capacity: float) -> NDArray[np.float64]:
    """Returns reliabilities (codeword_bits,) for Gaussian noise of `capacity` bits per raw bit.

    A position's reliability is its mean LLR, by the Gaussian approximation (Trifonov, 2012). The
    numbers below belong to fitted curves that use only +, -, * and /, which every processor rounds
    alike. The specification fixes them, and the order of the operations too.
    """
    means = np.array([2.77 * capacity * (1 + 0.55 * capacity / (1 - capacity))])
    while len(means) < codeword_bits:
        # Each channel splits into a worse one, for the XOR of two bits, and a better one.
        xor_means = means * means / (means + 2 + means / (means + 0.7))
        means = np.stack([xor_means, 2 * means], axis=1).ravel()
    return means


def _transform(columns: Bits) -> Bits:
    """Applies Arikan's transform, which is its own inverse, to each column of (bits, columns)."""
    columns = columns.copy(order="C")
    for level in range(len(columns).bit_length() - 1):
        halves = columns.reshape(-1, 2, 2**level * columns.shape[1])
        halves[:, 0] ^= halves[:, 1]
    return columns


class _Node(NamedTuple):
    """A part of the code's input. A node without halves is a leaf, and is decoded at once."""

    data_bits: int
    halves: tuple["_Node", ...] = ()


def _decoding_tree(is_data: NDArray[np.bool_]) -> _Node:
    """Halves the input's positions until each part is one of the four kinds of leaf.

    A rate-0 leaf is all frozen, and a repetition leaf has data only in its last bit. A rate-1 leaf
    is all data, and a single-parity-check leaf has only its first bit frozen.
    """
    length = len(is_data)
    data_bits = int(np.count_nonzero(is_data))
    is_rate_0_or_repetition = data_bits == (1 if is_data[-1] else 0)
    is_rate_1_or_parity_check = data_bits == (length if is_data[0] else length - 1)
    if is_rate_0_or_repetition or is_rate_1_or_parity_check:
        return _Node(data_bits)
    half = length // 2
    return _Node(data_bits, (_decoding_tree(is_data[:half]), _decoding_tree(is_data[half:])))


def _decode_node(llrs: Logits, node: _Node, metrics: _Metrics, list_size: int) -> _Survivors:
    """Extends the paths through one node, and keeps the best `list_size` of them.

    `llrs` (paths, length) are each path's LLRs for the node's codeword. Here and in the functions
    below, an LLR is log(P(0) / P(1)).
    """
    if not node.halves:
        if node.data_bits < 2:
            return _decode_low_rate_leaf(llrs, node, metrics, list_size)
        return _decode_high_rate_leaf(llrs, node, metrics, list_size)
    # The node's codeword is (left XOR right, right), for the codewords of its two halves.
    left_node, right_node = node.halves
    half = llrs.shape[1] // 2
    first, second = llrs[:, :half], llrs[:, half:]
    left_llrs = np.copysign(np.minimum(np.abs(first), np.abs(second)), first * second)
    left, left_parents, metrics = _decode_node(left_llrs, left_node, metrics, list_size)
    # Once the left codeword is known, both halves of the LLRs speak of the right one.
    first, second = first[left_parents], second[left_parents]
    right_llrs = np.where(left, second - first, second + first)
    right, right_parents, metrics = _decode_node(right_llrs, right_node, metrics, list_size)
    codewords = np.concatenate([left[right_parents] ^ right, right], axis=1)
    return codewords, left_parents[right_parents], metrics


def _decode_low_rate_leaf(
    llrs: Logits, node: _Node, metrics: _Metrics, list_size: int
) -> _Survivors:
    """Decodes a rate-0 leaf, which is all zeros, or a repetition leaf, which may be all ones."""
    paths, length = llrs.shape
    metrics_of_zeros = metrics - np.minimum(llrs, 0).sum(axis=1)
    if not node.data_bits:
        return np.zeros((paths, length), np.uint8), np.arange(paths), metrics_of_zeros
    metrics_of_ones = metrics_of_zeros + llrs.sum(axis=1)
    metrics = np.concatenate([metrics_of_zeros, metrics_of_ones])
    kept = metrics.argsort()[:list_size]
    repeated_bits = (kept // paths).astype(np.uint8)
    parents = kept % paths
    return repeated_bits[:, None].repeat(length, axis=1), parents, metrics[kept]


def _decode_high_rate_leaf(
    llrs: Logits, node: _Node, metrics: _Metrics, list_size: int
) -> _Survivors:
    """Decodes a rate-1 leaf or a single-parity-check leaf.

    A path's candidates are its hard decisions, with any subset of the least reliable ones flipped.
    """
    paths, length = llrs.shape
    reliabilities = np.abs(llrs)
    decisions = (llrs < 0).view(np.uint8)
    # So many bits have more subsets than the list has room for.
    flippable = min(length, list_size.bit_length())
    flips = _flip_patterns(flippable)
    weakest = reliabilities.argpartition(flippable - 1, axis=1)[:, :flippable]
    weakest_reliabilities = reliabilities[np.arange(paths)[:, None], weakest]
    candidate_metrics = metrics[:, None] + weakest_reliabilities @ flips.T
    if node.data_bits < length:
        # The frozen bit is a parity check, which rules out a codeword with an odd number of ones.
        parities = (decisions.sum(axis=1)[:, None] + flips.sum(axis=1)) & 1
        candidate_metrics[parities > 0] = np.inf
    kept = candidate_metrics.argsort(axis=None)[:list_size]
    parents, flip_numbers = np.divmod(kept, len(flips))
    codewords = decisions[parents]
    codewords[np.arange(len(kept))[:, None], weakest[parents]] ^= flips[flip_numbers]
    return codewords, parents, candidate_metrics[parents, flip_numbers]


@cache
def _flip_patterns(count: int) -> Bits:
    """Returns (2^count, count): every subset of `count` bits, as a row of zeros and ones."""
    flips: Bits = ((np.arange(2**count)[:, None] >> np.arange(count)) & 1).astype(np.uint8)
    return flips
