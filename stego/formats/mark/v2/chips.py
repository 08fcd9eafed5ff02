"""Chips: the waves that each carry one sign. A block of 8x8 pixels has 21, which overlap the next.

They are the low and middle frequencies of a modified DCT, so they are orthonormal, show no block
edges, and a crop only erases some of them. They are grey: JPEG halves chroma and quantises it
coarsely, so it would add under 70 bytes for a third of the error.
"""

from functools import cache

import numpy as np

from stego.images.arrays import Array

BLOCK = 8
FREQUENCIES = np.array(
    [(u, v) for v in range(5) for u in range(5) if 1 < np.hypot(u + 0.5, v + 0.5) < 5.2]
)
"""(chips, 2): across and down. One of k has k + 0.5 cycles in 16 pixels."""
CHIPS = len(FREQUENCIES)

RAW_BITS = 2048
"""What the whole nets carry: the code word of a mark of 16 bytes."""


@cache
def waves() -> Array:
    """Returns (chips, 16, 16). A block's reach half a block beyond it on each side."""
    centres = np.arange(2 * BLOCK) + 0.5
    window = np.sin(np.pi * centres / (2 * BLOCK)) * np.sqrt(2 / BLOCK)
    angles = np.pi / BLOCK * (centres + BLOCK / 2) * (FREQUENCIES.T[..., None] + 0.5)
    across, down = window * np.cos(angles)
    products: Array = (down[:, :, None] * across[:, None]).astype(np.float32)
    return products
