"""Pilots: a few sinusoids that repeat with a square tile, and show a reader where that tile lies.

A *tone* is a sinusoid's frequency, as whole numbers of cycles across and down the tile. The band of
the pilots is cut into thin *rings* around frequency 0, and each ring has one pilot. So no rotation
of the photo puts one pilot in another's place. See docs/spec/mark-2.md, section 5.

A `to_tile` is a 3x3 homography from a picture's pixels to coordinates that count tiles.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from stego.images.arrays import Array
from stego.signal.phasors import phasors

# What containers depend on

TILE_SIDE = 160
"""The tile's side is this many pixels of the view, which is the photo at its working size."""
VIEW_TO_TILES = np.diag([1 / TILE_SIDE, 1 / TILE_SIDE, 1])
"""This is the `to_tile` of a view that has not been moved."""
PILOT_COUNT = 32
"""There are this many pilots, and as many rings."""
LOWEST = 7
"""No tone has a lower frequency than this, in cycles per tile."""
HIGHEST = 44
"""No tone has a higher frequency than this, in cycles per tile."""

# Trained nets carry the most between these two frequencies, both at full size and at half.
_MIN_PILOT_FREQUENCY = 17
"""The innermost ring starts at this many cycles per tile."""
_MAX_PILOT_FREQUENCY = 30
"""The outermost ring ends at this many cycles per tile."""
_MIN_AXIS_DISTANCE = 4
"""A pilot has at least this many cycles both across and down.

Photos and pages are full of level and upright lines, whose spectrum lies along the axes.
"""

# What only the search chooses

SHIFT_STEPS = 96
"""The search tries this many shifts of the tile along each of its sides."""


@dataclass(frozen=True, eq=False)
class Pilots:
    """The pilots of one pattern. Each is cos(2 pi tone . point + phase), for a point in tiles."""

    tones: Array
    """(pilots, 2): each pilot's cycles across and down the tile."""
    phases: Array
    """(pilots,): each pilot's phase at the tile's top left corner, in radians."""
    is_all_periodic: bool
    """Whether the data repeats with the tile too, as in mark-1."""

    # What containers depend on

    @classmethod
    def drawn(cls, choices: Array, phases: Array, is_all_periodic: bool) -> "Pilots":
        """Picks the pilots with pseudorandom 32-bit numbers, in two arrays of (PILOT_COUNT,).

        `choices` select a tone from each ring, and `phases` count in 2^-32 of a cycle.
        """
        tones = all_tones()
        is_off_axes = np.abs(tones).min(axis=1) >= _MIN_AXIS_DISTANCE
        # Radii are multiplied by PILOT_COUNT and compared as squares, to stay in exact integers.
        ring_width = _MAX_PILOT_FREQUENCY - _MIN_PILOT_FREQUENCY
        ring_edges = _MIN_PILOT_FREQUENCY * PILOT_COUNT + ring_width * np.arange(PILOT_COUNT + 1)
        squared_radii = np.square(tones).sum(axis=1) * PILOT_COUNT**2
        ring_numbers = np.searchsorted(ring_edges**2, squared_radii, "right") - 1
        rings = (tones[is_off_axes & (ring_numbers == number)] for number in range(PILOT_COUNT))
        chosen = [ring[choice % len(ring)] for ring, choice in zip(rings, choices, strict=True)]
        return cls(np.array(chosen), phases * (2 * np.pi / 2**32), is_all_periodic)

    @cached_property
    def tile(self) -> Array:
        """(TILE_SIDE, TILE_SIDE): the sum of the pilots over one tile, scaled to a power of 1."""
        pixel_centres = np.arange(TILE_SIDE) + 0.5
        # A complex wave is a wave across times a wave down, so one matrix product sums them all.
        across, down = np.exp(2j * np.pi * self.tones.T[..., None] * pixel_centres / TILE_SIDE)
        total: Array = ((down.T * np.exp(1j * self.phases)) @ across).real
        tile: Array = (total / total.std()).astype(np.float32)
        return tile

    # What only the search uses

    @cached_property
    def phasors_by_shift(self) -> tuple[Array, Array]:
        """The cosines and the sines (pilots, SHIFT_STEPS^2) of the phases, over a grid on the tile.

        Column `i * SHIFT_STEPS + j` is for the point that lies i steps across and j steps down.
        """
        shifts = np.indices((SHIFT_STEPS, SHIFT_STEPS)).reshape(2, -1) / SHIFT_STEPS
        phases = 2 * np.pi * self.tones @ shifts + self.phases[:, None]
        return np.cos(phases).astype(np.float32), np.sin(phases).astype(np.float32)

    def z_score(self, plane: Array, to_tile: Array) -> float:
        """Returns how clearly the pilots lie in `plane` (H, W; float32) as `to_tile` says.

        The result is their correlation with the plane, in standard deviations of chance. It is
        negative if they are inverted. `to_tile` must be affine.
        """
        derotated = self._derotated(plane, to_tile)
        # Pilots that are in phase add only to the real parts, so the imaginary ones measure noise.
        return float(derotated.real.sum() / (np.linalg.norm(derotated.imag) + 1e-20))

    def z_scores_by_shift(self, plane: Array) -> Array:
        """Returns (TILE_SIDE, TILE_SIDE): `z_score` for each crop of a view that was not resized.

        Row y and column x is for a `plane` whose first pixel lies that far down and across a tile.
        """
        derotated = self._derotated(plane, VIEW_TO_TILES)
        angles = -2 * np.pi * self.tones.T[..., None] * np.arange(TILE_SIDE) / TILE_SIDE
        across, down = phasors(angles)
        sums: Array = ((down.T * derotated) @ across).real
        return sums / (float(np.linalg.norm(derotated)) / 2**0.5 + 1e-20)

    def _derotated(self, plane: Array, to_tile: Array) -> Array:
        """Returns each pilot's coefficient in a plane, less the phase that `to_tile` predicts."""
        frequencies = self.tones @ to_tile[:2, :2]
        across, down = (
            phasors(-2 * np.pi * np.outer(np.arange(side) + 0.5, along_axis))
            for side, along_axis in zip(plane.shape[::-1], frequencies.T, strict=True)
        )
        # Viewing complex numbers as pairs of floats lets the real plane stay real in the product.
        row_sums = (plane @ across.view(np.float32)).view(np.complex64)
        coefficients = (row_sums * down).sum(axis=0)
        expected_phases = self.phases + 2 * np.pi * self.tones @ to_tile[:2, 2]
        derotated: Array = coefficients * np.exp(-1j * expected_phases)
        return derotated


@cache
def all_tones() -> Array:
    """Returns (tones, 2): the cycles across and down of every tone in the band, the lowest first.

    Containers depend on this order.
    """
    across, down = np.mgrid[-HIGHEST : HIGHEST + 1, : HIGHEST + 1].reshape(2, -1)
    squared_radii = across**2 + down**2
    is_in_band = (squared_radii >= LOWEST**2) & (squared_radii <= HIGHEST**2)
    # A tone and its negative are one sinusoid, so only half of the plane is listed.
    is_listed = is_in_band & ((down > 0) | (across > 0))
    tones: Array = np.stack([across, down], axis=1)[is_listed]
    return tones[np.argsort(squared_radii[is_listed], kind="stable")]
