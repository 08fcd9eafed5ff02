"""Confidence intervals for shares. Photos are the independent samples, and bits are not."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, variance

CONFIDENCE = 0.95
_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)


def interval(shares: Sequence[float], are_of_bits: bool = False) -> list[float]:
    """Wilson's, of the photos' mean. Shares of bits count for more, the closer they lie."""
    mean, count = fmean(shares), float(len(shares))
    if are_of_bits:
        # With one more photo that is all guesses, so that few never look certain.
        doubted = [*shares, 0.5]
        count *= max(1, fmean(doubted) * (1 - fmean(doubted)) / (variance(doubted) + 1e-6))
    spread = _Z * math.sqrt(mean * (1 - mean) * count + _Z**2 / 4)
    low, high = ((mean * count + _Z**2 / 2 + sign * spread) / (count + _Z**2) for sign in (-1, 1))
    return [min(mean, max(0, low)), max(mean, min(1, high))]
