"""Confidence intervals for shares. Photos are the independent samples, and bits are not."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, variance

CONFIDENCE = 0.95
_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)


def interval(shares: Sequence[float], bits: int = 1) -> list[float]:
    """Wilson's, of the photos' mean. Shares of many `bits` count for more, the closer they lie."""
    mean, count = fmean(shares), float(len(shares))
    if bits > 1:
        # With one more photo that is all guesses, so that few never look certain.
        doubted = [*shares, 0.5]
        count *= min(
            bits, max(1, fmean(doubted) * (1 - fmean(doubted)) / (variance(doubted) + 1e-9))
        )
    spread = _Z * math.sqrt(mean * (1 - mean) * count + _Z**2 / 4)
    low, high = ((mean * count + _Z**2 / 2 + sign * spread) / (count + _Z**2) for sign in (-1, 1))
    return [min(mean, max(0, low)), max(mean, min(1, high))]
