"""Picks, from many guesses at how the tile lies, the few whose pilots are in phase."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stego.formats.mark.pilots import SHIFTS, Pilots
from stego.formats.mark.search.guesses import highest, repeated, slanted, stretched, turned
from stego.formats.mark.search.spectra import LOUDEST_VOTE, Spectra, spread
from stego.images.arrays import Array

# A large window hears fainter pilots, and a small one bears more perspective.
_WINDOWS = (384, 192)
_SLANTED_WINDOW, _SLANTED_WINDOWS = 160, 24
_CHECKED_PAIRS = 300
# So that their sums stay in the cache.
_PAIRS_AT_ONCE = 20


class TileGuess(NamedTuple):
    z_score: float
    """How far the pilots' phases agree, beyond chance."""
    to_tile: Array
    centre: Array
    """Of the window where they do."""
    radius: float
    polarity: int = 1
    """-1 if the pilots are negated, as in a photo whose colours were inverted."""


def candidates(
    evidence: Array, pilots: Pilots, periods: tuple[float, float], count: int
) -> Iterator[TileGuess]:
    """Yields the best `count` for each size of window."""
    of_repeats = list[Array]()
    for side in _WINDOWS:
        spectra = Spectra(evidence, side)
        if pilots.is_all_periodic and not of_repeats:
            of_repeats.append(repeated(spectra, *periods))
        maps = [guess(spectra, pilots.tones, *periods) for guess in (turned, stretched)]
        yield from _in_phase(spectra, pilots, np.concatenate(maps + of_repeats), count)


def slanted_candidates(
    evidence: Array, pilots: Pilots, periods: tuple[float, float], count: int
) -> list[TileGuess]:
    spectra = Spectra(evidence, _SLANTED_WINDOW, _SLANTED_WINDOWS)
    return _in_phase(spectra, pilots, slanted(spectra, pilots.tones, *periods), count)


def _in_phase(spectra: Spectra, pilots: Pilots, maps: Array, count: int) -> list[TileGuess]:
    """Tries every shift of the loudest pairs of a map and a window, and of their half turns."""
    frequencies = pilots.tones @ maps
    values = spectra.at(frequencies[..., 0], frequencies[..., 1])
    values /= np.maximum(1, np.abs(values) / math.sqrt(2 + LOUDEST_VOTE))
    powers = np.square(np.abs(values)).sum(axis=-1)
    windows, guesses = highest(powers, min(_CHECKED_PAIRS, powers.size))
    chosen = values[windows, guesses]
    cosines, sines = pilots.shifted
    # A half turn changes the sign of every sine, and inverting the photo that of the cosines too.
    may_be_inverted = not pilots.is_all_periodic  # mark-1's reader takes no inverted photos.
    best, shifts = np.zeros(len(chosen)), np.zeros(len(chosen), int)
    for pairs in spread(len(chosen), _PAIRS_AT_ONCE, 0):
        agreements = chosen.imag[pairs].copy() @ sines
        np.abs(agreements, out=agreements)
        even = chosen.real[pairs].copy() @ cosines
        agreements += np.abs(even, out=even) if may_be_inverted else even
        shifts[pairs] = agreements.argmax(axis=1)
        best[pairs] = agreements[np.arange(len(agreements)), shifts[pairs]]
    best /= math.sqrt(len(cosines) / 2)
    found, maps = [], np.broadcast_to(maps, (*powers.shape, 2, 2))
    for pair in np.argsort(-best)[:count]:
        is_inverted = may_be_inverted and chosen.real[pair] @ cosines[:, shifts[pair]] < 0
        polarity = -1 if is_inverted else 1
        odd = polarity * chosen.imag[pair] @ sines[:, shifts[pair]]
        linear = maps[windows[pair], guesses[pair]] * math.copysign(1, odd)
        centre = spectra.centres[windows[pair]]
        origin = np.array(divmod(shifts[pair], SHIFTS)) / SHIFTS - linear @ centre
        to_tile = np.vstack([np.column_stack([linear, origin]), [0, 0, 1]])
        found.append(TileGuess(float(best[pair]), to_tile, centre, spectra.side / 2, polarity))
    return found
