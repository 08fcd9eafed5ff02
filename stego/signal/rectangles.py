"""The maximum-sum rectangle of a grid of scores."""

import numpy as np

from stego.images.arrays import Array

Window = tuple[slice, slice]
"""A rectangle of an array, as the slices of its rows and of its columns."""


def best_rectangle(scores: Array) -> tuple[float, Window]:
    """Returns the largest sum of any rectangle in `scores` (rows, columns), and that rectangle.

    The rectangle is never empty. This is Kadane's algorithm, run for all bottom rows at once.
    """
    summed_area = np.pad(scores.astype(np.float64).cumsum(axis=0).cumsum(axis=1), (1, 0))
    best_sum = -np.inf
    best_window = np.s_[0:1, 0:1]
    for top in range(len(scores)):
        # prefix_sums[i, j] is the sum of the rows from `top` to `top + i`, left of column j.
        prefix_sums = summed_area[top + 1 :] - summed_area[top]
        # The best rectangle that ends in a column starts where the prefix sum was lowest.
        sums = prefix_sums[:, 1:] - np.minimum.accumulate(prefix_sums[:, :-1], axis=1)
        row, last_column = divmod(int(sums.argmax()), sums.shape[1])
        if sums[row, last_column] > best_sum:
            first_column = int(prefix_sums[row, : last_column + 1].argmin())
            best_sum = sums[row, last_column]
            best_window = np.s_[top : top + row + 1, first_column : last_column + 1]
    return float(best_sum), best_window
