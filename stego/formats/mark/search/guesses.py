"""Step 2 of the search: proposes linear maps from pixels to tiles, by the spectrum's power alone.

A *map* is a (2, 2) matrix. It puts the pilots at the frequencies `tones @ map`, in cycles per
pixel, where `tones` (pilots, 2) are their cycles across and down the tile. Power cannot tell a map
from its half turn, and says nothing of the tile's shift; the next step settles both. A map's
*period* is the tile's side in pixels, and each function looks from `min_period` to `max_period`.

On log-polar axes, a scaling or a rotation only shifts a spectrum. On two logarithmic axes, so does
a stretch of the width or the height. So the pilots are slid over such a grid of the spectrum's
votes, and the shifts with the highest sums become maps. A *slant*, which is a stretch in any other
direction, shows in how a strong tile repeats, or else is found by trying each slant in turn.
"""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from stego.formats.mark.search.spectra import Spectra
from stego.images.arrays import Array

# A grid's step is in natural logarithms of a frequency, or in radians. A larger window resolves
# finer steps, so the next three constants are each divided by the window's side in pixels.
_SIMILARITY_STEP = 2.3
"""This is the step of the grid of scales and rotations."""
_STRETCH_STEP = 1.3 * _SIMILARITY_STEP
"""This is the step of the grid of widths and heights."""
_SLANTED_STEP = 4
"""This is the step of the grid of scales and rotations, when it is searched for every slant."""
_GRID_STEPS_PER_SLANT = 1.2
"""Neighbouring slants lie this many steps of that grid apart."""

_MAX_STRETCH = 2
"""One axis may be scaled this many times as much as the other, as when a wide photo is squared."""
_STRETCHED_PERIOD_ALLOWANCE = 1.25
"""A stretched tile may exceed the longest period by this factor.

One axis may lie past that period while the other is still too short for the next smaller octave.
"""
_MAX_FORESHORTENING = 0.135
"""This is half the logarithm of the largest slant: that of a screen seen from 40 degrees."""

_SIMILARITY_GUESSES = 300
"""This many maps are proposed that scale, rotate and mirror."""
_STRETCH_GUESSES = 150
"""This many maps are proposed that stretch the width or the height."""
_SLANTED_GUESSES = 40
"""This many slanted maps are proposed for each window."""

_PEAKS_PER_WINDOW = 5
"""This many peaks of each window's autocorrelation are tried as the tile's sides."""
_PEAK_RADIUS = 10
"""Lags within this many pixels of a peak count as part of that peak."""
_LAG_ALLOWANCE = 1.2
"""A peak's lag may exceed the longest period by this factor."""
_MAX_SIDE_RATIO = 1.6
"""Two lags can only be a tile's sides if the longer is less than this many times the shorter."""
_MAX_SIDE_COSINE = math.sin(math.radians(25))
"""Two lags can only be a tile's sides if they are within 25 degrees of a right angle."""

_SYMMETRIES = np.array([[[1, 0], [0, 1]], [[1, 0], [0, -1]], [[0, 1], [1, 0]], [[0, -1], [1, 0]]])
"""These are the ways to lay a square on itself, less their half turns.

They are the identity, a mirror, a swap of the axes, and a swap with a mirror (a quarter turn).
"""


def similarity_maps(spectra: Spectra, tones: Array, min_period: float, max_period: float) -> Array:
    """Returns (guesses, 2, 2): the likeliest maps that scale, rotate and perhaps mirror."""
    step = _SIMILARITY_STEP / spectra.side
    scale_count = _scale_count(min_period, max_period, step)
    angles = _angle_axis(step)
    angle_count = len(angles)
    radii, pilot_rows = _log_axis(np.hypot(*tones.T), step, scale_count, max_period)
    pilot_columns = _angle_indices(tones, angle_count)
    # The angles are laid out twice, so that the pilots can slide past a half turn.
    votes = np.tile(spectra.pooled_votes(*_polar_frequencies(radii, angles)), 2)
    # A mirror negates the pilots' angles.
    scores = [
        _sliding_sums(votes, pilot_rows, columns % angle_count, (scale_count, angle_count))
        for columns in (pilot_columns, -pilot_columns)
    ]
    is_mirrored, scale_indices, angle_indices = top_indices(np.stack(scores), _SIMILARITY_GUESSES)
    cos, sin = np.cos(angles[angle_indices]), np.sin(angles[angle_indices])
    mirror_signs = np.where(is_mirrored, -1, 1)
    rotations = np.array([[cos, sin], [-mirror_signs * sin, mirror_signs * cos]])
    maps: Array = rotations * np.exp(scale_indices * step) / max_period
    return maps.transpose(2, 0, 1)


def stretch_maps(spectra: Spectra, tones: Array, min_period: float, max_period: float) -> Array:
    """Returns (guesses, 2, 2): the likeliest maps that scale the width and the height separately.

    Each may include any quarter turn and mirror.
    """
    step = _STRETCH_STEP / spectra.side
    max_period = _STRETCHED_PERIOD_ALLOWANCE * max_period
    scale_count = _scale_count(min_period, max_period, step)
    axis, pilot_indices = _log_axis(np.abs(tones), step, scale_count, max_period)
    # Logarithms have no sign, so each of two quadrants has its own grid. They lie side by side:
    # first the one where the frequencies across and down have equal signs, and then the other.
    across, down = np.meshgrid(axis, axis, indexing="ij")
    votes = np.hstack([spectra.pooled_votes(across, down), spectra.pooled_votes(across, -down)])
    is_in_second_quadrant = tones.prod(axis=1) < 0
    # The four cases are in the order of _SYMMETRIES. A mirror swaps the two quadrants.
    scores = []
    for rows, columns in (pilot_indices.T, pilot_indices.T[::-1]):
        for is_mirrored in (False, True):
            offsets = np.where(is_in_second_quadrant ^ is_mirrored, len(axis), 0)
            scores.append(_sliding_sums(votes, rows, columns + offsets, (scale_count, scale_count)))
    all_scales = np.arange(scale_count)
    log_stretches = np.abs(np.subtract.outer(all_scales, all_scales)) * step
    allowed_scores = np.stack(scores) * (log_stretches < math.log(_MAX_STRETCH))
    symmetry_indices, *scale_indices = top_indices(allowed_scores, _STRETCH_GUESSES)
    scales = np.exp(np.stack(scale_indices, axis=1) * step)
    maps: Array = _SYMMETRIES[symmetry_indices] * scales[:, None] / max_period
    return maps


def slanted_maps(spectra: Spectra, tones: Array, min_period: float, max_period: float) -> Array:
    """Returns (windows, guesses, 2, 2): each window's own likeliest maps, of any slant.

    Under perspective the map differs from window to window, so their votes are not pooled.
    """
    step = _SLANTED_STEP / spectra.side
    scale_count = _scale_count(min_period, max_period, step)
    angles = _angle_axis(step)
    angle_count = len(angles)
    slants = _slants(_GRID_STEPS_PER_SLANT * step)
    slanted_tones = tones @ slants
    slanted_radii = np.linalg.norm(slanted_tones, axis=-1)
    radii, pilot_rows = _log_axis(slanted_radii, step, scale_count, max_period)
    pilot_columns = _angle_indices(slanted_tones, angle_count) % angle_count
    # The angles are laid out twice, so that the pilots can slide past a half turn.
    votes = np.tile(spectra.votes_by_window(*_polar_frequencies(radii, angles)), (1, 2, 1))
    scores_by_slant = [
        _sliding_sums(votes, rows, columns, (scale_count, angle_count))
        for rows, columns in zip(pilot_rows, pilot_columns, strict=True)
    ]
    scores = np.stack(scores_by_slant)  # The axes are slants, scales, angles and windows.

    # Of all slants, only the best at each scale and angle can be a guess.
    by_window = scores.max(axis=0).reshape(scale_count * angle_count, -1).T
    best = np.argpartition(by_window, -_SLANTED_GUESSES, axis=1)[:, -_SLANTED_GUESSES:]
    scale_indices, angle_indices = np.divmod(best, angle_count)
    windows = np.arange(len(best))[:, None]
    slant_indices = scores[:, scale_indices, angle_indices, windows].argmax(axis=0)
    cos, sin = np.cos(angles[angle_indices]), np.sin(angles[angle_indices])
    similarities = np.array([[cos, sin], [-sin, cos]]) * np.exp(scale_indices * step) / max_period
    maps: Array = slants[slant_indices] @ similarities.transpose(2, 3, 0, 1)
    return maps


def _slants(step: float) -> Array:
    """Returns (slants, 2, 2): stretches in any direction that keep the area, and their mirrors.

    Such a stretch is a symmetric matrix with a determinant of 1. It has two free numbers, which are
    taken from a grid of this step: a stretch along the axes, and one along the diagonals.
    """
    reach = math.ceil(_MAX_FORESHORTENING / step)
    axial, diagonal = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1) * step
    half_trace = np.sqrt(1 + axial**2 + diagonal**2)
    slants = np.array([[half_trace + axial, diagonal], [diagonal, half_trace - axial]])
    slants = slants.transpose(2, 0, 1)[np.hypot(axial, diagonal) <= _MAX_FORESHORTENING]
    mirrored = slants * [[1], [-1]]
    return np.concatenate([slants, mirrored])


def autocorrelation_maps(spectra: Spectra, min_period: float, max_period: float) -> Array:
    """Returns (guesses, 2, 2): maps whose tile has, as its sides, two lags of a window's repeats.

    A signal that repeats with the tile matches itself when it is shifted by one of the tile's
    sides.
    """
    down, across = np.ogrid[: spectra.side, -spectra.side : spectra.side]
    lengths = np.hypot(down, across)
    is_in_range = (lengths > min_period) & (lengths < _LAG_ALLOWANCE * max_period)
    # A lag and its opposite are one peak, so only half of the plane counts.
    is_possible = is_in_range & ((down > 0) | (across > 0))
    tiles_to_pixels = []
    for correlations in spectra.autocorrelations():
        for first, second in combinations(_peak_lags(correlations, is_possible), 2):
            shorter, longer = sorted(np.linalg.norm([first, second], axis=1))
            has_similar_sides = longer < _MAX_SIDE_RATIO * shorter
            is_near_right_angle = abs(first @ second) < _MAX_SIDE_COSINE * shorter * longer
            if has_similar_sides and is_near_right_angle:
                tiles_to_pixels.append(np.column_stack([first, second]))
    # The lags do not tell which side is which, or which way each points.
    maps: Array = _SYMMETRIES[:, None] @ np.linalg.inv(np.reshape(tiles_to_pixels, (-1, 2, 2)))
    return maps.reshape(-1, 2, 2)


def _peak_lags(correlations: Array, is_possible: Array) -> Iterator[Array]:
    """Yields the lags (across, down) of the highest peaks, to a fraction of a pixel.

    Both arguments are (side, 2 * side), with the lag 0 in the middle of the first row.
    """
    remaining = correlations * is_possible
    width = correlations.shape[1]
    zero_column = width // 2
    for _ in range(_PEAKS_PER_WINDOW):
        y, x = divmod(int(remaining.argmax()), width)
        if remaining[y, x] <= 0:
            return
        peak = correlations[y, x]
        # The row above the first is not stored, but equals the second row at the opposite lag.
        above = correlations[y - 1, x] if y > 0 else correlations[1, width - x]
        offset_x = _parabola_peak(correlations[y, x - 1], peak, correlations[y, x + 1])
        offset_y = _parabola_peak(above, peak, correlations[y + 1, x])
        yield np.array([x - zero_column + offset_x, y + offset_y])
        top = max(0, y - _PEAK_RADIUS)
        remaining[top : y + _PEAK_RADIUS, x - _PEAK_RADIUS : x + _PEAK_RADIUS] = 0


def _parabola_peak(before: float, middle: float, after: float) -> float:
    """Returns how many samples past the middle one a parabola through three samples peaks."""
    curvature = 2 * middle - before - after
    return float(np.clip((after - before) / max(2 * curvature, 1e-20), -1, 1))


def _scale_count(min_period: float, max_period: float, step: float) -> int:
    """Returns how many logarithmic steps lead from the longest period to the shortest."""
    return math.ceil(math.log(max_period / min_period) / step)


def _log_axis(
    cycles: Array, step: float, scale_count: int, max_period: float
) -> tuple[Array, Array]:
    """Returns a logarithmic axis of frequencies in cycles per pixel, and the pilots' indices on it.

    `cycles` are the pilots' cycles per tile, in any shape. The indices have that shape, and are for
    the longest period. The axis is long enough to slide them through `scale_count` positions.
    """
    indices = np.rint(np.log(cycles / cycles.min()) / step).astype(int)
    axis = cycles.min() / max_period * np.exp(step * np.arange(indices.max() + scale_count))
    return axis.astype(np.float32), indices


def _angle_axis(step: float) -> Array:
    """Returns angles that divide a half turn evenly, about `step` radians apart."""
    count = round(math.pi / step)
    return np.arange(count, dtype=np.float32) * (math.pi / count)


def _angle_indices(tones: Array, angle_count: int) -> Array:
    """Returns the directions of tones (..., 2), in steps of which a half turn has `angle_count`."""
    angles = np.arctan2(tones[..., 1], tones[..., 0])
    indices: Array = np.rint(angles * angle_count / math.pi).astype(int)
    return indices


def _polar_frequencies(radii: Array, angles: Array) -> tuple[Array, Array]:
    """Returns the frequencies across and down of a polar grid, each as (radii, angles)."""
    return np.outer(radii, np.cos(angles)), np.outer(radii, np.sin(angles))


def _sliding_sums(votes: Array, rows: Array, columns: Array, shifts: tuple[int, int]) -> Array:
    """Slides the pilots over a grid of votes, and returns the sum of their votes at each shift.

    The pilots start at `rows` and `columns`, and `shifts` is how many positions they take down and
    across. Any further axes of `votes` are kept.
    """
    row_shifts, column_shifts = shifts
    sums = np.zeros(shifts + votes.shape[2:], votes.dtype)
    for row, column in zip(rows, columns, strict=True):
        sums += votes[row : row + row_shifts, column : column + column_shifts]
    return sums


def top_indices(scores: Array, count: int) -> tuple[Array, ...]:
    """Returns where the `count` highest scores are, in no order, as one array for each axis."""
    return np.unravel_index(np.argpartition(scores, -count, axis=None)[-count:], scores.shape)
