"""A polar code of any length. The plain one's length must be a power of two.

The code is cut from a *mother code* of the next such length. It is *shortened*: some bits of the
mother's codeword are made to be always 0, and so need not be sent. Where there is far more room
than a longer code could use, the mother's codeword is repeated instead.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stego.signal.code import Bits, Logits
from stego.signal.polar import PolarCode, polarisation_weights

# Below a rate of an eighth, a longer codeword gains little over repeating its bits.
_MAX_MOTHER_BITS_PER_DATA_BIT = 8
# A bit that is known to be 0 gets this log-likelihood ratio, times the sum of all others' sizes.
_KNOWN_ZERO = -2


class RateMatchedCode:
    """Codes `data_bits` (whole bytes) as `codeword_bits`. Its methods are those of `PolarCode`."""

    def __init__(self, data_bits: int, codeword_bits: int) -> None:
        wanted = min(codeword_bits, _MAX_MOTHER_BITS_PER_DATA_BIT * data_bits)
        self._mother_bits = 1 << (wanted - 1).bit_length()
        # A codeword's last bits depend only on the input's last bits, which are therefore frozen.
        self._sent_bits = min(codeword_bits, self._mother_bits)
        reliabilities = polarisation_weights(self._mother_bits)
        reliabilities[self._sent_bits :] = -np.inf
        self._mother = PolarCode(data_bits, reliabilities)
        self._positions = np.arange(codeword_bits) % self._sent_bits
        """For each bit of the codeword, its place in the mother's."""

    def encode_all(self, messages: Sequence[bytes]) -> Bits:
        return self._mother.encode_all(messages)[self._positions]

    def decode(self, logits: Logits, list_size: int) -> list[bytes]:
        return self._mother.decode(self._mother_logits(logits), list_size)

    def log_likelihood_ratios(self, logits: Logits, codeword: Bits) -> NDArray[np.float64]:
        mother_codeword = np.zeros(self._mother_bits, np.uint8)
        mother_codeword[self._positions] = codeword
        mother_logits = np.stack([self._mother_logits(row) for row in logits])
        return self._mother.log_likelihood_ratios(mother_logits, mother_codeword)

    def _mother_logits(self, logits: Logits) -> Logits:
        """Adds up the copies of each bit, and fills in the bits that are not sent."""
        sums = np.bincount(self._positions, logits, self._mother_bits)
        sums[self._sent_bits :] = _KNOWN_ZERO * (1 + np.abs(sums).sum())
        return sums.astype(np.float32)
