"""What a mark says of its photo: where it is, whether it belongs, and what has changed."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from stego.formats.mark.v2.changes import (
    ODDS_BIAS,
    CellVotes,
    contradicting_parts,
    large_unmarked_parts,
    silent_ground,
)
from stego.formats.mark.v2.frame import Frame
from stego.formats.mark.v2.origin import COPIED, Binding
from stego.formats.mark.v2.placing import Placed
from stego.formats.mark.v2.reading import WHOLE, Reading
from stego.images.geometry import Box
from stego.secrets import THIS_PHOTO, UNSURE
from stego.signal.rectangles import Window, best_rectangle

# A part counts as marked while it has this share of the clarity that the whole has.
_FAINTEST_PART = 0.6
_SAME_PLACE = 0.5


class Detection(NamedTuple):
    """A mark in one place of a photo."""

    frame: Frame
    box: Box
    log_odds: float
    origin: str | None = None
    """None for a mark without a key, which is tied to nothing."""
    standard_error: float = math.inf
    """Of the likeness that `origin` rests on."""
    changed: tuple[Box, ...] = ()
    p_value: float | None = None


def localise(reading: Reading, frame: Frame, photo: Image.Image) -> Detection:
    """Finds the part of the photo that has this mark, and judges a keyed mark's origin."""
    placed, votes = reading.placed, CellVotes.of(reading.agreement(frame.word))
    log_odds, window, gain = _marked_part(votes, placed)
    found = Detection(frame, placed.box(window, photo.size), log_odds)
    if not reading.pattern.binds(frame.form):
        return found
    # A photo's edge against what lies around it is no part of the photo.
    margin = 0 if placed.is_in_place else 1
    inner = tuple(slice(each.start + margin, each.stop - margin) for each in window)
    is_inside = np.zeros(votes.sums.shape, bool)
    is_inside[inner] = True
    binding = Binding(reading, frame, photo, is_inside)
    origin = binding.origin(votes.is_silent())
    # Around a photo that has moved lies a page, and not a change.
    scope = np.full(votes.sums.shape, placed.is_in_place)
    scope[window] = not placed.is_slanted
    unmarked = large_unmarked_parts(votes.within(scope))
    changed = [x for x in unmarked if not binding.was_always_flat(silent_ground(votes, x))]
    changed += contradicting_parts(votes.within(scope), gain)
    if origin == THIS_PHOTO:
        changed += contradicting_parts(CellVotes.of(binding.agreement()).within(scope), gain)
    return found._replace(
        origin=origin,
        standard_error=binding.likeness.standard_error,
        changed=_each_once([placed.box(each, photo.size) for each in changed]),
    )


def merged(detections: list[Detection]) -> list[Detection]:
    """Makes one of those that are of one frame in one place, as a mark's two layers are."""
    groups: list[list[Detection]] = []
    for each in sorted(detections, key=lambda each: -each.log_odds):
        for group in groups:
            if group[0].frame == each.frame and _overlap(group[0].box, each.box):
                group.append(each)
                break
        else:
            groups.append([each])
    return [group[0]._replace(origin=_common_origin(group)) for group in groups]


def _common_origin(detections: list[Detection]) -> str | None:
    """The clearest reading decides, but accuses no mark that another finds in its own photo."""
    origin = min(detections, key=lambda each: each.standard_error).origin
    is_contested = origin == COPIED and any(each.origin == THIS_PHOTO for each in detections)
    return UNSURE if is_contested else origin


def _marked_part(votes: CellVotes, placed: Placed) -> tuple[float, Window, float]:
    """Returns the best rectangle's log odds, the rectangle, and the mark's gain in it."""
    window: Window = WHOLE
    for _ in range(2):  # The second round measures the gain on the first one's rectangle.
        clarity = max(0, votes.sums[window].sum()) / (votes.energies[window].sum() + 1e-9)
        odds = votes.log_odds(gain := _FAINTEST_PART * clarity)
        # A flat part says nothing, and belongs to the photo only if that is in place.
        bias = ODDS_BIAS * np.abs(odds[window]).mean() * (1 if placed.is_in_place else -1)
        total, window = best_rectangle(odds + bias * (votes.energies > 0))
    return total, window, gain


def _each_once(boxes: list[Box]) -> tuple[Box, ...]:
    return tuple(x for n, x in enumerate(boxes) if not any(_overlap(x, y) for y in boxes[:n]))


def _overlap(first: Box, second: Box) -> bool:
    (starts, stops) = np.reshape([first, second], (2, 2, 2)).swapaxes(0, 1)
    shared = (stops.min(axis=0) - starts.max(axis=0)).clip(0).prod()
    return bool(shared >= _SAME_PLACE * (stops - starts).prod(axis=1).min())
