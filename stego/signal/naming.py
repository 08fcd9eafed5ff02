"""Naming one of a table's known codewords, which needs far less signal than decoding does.

The data of a mark that is not in the photo is a string of random bits, whatever the photo holds,
since it is encrypted. Its codeword is not: the bits of a polar word depend on each other, so its
correlation with another mark's word has a tail far above the normal one. Correlation therefore only
picks the candidates. The p-value comes from a likelihood ratio whose mean over all of the code's
words is exactly 1 (an e-value). By Markov's inequality, an absent mark reaches a ratio of N at most
once in N photos.

A *reading* is one hypothesis about where the mark lies in the photo. It gives a log-likelihood
ratio (LLR) for each bit of the codeword, at any scale.
"""

import math

import numpy as np

from stego.images.arrays import Array
from stego.signal.code import Bits
from stego.signal.polar import PolarCode
from stego.signal.rate_matching import RateMatchedCode

# The codewords are correlated in groups of this many, which bounds the memory.
_WORDS_AT_ONCE = 2048


def correlations(codewords: Bits, llrs: Array) -> Array:
    """Returns z-scores (readings, words), for codewords (bits, words) and LLRs (readings, bits)."""
    unit_llrs = _normalised(llrs)
    starts = range(0, codewords.shape[1], _WORDS_AT_ONCE)
    signs = (2 * codewords[:, n : n + _WORDS_AT_ONCE].astype("f") - 1 for n in starts)
    return np.hstack([unit_llrs @ each for each in signs])


def p_value_of(
    code: PolarCode | RateMatchedCode,
    codeword: Bits,
    llrs: Array,
    shares: Array,
    table_rows: int,
    max_p_value: float,
) -> tuple[float, int]:
    """Returns a word's p-value, allowing for the table's length, and its best reading's number.

    `llrs` are (readings, bits). `shares` weigh the readings, and add up to at most 1. The caller
    will name the word if its p-value is at most `max_p_value`.
    """
    # The ratio is valid at any scale, and most sensitive at that of the true signal. So the LLRs
    # are scaled for a mark that is just strong enough to be named. At a z-score of z, such a mark
    # gives a ratio of exp(z^2 / 2), and in Gaussian noise its LLRs have a length of 2z.
    min_z_score = math.sqrt(2 * math.log(table_rows / max_p_value))
    scaled: Array = 2 * min_z_score * _normalised(llrs)
    log_ratios = code.log_likelihood_ratios(scaled, codeword) + np.log(shares)
    # The p-value is the table's length, divided by the sum of the readings' weighted ratios.
    log_p_value = math.log(table_rows) - np.logaddexp.reduce(log_ratios)
    return math.exp(min(0, log_p_value)), int(log_ratios.argmax())


def _normalised(llrs: Array) -> Array:
    unit_llrs: Array = llrs / (np.linalg.norm(llrs, axis=1, keepdims=True) + 1e-20)
    return unit_llrs
