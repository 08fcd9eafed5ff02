"""The rectangle of a grid with the largest sum."""

import numpy as np

from stego.images.arrays import Array

Window = tuple[slice, slice]
"""Rows and columns."""


def best_rectangle(scores: Array) -> tuple[float, Window]:
    """Kadane's scan, for all bottom rows at once."""
    sums = np.pad(scores.astype(np.float64).cumsum(axis=0).cumsum(axis=1), (1, 0))
    best, window = -np.inf, np.s_[0:1, 0:1]
    for top in range(len(scores)):
        strips = sums[top + 1 :] - sums[top]
        totals = strips[:, 1:] - np.minimum.accumulate(strips[:, :-1], axis=1)
        row, last = divmod(int(totals.argmax()), totals.shape[1])
        if totals[row, last] > best:
            first = int(strips[row, : last + 1].argmin())
            best, window = totals[row, last], np.s_[top : top + row + 1, first : last + 1]
    return float(best), window
