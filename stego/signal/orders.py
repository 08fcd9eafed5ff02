"""Numbers and orders that look like chance, and are the same for ever.

Not NumPy's generators, whose streams may change: old containers must stay readable.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray


def fixed_numbers(seed: str, count: int) -> NDArray[np.uint32]:
    return np.frombuffer(hashlib.shake_256(seed.encode()).digest(4 * count), "<u4")


def fixed_order(seed: str, count: int) -> NDArray[np.intp]:
    return np.argsort(fixed_numbers(seed, count), kind="stable")
