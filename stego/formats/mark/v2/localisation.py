"""Localisation: where a decoded mark lies in its photo, and which parts have changed since.

Both work on cells of 2x2 blocks. A cell's chips vote for the mark's codeword where the mark is
present, and at random elsewhere. A *chip* is one wave of an 8x8 block, and carries one sign.
Its *vote* is what Rnet has read of that sign, times the sign that the mark would give it.
"""

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from PIL import Image

from stego.formats.base import is_whole_picture
from stego.formats.mark.v2.decoding import ALL_BLOCKS, ChipReading
from stego.formats.mark.v2.flatness import block_flatness
from stego.formats.mark.v2.format import BLOCK, CELL, Frame, cell_means
from stego.formats.mark.v2.origin import COPIED, BindingCheck
from stego.formats.mark.v2.tuning import TUNING
from stego.images.arrays import Array
from stego.images.geometry import Box, Size
from stego.secrets import THIS_PHOTO, UNSURE
from stego.signal.rectangles import Window, best_rectangle

_CELL_BLOCKS = CELL // BLOCK


class Detection(NamedTuple):
    """A mark in one place of a photo."""

    frame: Frame
    box: Box
    log_odds: float
    """That the box has the mark, rather than none."""
    origin: str | None = None
    """None for a mark without a key, which is tied to no photo."""
    standard_error: float = math.inf
    """Of the likeness that `origin` rests on."""
    changed: tuple[Box, ...] = ()
    p_value: float | None = None


class CellVotes(NamedTuple):
    """The chips' votes for a mark, summed over each cell. Both fields are (rows, columns)."""

    sums: Array
    energies: Array
    """The sums of the votes' squares, and so the variance of `sums` where the mark is absent."""

    @classmethod
    def of(cls, chip_votes: Array) -> "CellVotes":
        """Takes each chip's vote, as (block rows, block columns, chips)."""
        by_block = chip_votes.sum(axis=-1), np.square(chip_votes).sum(axis=-1)
        return cls(*(cell_means(each, _CELL_BLOCKS) * _CELL_BLOCKS**2 for each in by_block))

    def within(self, is_chosen: Array) -> "CellVotes":
        return CellVotes(self.sums * is_chosen, self.energies * is_chosen)

    def log_odds(self, gain: float) -> Array:
        """Returns each cell's log odds that it has the mark at this gain, rather than none."""
        return gain * self.sums - gain**2 * self.energies / 2

    def z_score(self, window: Window) -> float:
        return float(self.sums[window].sum() / (self.energies[window].sum() ** 0.5 + 1e-20))

    def is_silent(self) -> Array:
        """Picks the cells in which Rnet finds next to no signal, for the mark or against it."""
        marked_energy = np.average(self.energies, weights=self.sums.clip(0) + 1e-20)
        is_silent: Array = self.energies < TUNING.silent_energy_share * marked_energy
        return is_silent


def localise(reading: ChipReading, frame: Frame, photo: Image.Image) -> Detection:
    """Finds the part of the photo that has this mark, and judges a keyed mark's origin."""
    chips, votes = reading.chips, CellVotes.of(reading.votes_for(frame.codeword))
    log_odds, window, gain = _marked_part(votes, chips.is_unmoved)
    detection = Detection(frame, chips.box(window, photo.size), log_odds)
    if not reading.pattern.binds(frame.form):
        return detection

    # The edge of a moved photo against what lies around it is no part of the photo.
    margin = 0 if chips.is_unmoved else 1
    is_inside = np.zeros(votes.sums.shape, bool)
    is_inside[tuple(slice(each.start + margin, each.stop - margin) for each in window)] = True
    binding = BindingCheck(reading, frame, photo, is_inside)
    origin = binding.origin(votes.is_silent())

    # Around a photo that has moved lies a page, and not a change.
    may_be_changed = np.full(votes.sums.shape, chips.is_unmoved)
    may_be_changed[window] = not chips.is_slanted
    changed = [
        part
        for part in _large_unmarked_parts(votes.within(may_be_changed))
        if not binding.was_always_flat(_silent_ground(votes, part))
    ]
    changed += _contradicting_parts(votes.within(may_be_changed), gain)
    if origin == THIS_PHOTO:
        binding_votes = CellVotes.of(binding.votes_for_picture())
        changed += _contradicting_parts(binding_votes.within(may_be_changed), gain)
    return detection._replace(
        origin=origin,
        standard_error=binding.likeness.standard_error,
        changed=without_repeats([chips.box(part, photo.size) for part in changed]),
    )


class Coverage(NamedTuple):
    """Where in a photo a frame lies."""

    box: Box
    gaps: tuple[Box, ...]
    """The parts of the box that lack the frame, and so could hold another secret."""

    def is_whole(self, photo: Size) -> bool:
        return is_whole_picture(self.box, photo) and not self.gaps


def coverage_of(reading: ChipReading, frame: Frame, photo: Image.Image) -> Coverage:
    chips, votes = reading.chips, CellVotes.of(reading.votes_for(frame.codeword))

    _, marked, gain = _marked_part(votes, chips.is_unmoved)

    def coverage_in(window: Window, may_be_gap: Array) -> Coverage:
        chosen, gaps = votes.within(may_be_gap), []
        for part in chain(_contradicting_parts(chosen, gain), _large_unmarked_parts(chosen)):
            cells = chips.cells[part][~np.isnan(chips.cells[part])]
            # A part of one colour, such as a sky that is burnt out, holds no secret.
            if cells.size and cells.std() > TUNING.flat_part_deviation:
                gaps.append(chips.box(part, photo.size))
        return Coverage(chips.box(window, photo.size), without_repeats(gaps))

    is_marked = np.zeros(votes.sums.shape, bool)
    is_marked[marked] = True
    coverage = coverage_in(marked, is_marked)
    if frame.form.is_mark or coverage.is_whole(photo.size):
        return coverage
    # The writer may have left a text off the flat parts, which then count as its own.
    flatness = cell_means(block_flatness(chips.on_grid(photo)), _CELL_BLOCKS)
    rows, columns = flatness.shape
    return coverage_in(np.s_[0:rows, 0:columns], flatness < TUNING.spared_flatness)


def merged(detections: list[Detection]) -> list[Detection]:
    """Joins the detections of one frame in one place, as those of a mark's two layers are."""
    groups: list[list[Detection]] = []
    for detection in sorted(detections, key=lambda each: -each.log_odds):
        for group in groups:
            if group[0].frame == detection.frame and _is_same_place(group[0].box, detection.box):
                group.append(detection)
                break
        else:
            groups.append([detection])
    return [group[0]._replace(origin=_common_origin(group)) for group in groups]


def _common_origin(detections: list[Detection]) -> str | None:
    """The clearest detection decides, but accuses no mark that another finds in its own photo."""
    origin = min(detections, key=lambda each: each.standard_error).origin
    is_contested = origin == COPIED and any(each.origin == THIS_PHOTO for each in detections)
    return UNSURE if is_contested else origin


def _marked_part(votes: CellVotes, is_unmoved: bool) -> tuple[float, Window, float]:
    """Returns the log odds of the likeliest marked rectangle, that rectangle, and the gain used."""
    window: Window = ALL_BLOCKS
    for _ in range(2):  # The second round measures the gain on the first one's rectangle.
        mean_gain = max(0, votes.sums[window].sum()) / (votes.energies[window].sum() + 1e-9)
        gain = TUNING.faintest_marked_share * mean_gain
        odds = votes.log_odds(gain)
        # A flat part says nothing. It belongs to an unmoved photo, and to the page of a moved one.
        bias = TUNING.odds_bias * np.abs(odds[window]).mean() * (1 if is_unmoved else -1)
        total, window = best_rectangle(odds + bias * (votes.energies > 0))
    return total, window, gain


def _contradicting_parts(votes: CellVotes, gain: float) -> Iterator[Window]:
    """Yields the parts, of any size, in which Rnet clearly reads something other than the mark."""
    odds = votes.log_odds(gain)
    odds += TUNING.odds_bias * np.abs(odds).mean()
    for _ in range(TUNING.max_changed_parts):
        odds_against, window = best_rectangle(-odds)
        if odds_against < TUNING.min_odds_against:
            return
        if votes.z_score(window) < TUNING.present_z_score:
            yield window
        odds[window] = TUNING.min_odds_against  # So that the next rectangle keeps off this one.


def _large_unmarked_parts(votes: CellVotes) -> Iterator[Window]:
    """Yields the large parts that lack the mark, however little signal Rnet finds there."""
    is_known = votes.energies > 0
    if not is_known.any():
        return
    z_scores = votes.sums / (np.sqrt(votes.energies) + 1e-20)
    is_silent = votes.is_silent()
    if is_silent[is_known].mean() > TUNING.dominant_silent_share:
        # The marked cells are too few to set a threshold, or to keep a rectangle off them.
        threshold = 1 / 2
        scores = np.where(is_known & is_silent, threshold, -TUNING.present_z_score)
    else:
        # This lies half way between the z-scores of an unmarked cell and a faintly marked one.
        threshold = min(1, np.percentile(z_scores[is_known], 75) / 3)
        scores = np.where(is_known, threshold - z_scores, -threshold)
    for _ in range(TUNING.max_changed_parts):
        total, window = best_rectangle(scores)
        odds_against = 2 * threshold * total
        if odds_against < TUNING.min_odds_against:
            return
        part = z_scores[window]
        is_large = part.size >= TUNING.large_part_share * is_known.sum()
        is_wide = min(part.shape) >= TUNING.min_large_part_cells
        inner = part[1:-1, 1:-1]  # The outermost cells may lie partly on the photo.
        if is_large and is_wide and inner.sum() < TUNING.present_z_score * inner.size**0.5:
            yield window
        scores[window] = -1


def _silent_ground(votes: CellVotes, part: Window) -> Array:
    """Picks the silent cells of a part, and all the silent cells that are connected to them."""
    is_silent = votes.is_silent()
    ground = np.zeros_like(is_silent)
    ground[part] = is_silent[part]
    while True:
        padded = np.pad(ground, 1)
        is_beside = padded[2:, 1:-1] | padded[:-2, 1:-1] | padded[1:-1, 2:] | padded[1:-1, :-2]
        is_new = is_beside & is_silent & ~ground
        if not is_new.any():
            return ground
        ground |= is_new


def without_repeats(boxes: list[Box]) -> tuple[Box, ...]:
    """Leaves out each box that lies in the same place as an earlier one."""
    return tuple(
        box
        for number, box in enumerate(boxes)
        if not any(_is_same_place(box, earlier) for earlier in boxes[:number])
    )


def _is_same_place(first: Box, second: Box) -> bool:
    """Whether two boxes share enough of the smaller one's area."""
    boxes = np.array([first, second])
    starts, stops = boxes[:, :2], boxes[:, 2:]
    shared = (stops.min(axis=0) - starts.max(axis=0)).clip(0).prod()
    return bool(shared >= TUNING.same_place_overlap * (stops - starts).prod(axis=1).min())
