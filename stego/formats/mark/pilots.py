"""Pilots: a few tones that repeat with a square tile, and show the search where that lies.

A tone is a whole number of cycles across and down the tile.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from stego.images.arrays import Array

TILE_SIDE = 160
"""The tile's side, in pixels of the view."""
VIEW_TO_TILES = np.diag([1 / TILE_SIDE, 1 / TILE_SIDE, 1])
"""From the view's pixels to tiles."""
PILOT_COUNT = 32
LOWEST, HIGHEST = 7, 44
"""Of all tones, in cycles a tile."""
SHIFTS = 96
"""Along each side of the tile, the search tries this many places."""

# Where trained nets carry the most, at full size and at half.
_LOWEST_PILOT, _HIGHEST_PILOT = 17, 30
# Photos and pages are full of level and upright lines, whose spectrum lies along the axes.
_CLEARANCE = 4


@dataclass(frozen=True, eq=False)
class Pilots:
    tones: Array
    """(pilots, 2): cycles across and down."""
    phases: Array
    """In radians, at the tile's top left corner."""
    is_all_periodic: bool
    """Whether the data repeats with them."""

    @classmethod
    def drawn(cls, choices: Array, phases: Array, is_all_periodic: bool) -> "Pilots":
        """Takes random 32-bit numbers. A thin ring has one pilot, so no turn makes two meet."""
        tones = all_tones()
        is_clear = np.abs(tones).min(axis=1) >= _CLEARANCE
        edges = _LOWEST_PILOT * PILOT_COUNT + (_HIGHEST_PILOT - _LOWEST_PILOT) * np.arange(
            PILOT_COUNT + 1
        )
        rings = (
            np.searchsorted(edges**2, np.square(tones).sum(axis=1) * PILOT_COUNT**2, "right") - 1
        )
        in_rings = (tones[is_clear & (rings == ring)] for ring in range(PILOT_COUNT))
        chosen = [each[n % len(each)] for each, n in zip(in_rings, choices, strict=True)]
        return cls(np.array(chosen), phases * (2 * np.pi / 2**32), is_all_periodic)

    @cached_property
    def shifted(self) -> tuple[Array, Array]:
        """The cosines and sines of their phases, at each place in the tile."""
        shifts = np.indices((SHIFTS, SHIFTS)).reshape(2, -1) / SHIFTS
        phases = 2 * np.pi * self.tones @ shifts + self.phases[:, None]
        return np.cos(phases).astype(np.float32), np.sin(phases).astype(np.float32)

    @cached_property
    def tile(self) -> Array:
        """Their sum, with a power of 1."""
        across, down = np.exp(
            2j * np.pi * self.tones.T[..., None] * (np.arange(TILE_SIDE) + 0.5) / TILE_SIDE
        )
        waves: Array = ((down.T * np.exp(1j * self.phases)) @ across).real
        tile: Array = (waves / waves.std()).astype(np.float32)
        return tile

    def z_score(self, plane: Array, to_tile: Array) -> float:
        """Returns by how many deviations they are in phase, for a map that keeps to the axes."""
        frequencies = self.tones @ to_tile[:2, :2]
        across, down = (
            np.exp(-2j * np.pi * np.outer(np.arange(side) + 0.5, each)).astype(np.complex64)
            for side, each in zip(plane.shape[::-1], frequencies.T, strict=True)
        )
        values = ((plane @ across.view(np.float32)).view(np.complex64) * down).sum(axis=0)
        values = values * np.exp(-1j * (self.phases + 2 * np.pi * self.tones @ to_tile[:2, 2]))
        return float(values.real.sum() / (np.linalg.norm(values.imag) + 1e-20))


@cache
def all_tones() -> Array:
    """Returns (tones, 2), the lowest first."""
    across, down = np.mgrid[-HIGHEST : HIGHEST + 1, : HIGHEST + 1].reshape(2, -1)
    squares = across**2 + down**2
    in_band = (squares >= LOWEST**2) & (squares <= HIGHEST**2) & ((down > 0) | (across > 0))
    tones: Array = np.stack([across, down], axis=1)[in_band]
    return tones[np.argsort(squares[in_band], kind="stable")]
