"""What ties a keyed mark to its photo.

Each binding chip says on which side of a secret plane the brightness around it lies. That outlasts
what the mark does, and only the key tells what another photo's chips would have to say.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stego.formats.mark.v2.chips import BLOCK
from stego.formats.mark.v2.frame import Frame
from stego.formats.mark.v2.pattern import BINDING_CHIPS, Layout, Pattern
from stego.images.arrays import Array
from stego.secrets import THIS_PHOTO, UNSURE

CELL = 2 * BLOCK
COPIED = "copied"

_AROUND = 4
# In grey levels. Where the photo is so flat that noise would turn the sign, a chip says nothing.
_FLAT, _RAMP = 1.5, 5
# A likeness is 1 in the mark's own photo and 0 in another. A verdict needs it on its side of the
# middle, and this many deviations from what the other verdict would give.
_LEAST_OWN, _MOST_COPIED = 0.6, 0.35
_SIMILAR_PHOTO, _DAMAGED_PHOTO, _DEVIATIONS = 0.1, 0.75, 3.5
# In eighths of the height and the width: the four sides, and the middle.
_HALVES = [(0, 4, 0, 8), (4, 8, 0, 8), (0, 8, 0, 4), (0, 8, 4, 8), (1, 7, 1, 7)]


class Likeness(NamedTuple):
    value: float = 0
    deviation: float = math.inf
    is_partly_own: bool = False
    """Whether some half of it is surely the mark's own photo, as under a large caption."""

    @property
    def origin(self) -> str:
        value, doubt = self.value, _DEVIATIONS * self.deviation
        if value > max(_LEAST_OWN, _SIMILAR_PHOTO + doubt):
            return THIS_PHOTO
        is_copied = value < min(_MOST_COPIED, _DAMAGED_PHOTO - doubt) and not self.is_partly_own
        return COPIED if is_copied else UNSURE


def cell_means(plane: Array, side: int = CELL) -> Array:
    """Leaves out the cells that the edge cuts."""
    rows, columns = (length // side for length in plane.shape)
    lines = plane[: rows * side, : columns * side].reshape(rows, side, -1).mean(axis=1)
    means: Array = lines.reshape(rows, columns, side).mean(axis=2)
    return means


def binding_values(pattern: Pattern, frame: Frame, layout: Layout, cells: Array) -> Array:
    """Returns what each chip says of these cells' brightness: from -1 to 1, and 0 for other chips.

    A cell that is not known is NaN. Each mark has planes of its own, so that one client's chips
    are of no use beside another's text.
    """
    planes = pattern.numbers(f"binding {frame.content.hex()}", BINDING_CHIPS * _AROUND**2)
    weights = planes.reshape(BINDING_CHIPS, -1) / 2**32
    weights -= weights.mean(axis=1, keepdims=True)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    numbers = layout.ranks - frame.form.sync_chips
    rows, columns, _ = binds = np.nonzero((numbers >= 0) & ~layout.is_data)
    padded = np.pad(cells, (_AROUND // 2, _AROUND), constant_values=np.nan)
    around = sliding_window_view(padded, (_AROUND, _AROUND))[(rows + 1) // 2, (columns + 1) // 2]
    sides = np.nan_to_num((around.reshape(-1, _AROUND**2) * weights[numbers[binds]]).sum(axis=1))
    values = np.zeros(layout.ranks.shape, np.float32)
    values[binds] = np.sign(sides) * ((np.abs(sides) - _FLAT) / _RAMP).clip(0, 1)
    return values


def likeness(values: Array, votes: Array, clarity: Array) -> Likeness:
    """`clarity` (rows, columns) is the mean vote that a block's data chips give for their bits."""
    whole, (rows, columns) = _likeness(values, votes, clarity), clarity.shape
    halves = (
        np.s_[top * rows // 8 : bottom * rows // 8, left * columns // 8 : right * columns // 8]
        for top, bottom, left, right in _HALVES
    )
    origins = (_likeness(values[x], votes[x], clarity[x]).origin for x in halves)
    return whole._replace(is_partly_own=THIS_PHOTO in origins)


def _likeness(values: Array, votes: Array, clarity: Array) -> Likeness:
    expected = float((np.square(values).sum(axis=-1) * clarity).sum())
    if expected <= 0:
        return Likeness()
    agreement = values * votes
    return Likeness(float(agreement.sum()) / expected, float(np.linalg.norm(agreement)) / expected)
