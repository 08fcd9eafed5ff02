"""Picks, from many guesses at how the tile lies, the few whose pilots are in phase."""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from stego.formats.mark.format import layout
from stego.formats.mark.guesses import highest, repeated, stretched, turned
from stego.formats.mark.spectra import LOUDEST_VOTE, Spectra
from stego.images.arrays import Array

# A large window hears fainter pilots, and a small one bears more perspective.
_WINDOWS = (384, 192)
_CHECKED_PAIRS = 300
_SHIFTS = 96


class Candidate(NamedTuple):
    deviations: float
    """How far the pilots' phases agree, beyond chance."""
    to_tile: Array
    centre: Array
    """Of the window where they do."""
    radius: float


def candidates(evidence: Array, periods: tuple[float, float], count: int) -> Iterator[Candidate]:
    """Yields the best `count` for each size of window."""
    slanted = None
    for side in _WINDOWS:
        spectra = Spectra(evidence, side)
        if slanted is None:
            slanted = repeated(spectra, *periods)
        maps = np.concatenate([turned(spectra, *periods), stretched(spectra, *periods), slanted])
        yield from _in_phase(spectra, maps, count)


def _in_phase(spectra: Spectra, maps: Array, count: int) -> list[Candidate]:
    """Tries every shift of the loudest pairs of a map and a window, and of their half turns."""
    frequencies = layout().pilots @ maps
    values = spectra.at(frequencies[..., 0], frequencies[..., 1])
    values /= np.maximum(1, np.abs(values) / math.sqrt(2 + LOUDEST_VOTE))
    powers = np.square(np.abs(values)).sum(axis=-1)
    windows, guesses = highest(powers, min(_CHECKED_PAIRS, powers.size))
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
