"""What ties a keyed mark to its photo.

Each binding chip says on which side of a secret plane the brightness around it lies. That outlasts
what the mark does, and only the key tells what another photo's chips would have to say.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stego.formats.mark.v2.chips import BLOCK
from stego.formats.mark.v2.frame import Frame
from stego.formats.mark.v2.pattern import BINDING_CHIPS, Layout, Pattern
from stego.images.arrays import Array

CELL = 2 * BLOCK
PATCH_SIDE = 4
"""A chip describes the patch of so many cells a side that lies around it."""

# In grey levels. Where the photo is so flat that noise would turn the sign, a chip says nothing.
_FLAT = 1.5
_RAMP = 5


class BindingChips:
    """The chips of a layout that bind a mark. Arrays over them have one row a chip.

    Each mark has planes of its own, so that one client's chips are of no use beside another's text.
    """

    def __init__(self, pattern: Pattern, frame: Frame, layout: Layout) -> None:
        drawn = pattern.numbers(f"binding {frame.content.hex()}", BINDING_CHIPS * PATCH_SIDE**2)
        planes = drawn.reshape(BINDING_CHIPS, -1) / 2**32
        planes -= planes.mean(axis=1, keepdims=True)
        planes /= np.linalg.norm(planes, axis=1, keepdims=True)
        numbers = layout.ranks - frame.form.sync_chips
        self._shape = layout.ranks.shape
        self.places = rows, columns, _ = np.nonzero((numbers >= 0) & ~layout.is_data)
        """Each chip's block row, block column and number in its block."""
        self.planes = planes[numbers[self.places]]
        """Each chip's unit normal, with a weight for each cell of its patch."""
        self.patch_places = (rows + 1) // 2, (columns + 1) // 2

    def patches(self, cells: Array) -> Array:
        """Returns (chips, cells of a patch) from (rows, columns), and NaN past the edges."""
        padded = np.pad(cells, (PATCH_SIDE // 2, PATCH_SIDE), constant_values=np.nan)
        patches: Array = sliding_window_view(padded, (PATCH_SIDE, PATCH_SIDE))[self.patch_places]
        return patches.reshape(-1, PATCH_SIDE**2)

    def distances(self, cells: Array) -> Array:
        """Returns how far each chip's patch lies from its plane, and 0 if a cell of it is NaN."""
        distances: Array = np.nan_to_num((self.patches(cells) * self.planes).sum(axis=1))
        return distances

    def laid_out(self, values: Array) -> Array:
        """Returns (rows, columns, chips) with each binding chip's value, and 0 for other chips."""
        grid = np.zeros(self._shape, np.float32)
        grid[self.places] = values
        return grid


def values_at(distances: Array) -> Array:
    """Returns what chips at these distances from their planes say, from -1 to 1."""
    values: Array = np.sign(distances) * ((np.abs(distances) - _FLAT) / _RAMP).clip(0, 1)
    return values


def binding_values(pattern: Pattern, frame: Frame, layout: Layout, cells: Array) -> Array:
    """Returns what each chip of the layout says of these cells' brightness."""
    chips = BindingChips(pattern, frame, layout)
    return chips.laid_out(values_at(chips.distances(cells)))


def cell_means(plane: Array, side: int = CELL) -> Array:
    """Leaves out the cells that the edge cuts."""
    rows, columns = (length // side for length in plane.shape)
    lines = plane[: rows * side, : columns * side].reshape(rows, side, -1).mean(axis=1)
    means: Array = lines.reshape(rows, columns, side).mean(axis=2)
    return means
