"""Pseudorandom numbers and permutations that are the same for ever.

They come from SHAKE-256. NumPy's generators will not do: their streams may change from one release
to the next, and old containers must stay readable.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray


def fixed_numbers(seed: str, count: int) -> NDArray[np.uint32]:
    """Returns `count` pseudorandom 32-bit numbers, read-only. docs/spec calls this `numbers`."""
    return np.frombuffer(hashlib.shake_256(seed.encode()).digest(4 * count), "<u4")


def fixed_order(seed: str, count: int) -> NDArray[np.intp]:
    """Returns a pseudorandom permutation of the numbers from 0 to `count - 1`."""
    return np.argsort(fixed_numbers(seed, count), kind="stable")
