"""Guesses at how the tile lies in a part of a photo, from where its pilots are in the spectrum.

The pilots' power gives many guesses at scale, angle, mirror and stretch, since each of those only
shifts a spectrum that is drawn on logarithmic axes. Their phases then pick the few that hold, and
give the shift.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from stego.images.arrays import Array
from stego.models.mark.format import layout

HIGHEST_FREQUENCY = 0.48
"""In cycles a pixel. A pilot that has shrunk to more is gone."""

# A large window hears fainter pilots, and a small one bears more perspective.
_WINDOWS = (384, 192)
_TAPER = 0.15
# A step along a logarithmic axis, times the window's side.
_STEP = 2.3
_MOST_STRETCH = 1.6
# Bins a side, over which the spectrum's level is taken.
_LEVEL_BINS = 24
# In deviations. No one peak, such as JPEG's grid or a fence, may outvote the rest.
_LOUDEST_VOTE = 4

_TURNED_GUESSES, _STRETCHED_GUESSES = 300, 150
_CHECKED_PAIRS = 500
_SHIFTS = 112


class Candidate(NamedTuple):
    deviations: float
    """How far the pilots' phases agree, beyond chance."""
    to_tile: Array
    centre: Array
    """Of the window where they do."""
    radius: float


def candidates(evidence: Array, periods: tuple[float, float], count: int) -> list[Candidate]:
    """Returns the best `count` for each size of window."""
    found = []
    for side in _WINDOWS:
        spectra = _Spectra(evidence, side)
        maps = np.concatenate([_turned(spectra, *periods), _stretched(spectra, *periods)])
        found += _in_phase(spectra, maps, count)
    return found


def spread(length: int, side: int, overlap: float) -> list[slice]:
    """Covers `length` evenly with pieces of `side`, or with one shorter piece."""
    spare = max(0, length - side)
    starts = np.linspace(0, spare, 1 + math.ceil(spare / (side * (1 - overlap)))).round()
    return [slice(int(start), min(length, int(start) + side)) for start in starts]


class _Spectra:
    """The spectra of overlapping windows, whitened, with two bins for each that they resolve."""

    def __init__(self, evidence: Array, side: int) -> None:
        self.side, self._bins, self.step = side, 2 * side, _STEP / side
        rows, columns = (spread(length, side, 0.4) for length in evidence.shape)
        windows = np.stack([evidence[down, across] for down in rows for across in columns])
        height, width = windows.shape[1:]
        self._middle = np.array([width, height]) / 2
        self.centres = self._middle + [(x.start, y.start) for y in rows for x in columns]
        # Every other row's sign is changed, which puts frequency 0 in the middle of that axis.
        down = _taper(height) * np.resize(np.array([1, -1], np.float32), height)
        self._values = np.fft.rfft2(windows * down[:, None] * _taper(width), (self._bins,) * 2)
        powers = self._values.real**2 + self._values.imag**2
        pooled = Image.fromarray(powers.mean(axis=0))
        levels = pooled.reduce(_LEVEL_BINS).resize(pooled.size, Image.Resampling.BILINEAR)
        self._levels = np.asarray(levels) + 1e-20
        self._loudness = (powers[:, ::4, ::4] / self._levels[::4, ::4]).mean(axis=(1, 2)) + 1e-9
        excess = np.asarray(pooled) / self._levels - 1
        self._votes = np.minimum(excess / (excess.std() + 1e-9), _LOUDEST_VOTE)

    def votes(self, across: Array, down: Array) -> Array:
        """Returns how far the power at these frequencies stands out, over all windows."""
        votes: Array = self._votes[self._places(across, down)] * _is_left(across, down)
        return votes

    def at(self, across: Array, down: Array) -> Array:
        """Returns each window's coefficients, of variance 1, as seen from its centre."""
        rows, columns = self._places(across, down)
        x, y = self._middle - 0.5
        turns = (columns * x + (rows - self.side) * y) / self._bins
        scales = np.exp(2j * np.pi * turns) * _is_left(across, down)
        scales = (scales / np.sqrt(self._levels[rows, columns])).astype(np.complex64)
        values = self._values[:, rows, columns] * scales / np.sqrt(self._loudness)[:, None, None]
        mirrored: Array = np.where(across < 0, values.conj(), values)
        return mirrored

    def _places(self, across: Array, down: Array) -> tuple[Array, Array]:
        rows = np.rint(np.where(across < 0, -down, down) * self._bins).astype(int) + self.side
        columns = np.rint(np.abs(across) * self._bins).astype(int)
        return rows.clip(0, self._bins - 1), columns.clip(0, self.side)


def _is_left(across: Array, down: Array) -> Array:
    is_left: Array = np.maximum(np.abs(across), np.abs(down)) < HIGHEST_FREQUENCY
    return is_left


def _taper(length: int) -> Array:
    from_edge = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    return np.sin(np.minimum(from_edge / (_TAPER * length), 1) * np.pi / 2, dtype=np.float32)


def _turned(spectra: _Spectra, shortest: float, longest: float) -> Array:
    """Returns the likeliest (2, 2) maps from pixels to tiles that scale, turn and mirror."""
    pilots, step = layout().pilots, spectra.step
    count, turns = math.ceil(math.log(longest / shortest) / step), round(math.pi / step)
    radii, rings = _logarithmic(np.hypot(*pilots.T), step, count, longest)
    angles = np.arange(turns, dtype=np.float32) * (math.pi / turns)
    polar = np.tile(
        spectra.votes(np.outer(radii, np.cos(angles)), np.outer(radii, np.sin(angles))), 2
    )
    spokes = np.rint(np.arctan2(pilots[:, 1], pilots[:, 0]) * turns / math.pi).astype(int)
    totals = [_totals(polar, rings, sign * spokes % turns, (count, turns)) for sign in (1, -1)]
    mirrored, scale, turn = _peaks(np.stack(totals), _TURNED_GUESSES)
    cos, sin, sign = np.cos(angles[turn]), np.sin(angles[turn]), 1 - 2 * mirrored
    maps: Array = np.array([[cos, sin], [-sign * sin, sign * cos]]) * np.exp(scale * step) / longest
    return maps.transpose(2, 0, 1)


def _stretched(spectra: _Spectra, shortest: float, longest: float) -> Array:
    """Returns those that scale each axis by itself, after any quarter turn and mirror."""
    pilots, step = layout().pilots, 1.3 * spectra.step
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
    allowed = np.stack(totals) * (stretches < math.log(_MOST_STRETCH))
    kinds, *scales = _peaks(allowed, _STRETCHED_GUESSES)
    bases = np.array([[[1, 0], [0, 1]], [[1, 0], [0, -1]], [[0, 1], [1, 0]], [[0, -1], [1, 0]]])
    maps: Array = bases[kinds] * np.exp(np.stack(scales, axis=1) * step)[:, None] / longest
    return maps


def _logarithmic(cycles: Array, step: float, count: int, longest: float) -> tuple[Array, Array]:
    """Returns an axis of frequencies, and where `cycles` a tile lie on it at the longest period."""
    starts = np.rint(np.log(cycles / cycles.min()) / step).astype(int)
    axis = cycles.min() / longest * np.exp(step * np.arange(starts.max() + count))
    return axis.astype(np.float32), starts


def _totals(votes: Array, rows: Array, columns: Array, shape: tuple[int, int]) -> Array:
    totals = np.zeros(shape, np.float32)
    for row, column in zip(rows, columns, strict=True):
        totals += votes[row : row + shape[0], column : column + shape[1]]
    return totals


def _peaks(totals: Array, count: int) -> tuple[Array, ...]:
    return np.unravel_index(np.argpartition(totals, -count, axis=None)[-count:], totals.shape)


def _in_phase(spectra: _Spectra, maps: Array, count: int) -> list[Candidate]:
    """Tries every shift of the loudest pairs of a map and a window, and of their half turns."""
    frequencies = layout().pilots @ maps
    values = spectra.at(frequencies[..., 0], frequencies[..., 1])
    values /= np.maximum(1, np.abs(values) / math.sqrt(2 + _LOUDEST_VOTE))
    powers = np.square(np.abs(values)).sum(axis=-1)
    windows, guesses = _peaks(powers, min(_CHECKED_PAIRS, powers.size))
    chosen = values[windows, guesses]
    cosines, sines = _shifted_pilots()
    even, odd = chosen.real @ cosines, chosen.imag @ sines
    # A half turn changes the sign of every sine.
    agreements = (even + np.abs(odd)) / math.sqrt(len(cosines) / 2)
    shifts = agreements.argmax(axis=1)
    best = agreements[np.arange(len(shifts)), shifts]
    found = []
    for pair in np.argsort(-best)[:count]:
        linear = maps[guesses[pair]] * math.copysign(1, odd[pair, shifts[pair]])
        centre = spectra.centres[windows[pair]]
        origin = np.array(divmod(shifts[pair], _SHIFTS)) / _SHIFTS - linear @ centre
        to_tile = np.vstack([np.column_stack([linear, origin]), [0, 0, 1]])
        found.append(Candidate(float(best[pair]), to_tile, centre, spectra.side / 2))
    return found


@cache
def _shifted_pilots() -> tuple[Array, Array]:
    shifts = np.indices((_SHIFTS, _SHIFTS)).reshape(2, -1) / _SHIFTS
    phases = 2 * np.pi * layout().pilots @ shifts + layout().pilot_phases[:, None]
    return np.cos(phases).astype(np.float32), np.sin(phases).astype(np.float32)
