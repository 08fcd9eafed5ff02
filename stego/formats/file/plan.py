"""Choosing a form by water-filling, from the noise that an attack was seen to leave."""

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
from stego.images.arrays import Array, luma_planes
from stego.images.geometry import BLOCK, Size
from stego.signal.long_code import EFFICIENCY

# The share of a shrunk picture's frequencies that a stretched grid covers, each way. The coarse
# grid shows more, as mottle, but holds more on some covers, such as saturated ones.
FINE, COARSE = 0.7, 0.55
# In bits a symbol: what a scalar lattice loses against Costa's ideal, and where more bits pay.
_SHAPING_LOSS = 0.25
_DEEPER_ABOVE = (0, 0.85, 1.8)
_FULL_SHARE = 0.95
# A move's mean square, in steps.
_MOVE_SQUARE = 0.05
# Few carriers on many blocks show as a weave, so the grid is made coarser until it has this many.
_EVEN_CARRIERS, _FEWEST_CARRIERS = 18, 5
_OFF_GRID_CARRIERS = 10
# The decibels that a secret leaves to spare, and how many of those make it sturdier, not fainter.
_SPARES, _MARGINS = (0, 3, 7, 9), (0, 1.5, 4, 5.2)


class Budget(NamedTuple):
    """What the widest grid can carry through an attack."""

    grid: GridForm
    size: Size
    noise: Array
    """Each carrier's variance."""

    def widest(self, error: float, most_bytes: float = math.inf) -> GridForm:
        """Returns the form that holds the most, for a mean square error in grey levels."""
        capacities = self._capacities(error / 10 ** (self._spare(1.2 * most_bytes, error) / 10))
        best = int(np.nansum(capacities, axis=1).argmax())
        depths = (int((capacities[best] > least).sum()) for least in _DEEPER_ABOVE[1:])
        return at_error(self.grid._replace(carriers=(best + 1, *depths)), error)

    def room(self, error: float) -> float:
        """Estimates the bytes that the widest form holds."""
        bits = float(np.nansum(self._capacities(error), axis=1).max())
        return EFFICIENCY * bits * math.prod(self.grid.blocks(self.size)) / 8

    def fitted(self, length: int, error: float) -> tuple[GridForm, float]:
        """Returns the sturdiest form for so many bytes, and the error to spend on it."""
        spare = self._spare(length, error)
        form = self.widest(error / 10 ** (spare / 10))
        error /= 10 ** ((spare - float(np.interp(spare, _SPARES, _MARGINS))) / 10)
        count, (columns, rows) = form.carriers[0], form.blocks(self.size)
        if not form.carriers[1] and count < (_EVEN_CARRIERS if form.cells else _OFF_GRID_CARRIERS):
            # Even one carrier in every block can be far more than a short secret needs.
            symbols = min(count * columns * rows, 3 * 8 * length)
            cells = _cells((columns, rows), math.sqrt(symbols / _EVEN_CARRIERS / (columns * rows)))
            count = min(CARRIERS, max(_FEWEST_CARRIERS, math.ceil(symbols / math.prod(cells))))
            form = GridForm(cells, (count, 0, 0), 0)
        return at_error(form, error), error

    def _spare(self, length: float, error: float) -> float:
        """Returns by how many decibels the error could fall, with room for so many bytes."""
        quarters = range(1, 200)
        rooms = (self.room(error / 10 ** (each / 40)) for each in quarters)
        return sum(1 for _ in takewhile(lambda room: room >= length, rooms)) / 4

    def _capacities(self, error: float) -> Array:
        """Returns each carrier's bits, for each number of carriers that could share the power."""
        powers = BLOCK**2 * error / np.arange(1, CARRIERS + 1)[:, None]
        bits = np.log2(1 + powers / np.sort(self.noise)) / 2 - _SHAPING_LOSS
        capacities: Array = bits.clip(0, _FULL_SHARE * MAX_DEPTH)
        capacities[np.triu_indices(CARRIERS, 1)] = np.nan
        return capacities


def widest_grid(
    size: Size, attacked_size: Size, share: float, min_cells: int = MIN_CELLS
) -> GridForm:
    """Returns JPEG's own grid where the attack keeps the size, with all carriers."""
    form = GridForm(None, (CARRIERS, 0, 0), 0)
    if size == attacked_size and math.prod(form.blocks(size)) <= MAX_JPEG_BLOCKS:
        return form
    least = (min(pair) // BLOCK for pair in zip(size, attacked_size, strict=True))
    return form._replace(cells=_cells(tuple(least), share, min_cells))


def at_error(form: GridForm, error: float) -> GridForm:
    """Gives it the step that makes about that mean square error."""
    return form.with_step(math.sqrt(BLOCK**2 * error / (_MOVE_SQUARE * form.carriers[0])))


def measured_budget(
    grid: GridForm, sent: Image.Image, received: Image.Image, shifts: Shifts | None = None
) -> Budget:
    terms = Grid(grid, received.size, shifts=shifts).filter_terms(luma_planes(received))
    noise = _noise_left(Grid(grid, sent.size).measure(luma_planes(sent)), terms)
    return Budget(grid, sent.size, noise)


def _noise_left(sent: Array, filter_terms: list[Array]) -> Array:
    """Returns what is left on each carrier once the best filter has been undone."""
    every = 1 + sent[..., 0].size // 2**14
    wanted, *terms = (x.reshape(-1, BLOCK**2)[::every, 1:] for x in (sent, *filter_terms))
    basis = np.stack(terms, axis=-1).astype(np.float64)
    mix = np.linalg.lstsq(basis.reshape(-1, len(terms)), wanted.ravel(), rcond=None)[0]
    # No picture is stored more finely than in whole grey levels.
    noise: Array = np.square(basis @ mix - wanted).mean(axis=0).clip(min=0.005)
    return noise


def _cells(blocks: tuple[int, ...], share: float, least: int = MIN_CELLS) -> Size:
    columns, rows = (min(MAX_CELLS, max(least, round(share * each))) for each in blocks)
    return columns, rows
