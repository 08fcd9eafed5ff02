"""Step 3 of the search: of many linear maps, keeps the few under which the pilots are in phase.

A linear map from pixels to tiles says at which frequencies the pilots lie. If it is the true map,
then some shift of the tile also explains all their phases at once. A *pair* is one map in one
window of the evidence. The pairs with the most power at the pilots' frequencies are correlated with
the pilots' known phases at every shift, and the best become guesses.

`periods` are the shortest and the longest side of a tile to look for, in pixels.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from stego.formats.mark.pilots import SHIFT_STEPS, TILE_SIDE, VIEW_TO_TILES, Pilots
from stego.formats.mark.search.guesses import (
    similarity_maps,
    slanted_maps,
    stretch_maps,
    top_indices,
)
from stego.formats.mark.search.spectra import MAX_VOTE, Spectra, covering_slices
from stego.formats.mark.views import LONGEST_PERIOD, SHORTEST_PERIOD
from stego.images.arrays import Array
from stego.images.homographies import UNIT_SQUARE, corners_moved, moved_points, shift, warped

_SLANTED_WINDOW_SIDE = 128
"""The search for a slanted tile uses windows of this side, in pixels."""
_MAX_SLANTED_WINDOWS = 40
"""The search for a slanted tile keeps this many windows: the middle ones, where a camera aims."""
_RECTIFIED_SIDE = 512
"""Of a rectangle that is seen from the side, the middle square of this side is searched."""
_RECTIFIED_WINDOW_SIDE = 320
_MAX_AMPLITUDE = math.sqrt(2 + MAX_VOTE)
"""Whitened coefficients are capped at this size, so that no one peak outweighs the other pilots."""
_PEAK_RADIUS = 2
"""Shifts within this many pixels of a guess are the same peak of the correlation."""
_MAX_PAIRS = 300
"""The phases are checked for this many pairs of a map and a window."""
_PAIRS_PER_BATCH = 12
"""This many pairs are correlated at once, so that their sums stay in the processor's cache."""


class TileGuess(NamedTuple):
    """A rough alignment of the tile, which holds in one window of the evidence."""

    z_score: float
    """How well the pilots' phases agree with the guess, in standard deviations of chance."""
    to_tile: Array
    """(3, 3): the map from the evidence's pixels to tiles. Only a camera's is not affine."""
    centre: Array
    """(2,): the window's centre, as x and y in pixels."""
    radius: float
    """Half of the window's side, in pixels."""
    polarity: int = 1
    """-1 if the pilots are negated, as in a photo whose colours were inverted, and else 1."""


def tile_guesses(
    spectra: Spectra,
    pilots: Pilots,
    periods: tuple[float, float],
    count: int,
    more_maps: Sequence[Array] = (),
) -> list[TileGuess]:
    """Returns the best `count` guesses in some spectra, the best first."""
    maps = [
        similarity_maps(spectra, pilots.tones, *periods),
        stretch_maps(spectra, pilots.tones, *periods),
        *more_maps,
    ]
    return _best_in_phase(spectra, pilots, np.concatenate(maps), count)


def shifted_guesses(evidence: Array, pilots: Pilots, count: int) -> Iterator[TileGuess]:
    """Yields the best `count` guesses that only shift the evidence (H, W) by whole pixels."""
    z_scores = pilots.z_scores_by_shift(evidence)
    centre = np.array(evidence.shape[::-1]) / 2
    for _ in range(count):
        down, across = divmod(int(z_scores.argmax()), TILE_SIDE)
        to_tile = VIEW_TO_TILES @ shift(across, down)
        yield TileGuess(float(z_scores[down, across]), to_tile, centre, max(evidence.shape) / 3)
        peak = np.arange(-_PEAK_RADIUS, _PEAK_RADIUS + 1)
        z_scores[np.ix_((down + peak) % TILE_SIDE, (across + peak) % TILE_SIDE)] = -np.inf


def slanted_tile_guesses(
    evidence: Array, pilots: Pilots, periods: tuple[float, float], count: int
) -> list[TileGuess]:
    """Returns the best `count` guesses in the evidence (H, W), for a tile seen from the side."""
    spectra = Spectra(evidence, _SLANTED_WINDOW_SIDE, _MAX_SLANTED_WINDOWS)
    return _best_in_phase(spectra, pilots, slanted_maps(spectra, pilots.tones, *periods), count)


def outlined_guess(evidence: Array, pilots: Pilots, corners: Array) -> TileGuess:
    """Returns the best guess inside a rectangle seen from the side, with these corners (4, 2).

    The rectangle only tells the perspective. So it may be a screen's, or one within the photo.
    """
    top, right, bottom, left = np.linalg.norm(corners - np.roll(corners, -1, axis=0), axis=1)
    size = round((top + bottom) / 2), round((left + right) / 2)
    width, height = (min(side, _RECTIFIED_SIDE) for side in size)
    to_evidence = corners_moved(corners / size - UNIT_SQUARE, size)
    to_evidence = to_evidence @ shift((size[0] - width) // 2, (size[1] - height) // 2)
    rectified = np.asarray(warped(Image.fromarray(evidence), to_evidence, (width, height)))
    spectra = Spectra(rectified, _RECTIFIED_WINDOW_SIDE)
    [guess] = tile_guesses(spectra, pilots, (SHORTEST_PERIOD, LONGEST_PERIOD), count=1)
    return guess._replace(
        to_tile=guess.to_tile @ np.linalg.inv(to_evidence),
        centre=moved_points(to_evidence, guess.centre),
    )


def _best_in_phase(spectra: Spectra, pilots: Pilots, maps: Array, count: int) -> list[TileGuess]:
    """Returns the `count` guesses whose phases agree best, the best first.

    `maps` is (maps, 2, 2), or each window's own (windows, maps, 2, 2). Their half turns are tried
    too.
    """
    frequencies = pilots.tones @ maps
    coefficients = spectra.coefficients_at(frequencies[..., 0], frequencies[..., 1])
    powers = np.minimum(coefficients.real**2 + coefficients.imag**2, _MAX_AMPLITUDE**2).sum(axis=-1)
    window_indices, map_indices = top_indices(powers, min(_MAX_PAIRS, powers.size))
    pairs = coefficients[window_indices, map_indices]
    pairs /= np.maximum(1, np.abs(pairs) / _MAX_AMPLITUDE)
    may_be_inverted = not pilots.is_all_periodic  # mark-1's reader takes no inverted photos.
    z_scores, shift_indices = _best_shifts(pairs, pilots, may_be_inverted)

    cosines, sines = pilots.phasors_by_shift
    maps_by_window = np.broadcast_to(maps, (*powers.shape, 2, 2))
    guesses = []
    for pair in np.argsort(-z_scores)[:count]:
        window = window_indices[pair]
        shift_index = shift_indices[pair]
        # The signs that `_best_shifts` ignored now tell of an inversion, and of a half turn.
        is_inverted = may_be_inverted and pairs.real[pair] @ cosines[:, shift_index] < 0
        polarity = -1 if is_inverted else 1
        sine_term = polarity * pairs.imag[pair] @ sines[:, shift_index]
        linear = maps_by_window[window, map_indices[pair]] * math.copysign(1, sine_term)
        centre = spectra.centres[window]
        centre_in_tile = np.array(divmod(shift_index, SHIFT_STEPS)) / SHIFT_STEPS
        translation = centre_in_tile - linear @ centre
        to_tile = np.vstack([np.column_stack([linear, translation]), [0, 0, 1]])
        guesses.append(
            TileGuess(float(z_scores[pair]), to_tile, centre, spectra.side / 2, polarity)
        )
    return guesses


def _best_shifts(pairs: Array, pilots: Pilots, may_be_inverted: bool) -> tuple[Array, Array]:
    """Returns each pair's z-score at the tile's best shift, and the index of that shift.

    `pairs` (pairs, pilots) are the whitened coefficients at the pilots' frequencies. A correlation
    is a cosine term, from their real parts, plus a sine term, from their imaginary parts. A half
    turn negates the sine term, and inverting the photo negates both terms. So their absolute values
    try those cases at no further cost.
    """
    cosines, sines = pilots.phasors_by_shift
    pair_count, pilot_count = pairs.shape
    best_correlations = np.zeros(pair_count)
    shift_indices = np.zeros(pair_count, int)
    for batch in covering_slices(pair_count, _PAIRS_PER_BATCH, overlap=0):
        # The copies are contiguous, and the steps work in place, which both save time.
        sine_terms = pairs.imag[batch].copy() @ sines
        cosine_terms = pairs.real[batch].copy() @ cosines
        if may_be_inverted:
            np.abs(cosine_terms, out=cosine_terms)
        correlations = np.abs(sine_terms, out=sine_terms)
        correlations += cosine_terms
        shift_indices[batch] = correlations.argmax(axis=1)
        best_correlations[batch] = correlations[np.arange(len(correlations)), shift_indices[batch]]
    # In noise, each pilot adds a variance of 1/2 to a correlation.
    return best_correlations / math.sqrt(pilot_count / 2), shift_indices
