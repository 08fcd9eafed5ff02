"""The forms that a file's container can take. Released containers depend on every value here.

The bits lie on a *grid* of 8x8 blocks of luma. That is either JPEG's own grid, on the photo's
pixels, or a *stretched* grid, which survives a resize (see grid.py). A block's *carriers* are its
DCT coefficients other than the mean. Each carrier in use is moved to a point of a lattice, which
repeats after one *step*. A carrier's *depth* is the number of bits that the choice of point gives.

The grid, the depths and the step together are the container's *form*. A header tells the reader the
form. It lies on a few *terms*, which are coefficients of the whole picture's DCT.
"""

from typing import NamedTuple

import numpy as np

from stego.images.arrays import Array
from stego.images.geometry import BLOCK, Size

MIN_CELLS = 32
"""A grid has at least this many blocks a side. With fewer, the header would lie on the carriers."""
MAX_CELLS = 255
"""A stretched grid has at most this many blocks a side, since the header gives each side a byte."""
MIN_SIDE = BLOCK * MIN_CELLS
"""A cover needs this many pixels a side to hold the smallest grid."""
MAX_JPEG_BLOCKS = 2**18
"""JPEG's own grid has at most this many blocks, which come to 16 megapixels."""
MAX_DEPTH = 3
"""A carrier holds at most this many bits."""
NEARLY_CLIPPED = 6
"""Rnet is shown the colours within this many grey levels of black or white, where signals clip."""

# The step at level 0 is this many grey levels.
_MIN_STEP = 0.25
# The step doubles whenever its level rises by this much.
_LEVELS_PER_DOUBLING = 100
# The step has this many levels, since the header stores the level in 10 bits.
_LEVEL_COUNT = 1024

HEADER_TERMS = 26
"""The header lies within a square of the picture's lowest terms, with this many terms a side."""
# The header leaves out a smaller square of the very lowest terms, with this many terms a side.
_UNUSED_TERMS = 12
IS_HEADER_TERM = np.maximum(*np.indices((HEADER_TERMS, HEADER_TERMS))) >= _UNUSED_TERMS
"""This mask (HEADER_TERMS, HEADER_TERMS) picks the 532 terms that hold the header."""

COEFFICIENT_ORDER = (
    0, 2, 1, 8, 9, 17, 10, 16, 24, 18, 3, 25, 32, 11, 26, 33, 4, 19, 40, 12, 27, 41,
    34, 20, 5, 48, 28, 6, 35, 42, 21, 13, 49, 14, 43, 15, 23, 7, 36, 22, 56, 31, 50, 39,
    30, 44, 29, 51, 57, 47, 58, 59, 63, 61, 55, 52, 38, 62, 45, 37, 60, 46, 54, 53,
)  # fmt: skip
"""A block's coefficients are kept in this order. Each is named by 8 x its row + its column.

The block's mean comes first. The carriers follow, led by those that JPEG quantises most finely.
"""
CARRIERS = len(COEFFICIENT_ORDER) - 1
"""A block has this many carriers, since its mean is not one."""


class GridForm(NamedTuple):
    """The grid, the depths and the step of a container: all that is needed to read its raw bits."""

    cells: Size | None
    """The stretched grid's columns and rows of blocks. None stands for JPEG's own grid."""
    carriers: tuple[int, ...]
    """How many of a block's carriers hold a first, a second and a third bit.

    For example, (5, 2, 0) uses the first five carriers, with the depths 2, 2, 1, 1 and 1.
    """
    level: int
    """The lattice's step, on the logarithmic scale in which the header stores it."""

    @property
    def step(self) -> float:
        """The lattice's period, in grey levels of an orthonormal coefficient."""
        return float(_MIN_STEP * 2 ** (self.level / _LEVELS_PER_DOUBLING))

    @property
    def scalars(self) -> tuple[float, float]:
        """The nets' input `scalars`: the step, and 1 for a stretched grid or 0 for JPEG's own."""
        return self.step, float(self.cells is not None)

    @property
    def net_inputs(self) -> tuple[Array, Array]:
        """All that the nets are told of the form: `depths` and `scalars`, as float32 arrays."""
        return self.depths.astype("f"), np.array(self.scalars, "f")

    def with_step(self, step: float) -> "GridForm":
        """Returns this form with another step, rounded down to a level and kept within range."""
        level = np.floor(_LEVELS_PER_DOUBLING * np.log2(step / _MIN_STEP))
        return self._replace(level=int(np.clip(level, 0, _LEVEL_COUNT - 1)))

    def blocks(self, size: Size) -> Size:
        """Returns the grid's columns and rows of blocks, in a picture of this width and height."""
        return self.cells or (size[0] // BLOCK, size[1] // BLOCK)

    def raw_bits(self, size: Size) -> int:
        """Returns how many bits the carriers hold, in a picture of this width and height."""
        columns, rows = self.blocks(size)
        return columns * rows * sum(self.carriers)

    @property
    def depths(self) -> Array:
        """The number of bits on each carrier that is in use, with the shape (carriers[0],)."""
        holds_bit = np.arange(self.carriers[0])[:, None] < self.carriers
        depths: Array = holds_bit.sum(axis=1)
        return depths

    @property
    def slots(self) -> Array:
        """The indices of a block's bits in a flattened array (carriers[0], MAX_DEPTH).

        The nets have MAX_DEPTH slots for every carrier, and a carrier of less depth fills fewer.
        """
        return np.flatnonzero(np.arange(MAX_DEPTH) < self.depths[:, None])
