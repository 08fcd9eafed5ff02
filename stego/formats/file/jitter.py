"""Finding how far an app's resize has moved each single row and column of a picture.

A resize that rounds its boxes or samples to whole pixels leaves each edge between two rows, or two
columns, a fraction of a pixel from where it belongs. That *jitter* costs little in a smooth photo,
and most of the room in a sharp one.

Moving an edge changes the picture in proportion to the *fall* of the luma across that edge. So the
carriers are nearly linear in the jitter, and a gradient ascent finds the jitter that puts them back
on their lattice. It only assumes that the jitter is periodic, as any rounding at one pitch is.
"""

import math

import numpy as np

from stego.formats.file.grid import Grid, Shifts
from stego.images.arrays import Array

_PADDING = 4
"""A gradient is padded to this many times its length, so that a peak's frequency is fine enough."""
_BANDS = 12
_PEAK_TO_MEDIAN = 14
"""A peak has this many times the median power of its band, which is one of so many."""
_ITERATIONS = 6
_TYPICAL_JITTER = 0.25
"""In pixels. Rounding to the whole pixels of a somewhat larger picture leaves about this much."""
_NOISE_RADIANS = 1.0
"""JPEG's own noise on a carrier's angle, which goes once round from a lattice point to the next."""
_TRIED_STEPS = np.geomspace(0.015, 0.3, 10, dtype="f")
"""Each iteration moves the edges by the best of these root mean squares, in pixels.

Once that is the smallest, the fit ends.
"""


def find_jitter(plane: Array, grid: Grid, carriers: Array, spacings: Array) -> Shifts | None:
    """Returns what to add to the shifts with which `grid` reads a luma plane (H, W), if anything.

    `carriers` (1, rows, columns, carriers) are what it has read, less the dither. They should lie
    half way between multiples of their `spacings` (carriers,).
    """
    falls_down, falls_across = -np.diff(plane, axis=0), -np.diff(plane, axis=1)
    row_edges = len(falls_down)
    radians_per_level = (math.tau / spacings).astype("f")

    def angles_moved_by(jitter: Array) -> Array:
        down = np.pad(falls_down * jitter[:row_edges, None], [(1, 1), (0, 0)])
        across = np.pad(falls_across * jitter[row_edges:], [(0, 0), (1, 1)])
        change = (down[1:] + down[:-1] + across[:, 1:] + across[:, :-1]) / 2
        moves = grid.measure(change[None])[..., 1 : 1 + carriers.shape[-1]]
        return np.asarray(moves * radians_per_level)

    def gradients_of(pulls: Array) -> Shifts:
        """This is the transpose of `angles_moved_by`, but for a factor."""
        [drawn] = grid.draw(pulls * radians_per_level)
        down = np.einsum("yx,yx->y", falls_down, drawn[1:] + drawn[:-1])
        across = np.einsum("yx,yx->x", falls_across, drawn[:, 1:] + drawn[:, :-1])
        return down, across

    # Where jitter throws a carrier past the next point, it misleads. A random jitter shows where.
    probe = np.random.default_rng(0).normal(0, _TYPICAL_JITTER, sum(plane.shape) - 2).astype("f")
    variances = np.square(angles_moved_by(probe)).mean(axis=-1, keepdims=True)

    angles = carriers * radians_per_level
    jitter = np.zeros_like(probe)
    for iteration in range(_ITERATIONS):
        weights = 1 / (_NOISE_RADIANS**2 + variances / (1 + iteration))
        # The points lie half a spacing off zero, where the cosine is -1.
        direction = np.concatenate(
            [_periodic_part(x) for x in gradients_of(weights * np.sin(angles))]
        )
        if not direction.any():
            break
        direction /= direction.std()
        moves = angles_moved_by(direction)
        step = min(_TRIED_STEPS, key=lambda step: (weights * np.cos(angles + step * moves)).sum())
        if step == _TRIED_STEPS[0]:
            break
        jitter += step * direction
        angles += step * moves
    return (jitter[:row_edges], jitter[row_edges:]) if jitter.any() else None


def with_jitter(shifts: Shifts | None, jitter: Shifts) -> Shifts:
    return (shifts[0] + jitter[0], shifts[1] + jitter[1]) if shifts else jitter


def _periodic_part(gradient: Array) -> Array:
    """Keeps only the peaks of a gradient's spectrum. A fit would follow the rest, its noise."""
    length = _PADDING * len(gradient)
    spectrum = np.fft.rfft(gradient, length)
    powers = np.square(np.abs(spectrum))
    # The noise differs from one band of frequencies to the next.
    bands = np.array_split(powers, _BANDS)
    noise = np.concatenate([np.full(len(band), np.median(band)) for band in bands])
    is_peak = powers > _PEAK_TO_MEDIAN * noise
    part: Array = np.fft.irfft(spectrum * is_peak, length)[: len(gradient)].astype("f")
    return part
