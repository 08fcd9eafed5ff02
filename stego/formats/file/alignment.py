"""Resynchronisation: finding how an app's resize has moved a picture.

The move is an offset and a scale on each axis. It is described by four *end shifts*, in pixels:
those of the picture's top, bottom, left and right ends. The shifts in between are interpolated.

The end shifts are fitted to the header. Its 532 *terms* are coefficients of the whole picture's
DCT, of such low frequency that a shift of a pixel changes them in proportion. So each term has a
*slope*, which is its derivative by an end shift. A term's *angle* is 4 pi (term / step - dither),
and the *fit* is the mean of -cos(angle), which is 1 if every term lies on the header's lattice. A
grid search finds the end shifts that fit best, and Newton's method refines them.
"""

import heapq
from collections.abc import Sequence
from itertools import product
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from stego.formats.file.format import HEADER_TERMS, IS_HEADER_TERM
from stego.formats.file.grid import Shifts, edge_slopes, shifted_cosines
from stego.images.arrays import Array
from stego.signal.phasors import phasors

# The grid search tries end shifts that lie this many pixels apart.
_SEARCH_SPACING = 0.25
# The grid search tries these pairs (121, 2) of end shifts on each axis. They reach 1.25 pixels,
# which is what padding for a quarter-size decode and then rounding a canvas come to.
_SEARCHED_PAIRS = _SEARCH_SPACING * np.array(list(product(range(-5, 6), repeat=2)), "f")
# A result needs this fit. By chance, the best of all shifts and steps has a fit of about 0.16.
_MIN_FIT = 0.2
# A picture counts as unmoved unless one of its ends is shifted by this many pixels.
_MIN_SHIFT = 0.02

# Newton's method refines the matches at so many of the steps: those that fit best on the grid.
_REFINED_STEPS = 4
# Newton's method makes this many iterations.
_NEWTON_ITERATIONS = 4
# Its parameters are expected to have these standard deviations: the four end shifts in pixels, and
# then a change of contrast and a blur, each as a share of a term.
_PRIOR_DEVIATIONS = np.array([0.5, 0.5, 0.5, 0.5, 0.003, 0.003])
# The noise on a term is expected to have this standard deviation, in steps of the lattice.
_NOISE_DEVIATION = 0.1
# The curvature is scaled by the fit, but by no less than this, or a poor fit would make a leap.
_MIN_CURVATURE_SCALE = 0.25
# A blur takes from each term in proportion to these squared frequencies, down plus across.
_SQUARED_FREQUENCIES = (
    np.square(np.indices((HEADER_TERMS, HEADER_TERMS))).sum(axis=0)[IS_HEADER_TERM]
    / HEADER_TERMS**2
)


class _LatticeMatch(NamedTuple):
    """The dither and the end shifts at which the terms best fit a lattice of one step."""

    fit: float
    step: float
    dither: Array
    end_shifts: Array


def find_shifts(plane: Array, steps: Sequence[float], dithers: Array) -> Shifts | None:
    """Returns the shifts that put the header of a luma plane (H, W) back on its lattice.

    `steps` are the header's steps to try, and `dithers` (turns, 532) are its dithers for each turn
    to try. The result is None if no shift fits, or if none is needed.
    """
    terms, slopes = _linearised(plane, np.zeros(4))
    rough = [_best_on_grid(terms, slopes, step, dithers) for step in steps]
    likeliest = heapq.nlargest(_REFINED_STEPS, rough, key=attrgetter("fit"))
    best = max((_refined_match(terms, slopes, each) for each in likeliest), key=attrgetter("fit"))
    if best.fit < _MIN_FIT:
        return None
    # The terms are only nearly linear in the shifts, so they are measured again at the best match.
    terms, slopes = _linearised(plane, best.end_shifts)
    end_shifts = _refined(terms, slopes, best.step, best.dither, best.end_shifts)
    if np.abs(end_shifts).max() >= _MIN_SHIFT:
        return _edge_shifts(plane, end_shifts)
    return None


def measure_shifts_and_noise(sent: Array, received: Array) -> tuple[Shifts, float]:
    """Measures what an attack did to the header, for a writer, who knows the terms that were sent.

    `sent` are those terms (HEADER_TERMS, HEADER_TERMS), and `received` is the attacked luma (H, W).
    Returns the shifts, and the standard deviation of the noise on the terms that neither the shifts
    nor a change of contrast explain.
    """
    terms, slopes = _linearised(received, np.zeros(4))
    change = sent[IS_HEADER_TERM] - terms
    # A change of contrast is a fifth parameter, whose slopes are the terms themselves.
    jacobian = np.vstack([slopes, terms]).T
    parameters = np.linalg.lstsq(jacobian, change)[0]
    end_shifts = parameters[:4].clip(_SEARCHED_PAIRS.min(), _SEARCHED_PAIRS.max())
    noise = float(np.std(jacobian @ parameters - change))
    return _edge_shifts(received, end_shifts), noise


def _best_on_grid(terms: Array, slopes: Array, step: float, dithers: Array) -> _LatticeMatch:
    """Runs the grid search at one step, from the unshifted terms (532,) and slopes (4, 532).

    The two axes' parts of an angle add, so their phasors multiply. One matrix product therefore
    scores every pair of end shifts down with every pair across.
    """
    radians_per_level = np.float32(4 * np.pi / step)
    # Both are (pairs, 532). The first includes the unshifted terms, so their sum is the angle.
    down_angles = radians_per_level * (terms + _SEARCHED_PAIRS @ slopes[:2])
    across_angles = radians_per_level * (_SEARCHED_PAIRS @ slopes[2:])
    # A term whose angle changes much between two neighbouring shifts is only noise. Rounding the
    # shifts to the search's grid gives each angle this variance.
    angle_variances = np.square(radians_per_level * _SEARCH_SPACING * slopes).sum(axis=0) / 12
    weights = 1 / (1 + angle_variances)
    weighted_dithers = (weights * phasors(-4 * np.pi * dithers[:, None])).astype(np.complex64)
    down_phasors = phasors(down_angles) * weighted_dithers

    # Viewed as pairs of floats, the phasors of a and of -b have the dot product cos(a + b).
    down_vectors = down_phasors.view("f").reshape(-1, 2 * len(terms))
    across_vectors = phasors(-across_angles).view("f")
    scores = -(down_vectors @ across_vectors.T).reshape(len(dithers), len(down_angles), -1)
    turn, down_pair, across_pair = np.unravel_index(scores.argmax(), scores.shape)

    nearest = np.concatenate([_SEARCHED_PAIRS[down_pair], _SEARCHED_PAIRS[across_pair]])
    # This scale gives chance the same spread at every step.
    fit = scores[turn, down_pair, across_pair] / np.sqrt(len(terms) * weights @ weights)
    return _LatticeMatch(float(fit), step, dithers[turn], nearest)


def _refined_match(terms: Array, slopes: Array, rough: _LatticeMatch) -> _LatticeMatch:
    """Takes a match off the search's grid, and measures its fit there."""
    _, step, dither, nearest = rough
    end_shifts = _refined(terms + nearest @ slopes, slopes, step, dither, nearest)
    angles = 4 * np.pi * ((terms + end_shifts @ slopes) / step - dither)
    return _LatticeMatch(float(-np.cos(angles).mean()), step, dither, end_shifts)


def _refined(terms: Array, slopes: Array, step: float, dither: Array, end_shifts: Array) -> Array:
    """Returns better end shifts (4,), by Newton's method on the fit with a Gaussian prior.

    `terms` are those at `end_shifts`. A change of contrast and a blur also move the terms, so they
    are fitted as two more parameters, which are then dropped.
    """
    jacobian = np.vstack([slopes, terms, terms * _SQUARED_FREQUENCIES]) / step
    prior_precisions = (_NOISE_DEVIATION / _PRIOR_DEVIATIONS) ** 2
    start = np.r_[end_shifts, 0, 0]
    change = np.zeros(6)
    for _ in range(_NEWTON_ITERATIONS):
        angles = 4 * np.pi * (terms / step - dither + change @ jacobian)
        fit = -np.cos(angles).mean()
        curvature = max(_MIN_CURVATURE_SCALE, fit) * jacobian @ jacobian.T
        gradient = jacobian @ np.sin(angles) / (4 * np.pi)
        change += np.linalg.solve(
            curvature + np.diag(prior_precisions), gradient - prior_precisions * (start + change)
        )
    refined: Array = end_shifts + change[:4]
    return refined


def _linearised(plane: Array, end_shifts: Array) -> tuple[Array, Array]:
    """Returns the header's terms (532,) under these end shifts, and their slopes (4, 532)."""
    down_shifts, across_shifts = _edge_shifts(plane, end_shifts)
    down_waves = shifted_cosines(HEADER_TERMS, down_shifts)
    across_waves = shifted_cosines(HEADER_TERMS, across_shifts)
    row_spectra = across_waves @ plane.T
    column_spectra = down_waves @ plane
    terms = column_spectra @ across_waves.T
    down_slopes = _axis_slopes(down_shifts, row_spectra)
    across_slopes = [slope.T for slope in _axis_slopes(across_shifts, column_spectra)]
    slopes = np.stack([*down_slopes, *across_slopes])
    return terms[IS_HEADER_TERM] / plane.size, slopes[:, IS_HEADER_TERM] / plane.size


def _axis_slopes(shifts: Array, spectra: Array) -> list[Array]:
    """Returns the slopes for each end of one axis, as (terms along it, terms along the other).

    `spectra` (HEADER_TERMS, pixels of this axis) is the plane, transformed along the other axis.
    Shifting an edge between two pixels changes a term in proportion to the fall across that edge.
    """
    falls = -np.diff(spectra).T
    per_edge = edge_slopes(HEADER_TERMS, shifts)
    return [(per_edge * weights) @ falls for weights in _end_weights(len(shifts) + 1)]


def _edge_shifts(plane: Array, end_shifts: Array) -> Shifts:
    """Interpolates the four end shifts to every edge between two rows or two columns."""
    height, width = plane.shape
    return end_shifts[:2] @ _end_weights(height), end_shifts[2:] @ _end_weights(width)


def _end_weights(pixels: int) -> Array:
    """Returns (2, pixels - 1): how much of each end's shift an axis's inner edges get."""
    positions = np.arange(1, pixels, dtype="f") / pixels
    return np.stack([1 - positions, positions])
