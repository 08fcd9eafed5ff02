"""Choosing a form by water-filling, from the noise that an attack was seen to leave.

An *error* is a container's mean square error, in grey levels, and so is the signal's power. Each
carrier is taken as a Gaussian channel. The power is shared equally among the least noisy carriers,
and their number is the one that gives the highest capacity. A carrier with a high capacity gets a
second or a third bit. The form that results is the *widest*, and the bytes it holds are its *room*.

A frame that is smaller than the room leaves decibels to *spare*: the error could fall by that much,
and the frame would still fit. Some of them make the signal fainter, and the rest are a margin.
"""

import math
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from PIL import Image

from stego.formats.file.format import (
    CARRIERS,
    MAX_CELLS,
    MAX_DEPTH,
    MAX_JPEG_BLOCKS,
    MIN_CELLS,
    GridForm,
)
from stego.formats.file.grid import Grid, Shifts
from stego.formats.file.jitter import find_jitter, with_jitter
from stego.images.arrays import Array, luma_planes
from stego.images.geometry import BLOCK, Size
from stego.signal.long_code import EFFICIENCY

FINE_GRID_SHARE = 0.7
"""The fine stretched grid covers this share of the shrunk picture's frequencies, on each axis."""
COARSE_GRID_SHARE = 0.55
"""The coarse stretched grid covers this share instead.

It shows more, as mottle, but it holds more on some covers, such as saturated ones.
"""

# A scalar lattice loses this many bits on each carrier against Costa's ideal scheme.
_SHAPING_LOSS = 0.25
# A second and a third bit pay on a carrier whose capacity is above these numbers of bits.
_DEPTH_THRESHOLDS = (0.85, 1.8)
# However little noise it has, a carrier is counted on for no more than this many bits.
_MAX_CARRIER_CAPACITY = 0.95 * MAX_DEPTH
# The mean square of a carrier's move is about this many squared steps.
_MEAN_SQUARE_MOVE = 0.05
# The widest form needs no more room than this many times the longest frame that it is for.
_ROOM_HEADROOM = 1.2

# Few carriers on many blocks show as a weave, so a grid is made coarser until it uses this many.
_TARGET_CARRIERS = 18
# JPEG's own grid is given up for a coarser, stretched one if it would use fewer carriers than this.
_MIN_JPEG_GRID_CARRIERS = 10
# A grid that has been made coarser uses at least this many carriers, however short the frame is.
_MIN_CARRIERS = 5
# A grid that is made coarser needs at most this many raw bits for a byte, at a code rate of 1/3.
_MAX_RAW_BITS_PER_BYTE = 3 * 8

# The decibels to spare are found among these values, which lie a quarter of a decibel apart.
_SEARCHED_SPARE_DB = [quarters / 4 for quarters in range(1, 200)]
# The margin is interpolated between these numbers of decibels to spare.
_SPARE_DB = (0, 3, 7, 9)
# At each of those, this many of the decibels make the frame sturdier, and not the signal fainter.
_MARGIN_DB = (0, 1.5, 4, 5.2)

# The noise is measured on an even sample of at most this many blocks.
_MAX_MEASURED_BLOCKS = 2**14
# A carrier's noise has at least this variance, since no picture is finer than whole grey levels.
_MIN_NOISE = 0.005
# A lattice with so many standard deviations of the noise between its points is as good as none.
_SPACING_PER_DEVIATION = 12


class GridCapacity(NamedTuple):
    """What one grid can carry through an attack, at any error."""

    grid: GridForm
    """The grid with all its carriers, as `widest_grid` gives it."""
    size: Size
    """The cover's width and height."""
    noise: Array
    """The variance (CARRIERS,) that the attack leaves on each carrier."""

    def widest(self, error: float, max_bytes: float = math.inf) -> GridForm:
        """Returns the form that holds the most at this error.

        If that is far more than `max_bytes`, the carriers are chosen as for a lower error. The
        step still spends the whole error, so such a form is sturdier.
        """
        spare_db = self._spare_db(_ROOM_HEADROOM * max_bytes, error)
        capacities = self._capacities(_lowered(error, spare_db))
        best = int(np.nansum(capacities, axis=1).argmax())
        deeper = (int((capacities[best] > threshold).sum()) for threshold in _DEPTH_THRESHOLDS)
        return with_step_for_error(self.grid._replace(carriers=(best + 1, *deeper)), error)

    def room(self, error: float) -> float:
        """Estimates how many bytes the widest form holds at this error."""
        bits_per_block = float(np.nansum(self._capacities(error), axis=1).max())
        return EFFICIENCY * bits_per_block * math.prod(self.grid.blocks(self.size)) / 8

    def fitted(self, frame_bytes: int, max_error: float) -> tuple[GridForm, float]:
        """Returns the sturdiest form for a frame of this length, and the error to spend on it."""
        spare_db = self._spare_db(frame_bytes, max_error)
        form = self.widest(_lowered(max_error, spare_db))
        margin_db = float(np.interp(spare_db, _SPARE_DB, _MARGIN_DB))
        error = _lowered(max_error, spare_db - margin_db)
        used_carriers, deeper_carriers, _ = form.carriers
        min_carriers = _TARGET_CARRIERS if form.cells else _MIN_JPEG_GRID_CARRIERS
        if deeper_carriers == 0 and used_carriers < min_carriers:
            form = self._coarsened(form, frame_bytes)
        return with_step_for_error(form, error), error

    def _coarsened(self, form: GridForm, frame_bytes: int) -> GridForm:
        """Moves a form's raw bits to a stretched grid of fewer blocks, with more carriers each."""
        blocks = form.blocks(self.size)
        # Even one carrier in every block can be far more than a short frame needs.
        raw_bits = min(form.raw_bits(self.size), _MAX_RAW_BITS_PER_BYTE * frame_bytes)
        cells = _scaled_cells(blocks, math.sqrt(raw_bits / _TARGET_CARRIERS / math.prod(blocks)))
        carriers = min(CARRIERS, max(_MIN_CARRIERS, math.ceil(raw_bits / math.prod(cells))))
        return GridForm(cells, (carriers, 0, 0), level=0)

    def _spare_db(self, frame_bytes: float, error: float) -> float:
        """Returns by how many decibels the error could fall, and still leave room for a frame."""

        def has_room(spare_db: float) -> bool:
            return self.room(_lowered(error, spare_db)) >= frame_bytes

        return max(takewhile(has_room, _SEARCHED_SPARE_DB), default=0.0)

    def _capacities(self, error: float) -> Array:
        """Returns the carriers' capacities in bits, with the shape (CARRIERS, CARRIERS).

        In row n, the n + 1 least noisy carriers share the power, and the others have NaN.
        """
        power_per_carrier = BLOCK**2 * error / np.arange(1, CARRIERS + 1)[:, None]
        bits = np.log2(1 + power_per_carrier / np.sort(self.noise)) / 2 - _SHAPING_LOSS
        capacities: Array = bits.clip(0, _MAX_CARRIER_CAPACITY)
        capacities[np.triu_indices(CARRIERS, 1)] = np.nan
        return capacities


def widest_grid(
    size: Size, attacked_size: Size, share: float, min_cells: int = MIN_CELLS
) -> GridForm:
    """Returns the grid for a cover of `size`, as a form with all carriers and no step yet.

    That is JPEG's own grid if the attack keeps the size, and the cover is not too large for it.
    Otherwise it is a stretched grid with at least `min_cells` blocks a side. `share`
    (FINE_GRID_SHARE or COARSE_GRID_SHARE) is how much of each axis's frequencies it covers, at the
    smaller of the two sizes.
    """
    form = GridForm(None, (CARRIERS, 0, 0), level=0)
    if size == attacked_size and math.prod(form.blocks(size)) <= MAX_JPEG_BLOCKS:
        return form
    blocks = (min(sides) // BLOCK for sides in zip(size, attacked_size, strict=True))
    return form._replace(cells=_scaled_cells(tuple(blocks), share, min_cells))


def with_step_for_error(form: GridForm, error: float) -> GridForm:
    """Returns the form with the step at which its carriers' moves make about this error."""
    return form.with_step(math.sqrt(BLOCK**2 * error / (_MEAN_SQUARE_MOVE * form.carriers[0])))


def measure_capacity(
    grid: GridForm, sent: Image.Image, received: Image.Image, shifts: Shifts | None = None
) -> GridCapacity:
    """Measures the noise on a grid, from one picture before and after an attack.

    `shifts` says how the attack has moved the picture, so that the move does not count as noise.
    """
    received_sets = Grid(grid, received.size, shifts=shifts).filter_basis(luma_planes(received))
    sent_coefficients = Grid(grid, sent.size).measure(luma_planes(sent))
    return GridCapacity(grid, sent.size, _noise_variances(sent_coefficients, received_sets))


def measure_jitter(
    grid: GridForm, sent: Image.Image, received: Image.Image, shifts: Shifts
) -> Shifts:
    """Returns an attack's `shifts` with its jitter added, which a reader would undo too."""
    planes, received_grid = luma_planes(received), Grid(grid, received.size, shifts=shifts)
    errors = (received_grid.measure(planes) - Grid(grid, sent.size).measure(luma_planes(sent)))[
        ..., 1:
    ]
    # The sent values are known, so they can stand for a lattice on which no error wraps around.
    spacings = _SPACING_PER_DEVIATION * errors.std(axis=(0, 1, 2)) + 1
    jitter = find_jitter(planes[0], received_grid, errors + spacings / 2, spacings)
    return with_jitter(shifts, jitter) if jitter else shifts


def _noise_variances(sent: Array, received_sets: list[Array]) -> Array:
    """Returns each carrier's mean square error, once the attack's filter has been undone.

    All arrays are coefficients (1, rows, columns, 64). The filter is undone by the weighted sum of
    the received sets that comes nearest to what was sent.
    """
    stride = 1 + sent[..., 0].size // _MAX_MEASURED_BLOCKS
    sent_sample, *received_samples = (
        coefficients.reshape(-1, BLOCK**2)[::stride, 1:] for coefficients in (sent, *received_sets)
    )
    basis = np.stack(received_samples, axis=-1).astype(np.float64)
    equations = basis.reshape(-1, len(received_samples))
    weights = np.linalg.lstsq(equations, sent_sample.ravel(), rcond=None)[0]
    variances: Array = np.square(basis @ weights - sent_sample).mean(axis=0)
    return variances.clip(min=_MIN_NOISE)


def _scaled_cells(blocks: tuple[int, ...], factor: float, min_cells: int = MIN_CELLS) -> Size:
    """Multiplies columns and rows of blocks by a factor, within a stretched grid's limits."""
    columns, rows = (min(MAX_CELLS, max(min_cells, round(factor * count))) for count in blocks)
    return columns, rows


def _lowered(error: float, decibels: float) -> float:
    return error / 10 ** (decibels / 10)
