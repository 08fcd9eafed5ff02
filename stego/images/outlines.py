"""Where a rectangle that is seen from the side, such as a screen or a print, may lie in a photo.

A Hough transform finds the longest straight edges that run down the photo, and those that run
across it. Any two of each kind bound a quadrilateral. Its *support* is the share of its sides along
which there really is an edge.

The functions for lines look only for those that run down; the others are found in the transposed
picture. Such a line is its x at half height, and its *slope*, which is the change of x with y.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from PIL import Image

from stego.images.arrays import Array
from stego.images.geometry import scaled_size

_WORKING_SIDE = 480
"""The photo is shrunk to this long side, which averages a camera's noise away."""
_MIN_CONTRAST = 3
"""In grey levels. It is low, since a dark photo may lie on a dark ground."""
_SURROUND = 6
_MIN_PROMINENCE = 10
"""An edge has this many times the mean power of so many pixels to its left, or to its right."""
_MAX_SLOPE = 1
_SLOPE_TOLERANCE = 0.15
"""An edge's own direction may differ from a line's slope by this much."""
_LINES = 16
"""So many lines are kept in each direction."""
_PEAK_RADIUS = 7
"""Lines within so many steps of the transform, in both place and slope, are one line."""
_MIN_SIDE_SHARE = 0.15
"""Each side of an outline spans at least this share of the photo's shorter side."""
_MIN_SUPPORT = 0.45
_MIN_SUPPORT_OF_SIDE = 0.15
_SAME_CORNER_SHARE = 0.04
"""Two outlines are the same if no corners are further apart than this share of the long side."""


class _Lines(NamedTuple):
    equations: Array
    """(lines, 3): the a, b and c of ax + by + c = 0, from the left line to the right one."""
    edge_counts: Array
    """(lines, H + 1): in how many of the rows above each y there is an edge on the line."""


def outlines(photo: Image.Image, count: int) -> list[Array]:
    """Returns up to `count` guesses, the likeliest first. Most photos have none.

    Each has the corners (4, 2) as x and y, clockwise from the top left.
    """
    size = scaled_size(photo.size, min(1, _WORKING_SIDE / max(photo.size)))
    pixels = np.asarray(photo.resize(size, Image.Resampling.BILINEAR, reducing_gap=2), np.float32)
    down, across = _lines_in(pixels), _lines_in(pixels.swapaxes(0, 1))
    if min(len(down.equations), len(across.equations)) < 2:
        return []
    crossings = np.cross(down.equations[:, None], across.equations[:, [1, 0, 2]])
    crossings = crossings[..., :2] / np.maximum(crossings[..., 2:], 1e-6)

    # These index arrays broadcast to (pairs of lines down, pairs of lines across).
    left, right = np.array(list(combinations(range(len(down.equations)), 2))).T[..., None]
    top, bottom = np.array(list(combinations(range(len(across.equations)), 2))).T[:, None]
    clockwise = (left, top), (right, top), (right, bottom), (left, bottom)
    corners = np.stack([crossings[lines] for lines in clockwise], axis=-2)
    x, y = np.moveaxis(corners, (-1, -2), (0, 1))
    sides = (
        _edge_along(across, top, x[0], x[1]),
        _edge_along(down, right, y[1], y[2]),
        _edge_along(across, bottom, x[3], x[2]),
        _edge_along(down, left, y[0], y[3]),
    )
    edges, lengths = np.stack(sides, axis=1)
    is_possible = (lengths > _MIN_SIDE_SHARE * min(size)) & (edges > _MIN_SUPPORT_OF_SIDE * lengths)
    scores = (edges - _MIN_SUPPORT * lengths).sum(axis=0) * is_possible.all(axis=0)

    chosen: list[Array] = []
    while len(chosen) < count and scores.max() > 0:
        chosen.append(corners[np.unravel_index(scores.argmax(), scores.shape)])
        scores[np.abs(corners - chosen[-1]).max(axis=(2, 3)) < _SAME_CORNER_SHARE * max(size)] = 0
    return [each * np.divide(photo.size, size) for each in chosen]


def _edge_along(lines: _Lines, numbers: Array, starts: Array, stops: Array) -> Array:
    """Returns how many pixels of these stretches of lines have an edge, and their lengths."""
    last = lines.edge_counts.shape[1] - 1
    before, after = (
        lines.edge_counts[numbers, x.clip(0, last).astype(int)] for x in (starts, stops)
    )
    return np.stack([after - before, stops - starts])


def _lines_in(pixels: Array) -> _Lines:
    """Finds the lines that run down pixels (H, W, 3)."""
    height, width = pixels.shape[:2]
    edge_slopes = _edge_slopes(pixels)
    rows, columns = np.nonzero(np.abs(edge_slopes) < _MAX_SLOPE)
    from_middle = np.arange(height) + 0.5 - height / 2
    # One step of the slope moves a line's ends by a pixel. Each edge votes near its own slope.
    step = 2 / height
    reach = round(_SLOPE_TOLERANCE / step)
    max_steps = round(_MAX_SLOPE / step) + reach
    steps = np.rint(edge_slopes[rows, columns] / step).astype(int)[:, None] + np.arange(
        -reach, reach + 1
    )
    places = np.rint(columns[:, None] - steps * (step * from_middle[rows, None])).astype(int)
    cells = ((steps + max_steps) * width + places)[(places >= 0) & (places < width)]
    votes = np.bincount(cells, minlength=(2 * max_steps + 1) * width).reshape(-1, width)
    # An edge that lies between two pixels splits its votes.
    votes = 2 * votes + np.roll(votes, 1, axis=1) + np.roll(votes, -1, axis=1)

    peaks: list[tuple[float, float]] = []
    while len(peaks) < _LINES and votes.max() > _MIN_SIDE_SHARE * min(height, width):
        row, place = divmod(int(votes.argmax()), width)
        peaks.append((place + 0.5, (row - max_steps) * step))
        votes[
            tuple(slice(max(0, x - _PEAK_RADIUS), x + _PEAK_RADIUS + 1) for x in (row, place))
        ] = 0
    middles, slopes = np.reshape(sorted(peaks), (-1, 2)).T

    on_lines = middles[:, None] + slopes[:, None] * from_middle
    beside = (on_lines.astype(int)[..., None] + [-1, 0, 1]).clip(0, width - 1)
    differences = edge_slopes[np.arange(height)[:, None], beside] - slopes[:, None, None]
    has_edge = (np.abs(differences) < _SLOPE_TOLERANCE).any(axis=-1)
    equations = np.column_stack([np.ones_like(slopes), -slopes, slopes * height / 2 - middles])
    return _Lines(equations, np.pad(has_edge.cumsum(axis=1), [(0, 0), (1, 0)]))


def _edge_slopes(pixels: Array) -> Array:
    """Returns (H, W): the slope of the edge that runs down through each pixel, or else infinity."""
    padded = np.pad(pixels, [(1, 1), (1, 1), (0, 0)], "edge")
    steps_across, steps_down = padded[:, 2:] - padded[:, :-2], padded[2:] - padded[:-2]
    across = (steps_across[:-2] + 2 * steps_across[1:-1] + steps_across[2:]) / 4
    down = (steps_down[:, :-2] + 2 * steps_down[:, 1:-1] + steps_down[:, 2:]) / 4
    # These products let the colour with the most contrast decide, whichever way it changes.
    powers, mixed = (np.einsum("yxc,yxc->yx", across, each) / 3 for each in (across, down))
    is_peak = (powers >= np.roll(powers, 1, axis=1)) & (powers > np.roll(powers, -1, axis=1))
    # In a texture every few pixels are a peak, so an edge must stand out on at least one side.
    sums = np.pad(powers, [(0, 0), (_SURROUND + 2,) * 2], "edge").cumsum(axis=1)
    means = (sums[:, _SURROUND:] - sums[:, :-_SURROUND]) / _SURROUND
    width = powers.shape[1]
    is_peak &= powers > _MIN_PROMINENCE * np.minimum(means[:, :width], means[:, -width - 1 : -1])
    return np.where(is_peak & (powers > _MIN_CONTRAST**2), -mixed / (powers + 1e-9), np.inf)
