"""Finding how an app's resize has moved a picture: an offset and a scale on each axis.

Both are told by the shifts of the axis's two ends. They are fitted to the header's lattice, whose
terms are so low that a shift of a pixel changes them in proportion.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from stego.formats.file.format import HEADER_TERMS, IS_HEADER_TERM
from stego.formats.file.grid import Shifts, edge_slopes, shifted_cosines
from stego.images.arrays import Array

# In pixels. Padding for a quarter-size decode and then rounding a canvas come to 1.25.
_SPACING = 0.25
_END_SHIFTS = _SPACING * np.array(list(product(range(-5, 6), repeat=2)), "f")
# Chance gives the best of all these shifts and steps a fit of about 0.16.
_LEAST_FIT = 0.2
_LEAST_SHIFT = 0.02
# The deviations that are expected before the fit: of a shift, a gain and a blur, and the noise's.
_PRIOR = np.array([0.5, 0.5, 0.5, 0.5, 0.003, 0.003])
_NOISE_IN_STEPS = 0.1
_NEWTON_STEPS = 4
_FINENESS = (np.square(np.indices((HEADER_TERMS, HEADER_TERMS))).sum(axis=0) / HEADER_TERMS**2)[
    IS_HEADER_TERM
]


def fitted_shifts(plane: Array, steps: Sequence[float], dithers: Array) -> Shifts | None:
    """Returns None if no shift puts the header on a lattice of `steps`, or none is needed.

    `dithers` are the header's, for each turn that is tried.
    """
    terms, slopes = _linearised(plane, np.zeros(4))
    fits = (_searched(terms, slopes, step, dithers) for step in steps)
    fit, step, offsets, ends = max(fits, key=lambda each: each[0])
    if fit < _LEAST_FIT:
        return None
    ends = _refined(*_linearised(plane, ends), step, offsets, ends)
    return _shifts(plane, ends) if np.abs(ends).max() >= _LEAST_SHIFT else None


def compared(sent: Array, received: Array) -> tuple[Shifts, float]:
    """For a writer, who knows the header's terms: the shifts, and the deviation that is left."""
    terms, slopes = _linearised(received, np.zeros(4))
    basis, change = np.vstack([slopes, terms]).T, sent[IS_HEADER_TERM] - terms
    fitted = np.linalg.lstsq(basis, change)[0]
    ends = fitted[:4].clip(_END_SHIFTS.min(), _END_SHIFTS.max())
    return _shifts(received, ends), float(np.std(basis @ fitted - change))


def _searched(
    terms: Array, slopes: Array, step: float, dithers: Array
) -> tuple[float, float, Array, Array]:
    """Tries all pairs of the two axes' shifts at once, since their phases add."""
    rate = np.float32(4 * np.pi / step)
    down, across = rate * (terms + _END_SHIFTS @ slopes[:2]), rate * (_END_SHIFTS @ slopes[2:])
    # A term that turns far between two of the shifts is only noise.
    weights = 1 / (1 + np.square(rate * _SPACING * slopes).sum(axis=0) / 12)
    turned = _phasors(down) * (weights * _phasors(-4 * np.pi * dithers[:, None])).astype("F")
    fits = -turned.view("f").reshape(-1, 2 * len(terms)) @ _phasors(-across).view("f").T
    fits = fits.reshape(len(dithers), len(down), -1)
    turn, row, column = np.unravel_index(fits.argmax(), fits.shape)
    nearest, offsets = np.r_[_END_SHIFTS[row], _END_SHIFTS[column]], dithers[turn]
    ends = _refined(terms + nearest @ slopes, slopes, step, offsets, nearest)
    fit = -np.cos(rate * (terms + ends @ slopes - step * offsets)).mean()
    return float(fit), step, offsets, ends


def _phasors(angles: Array) -> Array:
    parts = np.stack([np.cos(angles), np.sin(angles)], axis=-1, dtype="f")
    return parts.view(np.complex64)[..., 0]


def _refined(terms: Array, slopes: Array, step: float, offsets: Array, ends: Array) -> Array:
    """Takes Newton's steps on the fit, which a change of contrast and a blur join in."""
    slopes = np.vstack([slopes, terms, terms * _FINENESS]) / step
    start, change, precision = np.r_[ends, 0, 0], np.zeros(6), (_NOISE_IN_STEPS / _PRIOR) ** 2
    for _ in range(_NEWTON_STEPS):
        angles = 4 * np.pi * (terms / step - offsets + change @ slopes)
        curvature = max(0.25, -np.cos(angles).mean()) * slopes @ slopes.T + np.diag(precision)
        pull = slopes @ np.sin(angles) / (4 * np.pi) - precision * (start + change)
        change += np.linalg.solve(curvature, pull)
    refined: Array = ends + change[:4]
    return refined


def _linearised(plane: Array, ends: Array) -> tuple[Array, Array]:
    """Returns the header's terms under these shifts, and their slope (4, terms) along each."""
    shifts = _shifts(plane, ends)
    down, across = (shifted_cosines(HEADER_TERMS, each) for each in shifts)
    rows, columns = across @ plane.T, down @ plane
    slopes = [
        ((edge_slopes(HEADER_TERMS, own) * share) @ -np.diff(lines).T).transpose(order)
        for own, lines, order in zip(shifts, (rows, columns), [(0, 1), (1, 0)], strict=True)
        for share in _shares(len(own) + 1)
    ]
    return (columns @ across.T)[IS_HEADER_TERM] / plane.size, np.stack(slopes)[
        :, IS_HEADER_TERM
    ] / plane.size


def _shifts(plane: Array, ends: Array) -> Shifts:
    return ends[:2] @ _shares(plane.shape[0]), ends[2:] @ _shares(plane.shape[1])


def _shares(pixels: int) -> Array:
    """Returns (2, inner edges): how much of each end's shift an edge gets."""
    far = np.arange(1, pixels, dtype="f") / pixels
    return np.stack([1 - far, far])
