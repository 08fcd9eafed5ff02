"""Finding the parts of a marked photo that were changed afterwards."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stego.formats.mark.v2.binding import CELL, cell_means
from stego.formats.mark.v2.chips import BLOCK
from stego.images.arrays import Array
from stego.signal.rectangles import Window, best_rectangle

ODDS_BIAS = 0.02
"""As a share of a typical cell's log odds. It decides the side of cells that say nothing."""

_BLOCKS_A_CELL = CELL // BLOCK
_MOST_CHANGES = 8
# In nats: the odds against the mark in a part that Rnet reads clearly.
_LEAST_ODDS_AGAINST = 20
# A part where the mark has this z-score is only faint, as on a highlight.
_HEARD_Z_SCORE = 3
# Of the energy that a cell with the mark has.
_SILENT_ENERGY = 0.05
_LARGE_SHARE = 0.05
_LEAST_LARGE_SIDE = 4
# A silent ground of this share of the cells, as around a small product, is found by its silence.
_DOMINANT_SHARE = 0.5


class CellVotes(NamedTuple):
    """The chips' votes for a mark, summed over each cell. Both fields are (rows, columns)."""

    sums: Array
    energies: Array
    """The sums of their squares, and so the variance of `sums` where the mark is absent."""

    @classmethod
    def of(cls, agreement: Array) -> "CellVotes":
        """Takes each chip's vote, as (block rows, block columns, chips)."""
        totals = agreement.sum(axis=-1), np.square(agreement).sum(axis=-1)
        return cls(*(cell_means(each, _BLOCKS_A_CELL) * _BLOCKS_A_CELL**2 for each in totals))

    def within(self, is_chosen: Array) -> "CellVotes":
        return CellVotes(self.sums * is_chosen, self.energies * is_chosen)

    def log_odds(self, gain: float) -> Array:
        """Returns each cell's log odds that it has the mark at this gain, rather than none."""
        return gain * self.sums - gain**2 * self.energies / 2

    def z_score(self, window: Window) -> float:
        return float(self.sums[window].sum() / (self.energies[window].sum() ** 0.5 + 1e-20))

    def is_silent(self) -> Array:
        """Picks the cells in which Rnet hears next to nothing, for the mark or against it."""
        typical = np.average(self.energies, weights=self.sums.clip(0) + 1e-20)
        is_silent: Array = self.energies < _SILENT_ENERGY * typical
        return is_silent


def contradicting_parts(votes: CellVotes, gain: float) -> Iterator[Window]:
    """Yields the parts, of any size, in which Rnet clearly reads something else."""
    odds = votes.log_odds(gain)
    odds += ODDS_BIAS * np.abs(odds).mean()
    for _ in range(_MOST_CHANGES):
        total, window = best_rectangle(-odds)
        if total < _LEAST_ODDS_AGAINST:
            return
        if votes.z_score(window) < _HEARD_Z_SCORE:
            yield window
        odds[window] = _LEAST_ODDS_AGAINST


def large_unmarked_parts(votes: CellVotes) -> Iterator[Window]:
    """Yields the large parts in which the mark is not heard, however little Rnet hears there."""
    is_known = votes.energies > 0
    z_scores = votes.sums / (np.sqrt(votes.energies) + 1e-20)
    if not is_known.any():
        return
    # Half way between an unmarked cell and a faintly marked one.
    middle = min(1, np.percentile(z_scores[is_known], 75) / 3)
    scores = np.where(is_known, middle - z_scores, -middle)
    if (is_silent := votes.is_silent())[is_known].mean() > _DOMINANT_SHARE:
        # The marked cells are then too few to set the middle, or to keep a rectangle off them.
        middle = 1 / 2
        scores = np.where(is_known & is_silent, middle, -_HEARD_Z_SCORE)
    for _ in range(_MOST_CHANGES):
        total, window = best_rectangle(scores)
        if 2 * middle * total < _LEAST_ODDS_AGAINST:
            return
        part = z_scores[window]
        # The outermost cells may lie partly on the photo.
        inner = part[1:-1, 1:-1]
        is_large = part.size >= _LARGE_SHARE * is_known.sum()
        is_large = is_large and min(part.shape) >= _LEAST_LARGE_SIDE
        if is_large and inner.sum() < _HEARD_Z_SCORE * inner.size**0.5:
            yield window
        scores[window] = -1


def silent_ground(votes: CellVotes, part: Window) -> Array:
    """Picks the silent cells of a part, and all the silent cells that are connected to them."""
    is_silent = votes.is_silent()
    ground = np.zeros_like(is_silent)
    ground[part] = is_silent[part]
    while True:
        padded = np.pad(ground, 1)
        is_beside = padded[2:, 1:-1] | padded[:-2, 1:-1] | padded[1:-1, 2:] | padded[1:-1, :-2]
        if not (is_new := is_beside & is_silent & ~ground).any():
            return ground
        ground |= is_new
