"""What a mark says of its photo: where it is, whether it belongs, and what has changed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stego.formats.mark.v2.binding import CELL, Likeness, binding_values, cell_means, likeness
from stego.formats.mark.v2.chips import BLOCK
from stego.formats.mark.v2.frame import Frame
from stego.formats.mark.v2.reading import WHOLE, Reading
from stego.images.arrays import Array
from stego.images.geometry import Box, Size
from stego.signal.rectangles import Window, best_rectangle

# A part counts as marked while it has this share of the clarity that the whole has.
_FAINTEST_PART = 0.6
# Of a typical cell's evidence. A flat part says nothing, and belongs to a photo that is in place.
_BIAS = 0.02
# In nats: the odds against the mark in a changed part.
_CHANGED = 20
# In deviations. A part where the mark is heard so well is only faint, as on a highlight.
_STILL_HEARD = 3
_MOST_CHANGES = 8
_SAME_PLACE = 0.5
_BLOCKS = CELL // BLOCK


class Seen(NamedTuple):
    frame: Frame
    box: Box
    evidence: float
    likeness: Likeness
    changed: tuple[Box, ...]
    p_value: float | None


def seen(reading: Reading, frame: Frame, photo: Size, p_value: float | None = None) -> Seen:
    placed, layout = reading.placed, reading.layout
    agreement = reading.agreement(frame.word)
    sums, energies = _by_cell(agreement), _by_cell(np.square(agreement))
    window: Window = WHOLE
    for _ in range(2):  # The clarity is that of the part which has the mark.
        gain = _FAINTEST_PART * max(0, sums[window].sum()) / (energies[window].sum() + 1e-9)
        odds = _odds(sums, energies, gain)
        bias = _BIAS * np.abs(odds[window]).mean() * (1 if placed.is_in_place else -1)
        evidence, window = best_rectangle(odds + bias * (energies > 0))
    alike, changed = Likeness(), list[Window]()
    if reading.pattern.binds(frame.form):
        cells = np.full_like(placed.cells, np.nan)
        # A photo's edge against what lies around it is no part of the photo.
        margin = 0 if placed.is_in_place else 1
        inner = tuple(slice(each.start + margin, each.stop - margin) for each in window)
        cells[inner] = placed.cells[inner]
        values = binding_values(reading.pattern, frame, layout, cells)
        clarity = agreement.sum(axis=-1) / np.maximum(1, layout.is_data.sum(axis=-1))
        blocks = tuple(slice(_BLOCKS * each.start, _BLOCKS * each.stop) for each in window)
        alike = likeness(values[blocks], reading.votes[blocks], clarity[blocks])
        bound = values * reading.votes
        scope = np.full_like(odds, placed.is_in_place)
        scope[window] = not placed.is_slanted
        changed += _unmarked(sums * scope, energies * scope, gain)
        changed += _unmarked(_by_cell(bound) * scope, _by_cell(np.square(bound)) * scope, gain)
    boxes = _each_once([placed.box(each, photo) for each in changed])
    return Seen(frame, placed.box(window, photo), evidence, alike, boxes, p_value)


def merged(sightings: list[Seen]) -> list[Seen]:
    """Makes one of those that are of one frame in one place, as a mark's two layers are."""
    kept: list[Seen] = []
    for each in sorted(sightings, key=lambda each: -each.evidence):
        for number, first in enumerate(kept):
            if first.frame == each.frame and _overlap(first.box, each.box):
                surest = min(first.likeness, each.likeness, key=lambda alike: alike.deviation)
                p_values = (p for p in (first.p_value, each.p_value) if p is not None)
                kept[number] = first._replace(likeness=surest, p_value=min(p_values, default=None))
                break
        else:
            kept.append(each)
    return kept


def _odds(sums: Array, energies: Array, gain: float) -> Array:
    """Returns each cell's, in nats, that it has the mark at this gain rather than none."""
    return gain * sums - gain**2 * energies / 2


def _unmarked(sums: Array, energies: Array, gain: float) -> Iterator[Window]:
    """Yields the parts that Rnet reads clearly, and in which it reads something else."""
    odds = _odds(sums, energies, gain)
    odds += _BIAS * np.abs(odds).mean()
    for _ in range(_MOST_CHANGES):
        total, window = best_rectangle(-odds)
        if total < _CHANGED:
            return
        if sums[window].sum() < _STILL_HEARD * energies[window].sum() ** 0.5:
            yield window
        odds[window] = _CHANGED


def _each_once(boxes: list[Box]) -> tuple[Box, ...]:
    return tuple(x for n, x in enumerate(boxes) if not any(_overlap(x, y) for y in boxes[:n]))


def _overlap(first: Box, second: Box) -> bool:
    (starts, stops) = np.reshape([first, second], (2, 2, 2)).swapaxes(0, 1)
    shared = (stops.min(axis=0) - starts.max(axis=0)).clip(0).prod()
    return bool(shared >= _SAME_PLACE * (stops - starts).prod(axis=1).min())


def _by_cell(chips: Array) -> Array:
    return cell_means(chips.sum(axis=-1), _BLOCKS) * _BLOCKS**2
