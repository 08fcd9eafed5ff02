"""Quantisation steps: the standard's tables (ITU-T T.81, annex K), scaled as libjpeg does."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_LUMA = [
    [16, 11, 10, 16, 24, 40, 51, 61],
    [12, 12, 14, 19, 26, 58, 60, 55],
    [14, 13, 16, 24, 40, 57, 69, 56],
    [14, 17, 22, 29, 51, 87, 80, 62],
    [18, 22, 37, 56, 68, 109, 103, 77],
    [24, 35, 55, 64, 81, 104, 113, 92],
    [49, 64, 78, 87, 103, 121, 120, 101],
    [72, 92, 95, 98, 112, 100, 103, 99],
]
_CHROMA = [
    [17, 18, 24, 47, 99, 99, 99, 99],
    [18, 21, 26, 66, 99, 99, 99, 99],
    [24, 26, 56, 99, 99, 99, 99, 99],
    [47, 66, 99, 99, 99, 99, 99, 99],
    *[[99] * 8] * 4,
]
_TABLES = np.array([_LUMA, _CHROMA])


def quantisation_steps(qualities: Sequence[int]) -> NDArray[np.int32]:
    """Returns luma's steps and chroma's for each quality, as (2, 8, 8, N)."""
    percents = [5000 // quality if quality < 50 else 200 - 2 * quality for quality in qualities]
    steps = np.clip((_TABLES[..., None] * percents + 50) // 100, 1, 255)
    return np.asarray(steps, np.int32)
