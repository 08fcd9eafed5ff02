"""The forms that a file's container can take."""

from typing import NamedTuple

import numpy as np

from stego.images.arrays import Array
from stego.images.geometry import BLOCK, Size

MIN_CELLS, MAX_CELLS = 32, 255
"""Blocks along a side of a stretched grid. With fewer, the header would lie on the carriers."""
MIN_SIDE = BLOCK * MIN_CELLS
MAX_JPEG_BLOCKS = 2**18
MAX_DEPTH = 3
NEARLY_CLIPPED = 6
"""In grey levels from black or white."""
LEVELS, LEVELS_PER_DOUBLING, LEAST_STEP = 1024, 100, 0.25

HEADER_TERMS, _UNUSED_TERMS = 26, 12
IS_HEADER_TERM = np.maximum(*np.indices((HEADER_TERMS, HEADER_TERMS))) >= _UNUSED_TERMS
"""Of the lowest terms of the whole picture's DCT."""

# A block's mean, and then its other coefficients as JPEG's table has them, the finest first.
ORDER = (
    0, 2, 1, 8, 9, 17, 10, 16, 24, 18, 3, 25, 32, 11, 26, 33, 4, 19, 40, 12, 27, 41,
    34, 20, 5, 48, 28, 6, 35, 42, 21, 13, 49, 14, 43, 15, 23, 7, 36, 22, 56, 31, 50, 39,
    30, 44, 29, 51, 57, 47, 58, 59, 63, 61, 55, 52, 38, 62, 45, 37, 60, 46, 54, 53,
)  # fmt: skip
CARRIERS = len(ORDER) - 1


class GridForm(NamedTuple):
    cells: Size | None
    """The stretched grid's columns and rows of blocks. None is JPEG's own grid."""
    carriers: tuple[int, ...]
    """How many of a block's carriers hold a first, a second and a third bit."""
    level: int

    @property
    def step(self) -> float:
        """The lattice's period, in grey levels of an orthonormal coefficient."""
        return float(LEAST_STEP * 2 ** (self.level / LEVELS_PER_DOUBLING))

    @property
    def scalars(self) -> tuple[float, float]:
        """What the nets are told of it, besides the depths."""
        return self.step, float(self.cells is not None)

    @property
    def net_inputs(self) -> tuple[Array, Array]:
        return self.depths.astype("f"), np.array(self.scalars, "f")

    def with_step(self, step: float) -> "GridForm":
        level = np.floor(LEVELS_PER_DOUBLING * np.log2(step / LEAST_STEP))
        return self._replace(level=int(np.clip(level, 0, LEVELS - 1)))

    def blocks(self, size: Size) -> Size:
        return self.cells or (size[0] // BLOCK, size[1] // BLOCK)

    def raw_bits(self, size: Size) -> int:
        columns, rows = self.blocks(size)
        return columns * rows * sum(self.carriers)

    @property
    def depths(self) -> Array:
        """Each carrier's bits, for those that have any."""
        depths: Array = (np.arange(self.carriers[0])[:, None] < self.carriers).sum(axis=1)
        return depths

    @property
    def slots(self) -> Array:
        """Where a block's bits lie among (carriers, MAX_DEPTH), flattened."""
        return np.flatnonzero(np.arange(MAX_DEPTH) < self.depths[:, None])
