"""Between a picture's luma and its blocks' coefficients, for NumPy's arrays and torch's alike.

A stretched grid lies on the lowest terms of the whole picture's DCT, so a resize moves nothing.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from stego.formats.file.dither import PLAIN_DITHER, Dither
from stego.formats.file.format import ORDER, GridForm
from stego.images.arrays import Array
from stego.images.geometry import BLOCK, Size

# Each round makes up for what clipping took, and for what the header and the carriers share.
CLIPPING_ROUNDS = 6

Shifts = tuple[Array, Array]
"""Where the edges between a picture's rows, and between its columns, belong: in pixels from
where they are."""


@lru_cache(maxsize=16)
def cosines(terms: int, pixels: int) -> Array:
    """Returns (terms, pixels), each with a mean square of 1, or 0 if it is too fine for them."""
    number = np.arange(terms)[:, None]
    scales = np.where(number, np.sqrt(2), 1) * (number < pixels)
    angles = number * (2 * np.arange(pixels) + 1) % (4 * pixels) * (np.pi / (2 * pixels))
    waves: Array = scales.astype("f") * np.cos(angles.astype("f"))
    return waves


def shifted_cosines(terms: int, shifts: Array) -> Array:
    """As `cosines`, for pixels whose inner edges belong `shifts` pixels further on.

    Each wave is integrated over each pixel, so flat colour stays out of every term but the mean.
    """
    pixels = len(shifts) + 1
    edges = np.r_[0, (np.arange(1, pixels) + shifts).clip(0, pixels), pixels]
    integrals = _edge_scales(terms, pixels) * np.sin(_angles(terms, edges, pixels))
    integrals[0] = edges
    waves: Array = np.diff(integrals)
    return waves


def edge_slopes(terms: int, shifts: Array) -> Array:
    """Returns (terms, inner edges): how a term follows a shift, for a fall of 1 across the edge."""
    pixels = len(shifts) + 1
    rates = _edge_scales(terms, pixels) * (np.arange(terms, dtype="f")[:, None] * (np.pi / pixels))
    rates[0] = 1
    slopes: Array = rates * np.cos(_angles(terms, np.arange(1, pixels) + shifts, pixels))
    return slopes


def _angles(terms: int, places: Array, pixels: int) -> Array:
    turns = np.arange(terms)[:, None] * (places / (2 * pixels))
    angles: Array = (turns - np.rint(turns)).astype("f") * np.float32(2 * np.pi)
    return angles


def _edge_scales(terms: int, pixels: int) -> Array:
    number = np.arange(terms)[:, None].clip(1, pixels)
    scales: Array = (number < pixels) / (np.sqrt(2) * np.sin(number * np.pi / (2 * pixels)))
    return scales.astype("f")


def picture_waves(terms: tuple[int, int], size: Size, shifts: Shifts | None) -> list[Array]:
    """Returns the waves down and across."""
    if shifts is None:
        return list(map(cosines, terms, size[::-1]))
    return list(map(shifted_cosines, terms, shifts))


def to_terms(planes: Any, down: Any, across: Any) -> Any:
    return down @ planes @ across.T / (down.shape[1] * across.shape[1])


def from_terms(terms: Any, down: Any, across: Any) -> Any:
    return down.T @ (terms @ across)


class Grid:
    """Planes are (N, H, W) grey levels, and coefficients (N, rows, columns, 64) in ORDER."""

    def __init__(
        self,
        form: GridForm,
        size: Size,
        cast: Callable[[Array], Any] = np.asarray,
        shifts: Shifts | None = None,
        dither: Dither = PLAIN_DITHER,
    ) -> None:
        self._columns, self._rows = form.blocks(size)
        sides = BLOCK * self._rows, BLOCK * self._columns
        self._dct = cast(np.kron(*[cosines(BLOCK, BLOCK)] * 2)[list(ORDER)] / BLOCK)
        self.dither = cast(dither.of_carriers(form, size))
        # JPEG's own grid, once it has been shifted, is read through all of the picture's terms.
        self._has_terms = form.cells is not None or shifts is not None
        if self._has_terms:
            sides = sides if form.cells else size[::-1]
            self._picture = list(map(cast, picture_waves(sides, size, shifts)))
            self._plane = [cast(cosines(side, side)) for side in sides]
            self._squares = [cast(np.linspace(0, 1, n, False, dtype="f") ** 2) for n in sides]

    def measure(self, planes: Any) -> Any:
        if self._has_terms:
            return self._of_terms(to_terms(planes, *self._picture))
        return self._of_plane(planes)

    def filter_terms(self, planes: Any) -> list[Any]:
        """Returns the coefficients, and three more sets that add up with them to undo a filter."""
        if not self._has_terms:
            coefficients = self.measure(planes)
            return [coefficients - self.dither, *[0 * coefficients] * 3]
        terms = to_terms(planes, *self._picture)
        down, across = self._squares[0][:, None], self._squares[1]
        blurs = (down + across, (down + across) ** 2, down * across)
        return [self._of_terms(terms) - self.dither, *(self._of_terms(terms * x) for x in blurs)]

    def draw(self, coefficients: Any) -> Any:
        """Takes the first few carriers of each block, without its mean."""
        blocks = coefficients @ self._dct[1 : 1 + coefficients.shape[-1]]
        blocks = blocks.reshape(-1, self._rows, self._columns, BLOCK, BLOCK).swapaxes(2, 3)
        plane = blocks.reshape(-1, BLOCK * self._rows, BLOCK * self._columns)
        if self._has_terms:
            return from_terms(to_terms(plane, *self._plane), *self._picture)
        return plane

    def _of_terms(self, terms: Any) -> Any:
        return self._of_plane(from_terms(terms, *self._plane))

    def _of_plane(self, plane: Any) -> Any:
        plane = plane[:, : BLOCK * self._rows, : BLOCK * self._columns]
        blocks = plane.reshape(-1, self._rows, BLOCK, self._columns, BLOCK).swapaxes(2, 3)
        return blocks.reshape(-1, self._rows, self._columns, BLOCK**2) @ self._dct.T
