"""Guesses at the (2, 2) map from pixels to tiles, give or take a half turn.

A scale, turn or stretch only shifts a spectrum that is drawn on logarithmic axes, so the pilots are
slid over it. Any other slant shows in how a strong tile repeats, or is found by trying each.
"""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from stego.formats.mark.search.spectra import Spectra
from stego.images.arrays import Array

# A step along a logarithmic axis, times the window's side.
_STEP = 2.3
_MOST_STRETCH = 1.6
# A wide photo that is made square.
_MOST_SQUEEZE = 2
# One axis may lie past the longest period while the other is too short for the next octave.
_WIDENING = 1.25
_MOST_SLANT = math.sin(math.radians(25))

# Half the logarithm of a stretch. A screen that is seen from 40 degrees has this much.
_MOST_FORESHORTENING = 0.135
_SLANTED_STEP, _SLANT_STEPS = 4, 1.2

_TURNED_GUESSES, _STRETCHED_GUESSES, _SLANTED_GUESSES = 300, 150, 40
_LAGS_EACH = 5
_LAG_WIDTH = 10
# Every way to lay a tile on itself, less the half turns.
_SYMMETRIES = np.array([[[1, 0], [0, 1]], [[1, 0], [0, -1]], [[0, 1], [1, 0]], [[0, -1], [1, 0]]])


def turned(spectra: Spectra, pilots: Array, shortest: float, longest: float) -> Array:
    """Returns the likeliest maps that scale, turn and mirror."""
    step = _STEP / spectra.side
    count, turns = math.ceil(math.log(longest / shortest) / step), round(math.pi / step)
    radii, rings = _logarithmic(np.hypot(*pilots.T), step, count, longest)
    angles = np.arange(turns, dtype=np.float32) * (math.pi / turns)
    polar = np.tile(
        spectra.votes(np.outer(radii, np.cos(angles)), np.outer(radii, np.sin(angles))), 2
    )
    spokes = np.rint(np.arctan2(pilots[:, 1], pilots[:, 0]) * turns / math.pi).astype(int)
    totals = [_totals(polar, rings, sign * spokes % turns, (count, turns)) for sign in (1, -1)]
    mirrored, scale, turn = highest(np.stack(totals), _TURNED_GUESSES)
    cos, sin, sign = np.cos(angles[turn]), np.sin(angles[turn]), 1 - 2 * mirrored
    maps: Array = np.array([[cos, sin], [-sign * sin, sign * cos]]) * np.exp(scale * step) / longest
    return maps.transpose(2, 0, 1)


def stretched(spectra: Spectra, pilots: Array, shortest: float, longest: float) -> Array:
    """Returns those that scale each axis by itself, after any quarter turn and mirror."""
    step, longest = 1.3 * _STEP / spectra.side, _WIDENING * longest
    count = math.ceil(math.log(longest / shortest) / step)
    axis, starts = _logarithmic(np.abs(pilots), step, count, longest)
    rising, falling = (spectra.votes(*np.meshgrid(axis, s * axis, indexing="ij")) for s in (1, -1))
    # A mirror swaps the two quadrants, which lie side by side here.
    both, is_falling = np.hstack([rising, falling]), pilots.prod(axis=1) < 0
    totals = [
        _totals(both, across, down + len(axis) * (is_falling ^ mirror), (count, count))
        for across, down in (starts.T, starts.T[::-1])
        for mirror in (False, True)
    ]
    stretches = np.abs(np.subtract.outer(np.arange(count), np.arange(count))) * step
    allowed = np.stack(totals) * (stretches < math.log(_MOST_SQUEEZE))
    kinds, *scales = highest(allowed, _STRETCHED_GUESSES)
    maps: Array = _SYMMETRIES[kinds] * np.exp(np.stack(scales, axis=1) * step)[:, None] / longest
    return maps


def slanted(spectra: Spectra, pilots: Array, shortest: float, longest: float) -> Array:
    """Returns (windows, guesses, 2, 2): each window's own likeliest maps, of any slant."""
    step = _SLANTED_STEP / spectra.side
    count, turns = math.ceil(math.log(longest / shortest) / step), round(math.pi / step)
    slants = _slants(_SLANT_STEPS * step)
    bent = pilots @ slants
    radii, rings = _logarithmic(np.linalg.norm(bent, axis=-1), step, count, longest)
    spokes = np.rint(np.arctan2(bent[..., 1], bent[..., 0]) * turns / math.pi).astype(int) % turns
    angles = np.arange(turns, dtype=np.float32) * (math.pi / turns)
    polar = spectra.own_votes(np.outer(radii, np.cos(angles)), np.outer(radii, np.sin(angles)))
    polar = np.tile(polar, (1, 2, 1))
    totals = np.stack([_totals(polar, *x, (count, turns)) for x in zip(rings, spokes, strict=True)])
    # Of all slants, only the best at each scale and turn is a guess.
    by_window = totals.max(axis=0).reshape(count * turns, -1).T
    places = np.argpartition(by_window, -_SLANTED_GUESSES, axis=1)[:, -_SLANTED_GUESSES:]
    scale, turn = np.divmod(places, turns)
    kinds = totals[:, scale, turn, np.arange(len(places))[:, None]].argmax(axis=0)
    cos, sin = np.cos(angles[turn]), np.sin(angles[turn])
    turning = np.array([[cos, sin], [-sin, cos]]) * np.exp(scale * step) / longest
    maps: Array = slants[kinds] @ turning.transpose(2, 3, 0, 1)
    return maps


def _slants(step: float) -> Array:
    """Returns stretches along any direction that keep the area, and their mirror images."""
    reach = math.ceil(_MOST_FORESHORTENING / step)
    along, skew = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1) * step
    diagonal = np.sqrt(1 + along**2 + skew**2)
    slants = np.array([[diagonal + along, skew], [skew, diagonal - along]]).transpose(2, 0, 1)
    slants = slants[np.hypot(along, skew) <= _MOST_FORESHORTENING]
    return np.concatenate([slants, slants * [[1], [-1]]])


def repeated(spectra: Spectra, shortest: float, longest: float) -> Array:
    """Returns those whose tile has, as its sides, two lags at which a window matches itself."""
    down, across = np.ogrid[: spectra.side, -spectra.side : spectra.side]
    lengths = np.hypot(down, across)
    is_possible = (lengths > shortest) & (lengths < 1.2 * longest) & ((down > 0) | (across > 0))
    sides = []
    for lags in spectra.autocorrelations():
        for first, second in combinations(_best_lags(lags, is_possible), 2):
            short, long = sorted(np.linalg.norm([first, second], axis=1))
            if long < _MOST_STRETCH * short and abs(first @ second) < _MOST_SLANT * short * long:
                sides.append(np.column_stack([first, second]))
    maps: Array = _SYMMETRIES[:, None] @ np.linalg.inv(np.reshape(sides, (-1, 2, 2)))
    return maps.reshape(-1, 2, 2)


def _best_lags(lags: Array, is_possible: Array) -> Iterator[Array]:
    left, middle = lags * is_possible, lags.shape[1] // 2
    for _ in range(_LAGS_EACH):
        y, x = divmod(int(left.argmax()), left.shape[1])
        if left[y, x] <= 0:
            return
        above = lags[y - 1, x] if y else lags[1, 2 * middle - x]
        across = _vertex(lags[y, x - 1], lags[y, x], lags[y, x + 1])
        yield np.array([x - middle + across, y + _vertex(above, lags[y, x], lags[y + 1, x])])
        left[max(0, y - _LAG_WIDTH) : y + _LAG_WIDTH, x - _LAG_WIDTH : x + _LAG_WIDTH] = 0


def _vertex(before: float, peak: float, after: float) -> float:
    """Returns how far past the middle one a parabola through three values peaks."""
    return float(np.clip((after - before) / max(2 * (2 * peak - before - after), 1e-20), -1, 1))


def _logarithmic(cycles: Array, step: float, count: int, longest: float) -> tuple[Array, Array]:
    """Returns an axis of frequencies, and where `cycles` a tile lie on it at the longest period."""
    starts = np.rint(np.log(cycles / cycles.min()) / step).astype(int)
    axis = cycles.min() / longest * np.exp(step * np.arange(starts.max() + count))
    return axis.astype(np.float32), starts


def _totals(votes: Array, rows: Array, columns: Array, shape: tuple[int, int]) -> Array:
    totals = np.zeros(shape + votes.shape[2:], votes.dtype)
    for row, column in zip(rows, columns, strict=True):
        totals += votes[row : row + shape[0], column : column + shape[1]]
    return totals


def highest(totals: Array, count: int) -> tuple[Array, ...]:
    return np.unravel_index(np.argpartition(totals, -count, axis=None)[-count:], totals.shape)
