"""Between a picture's luma and its blocks' coefficients, for NumPy's arrays and torch's alike.

A stretched grid lies on the lowest terms of the whole picture's DCT, so a resize moves nothing.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from stego.images.arrays import Array
from stego.images.geometry import BLOCK, Size
from stego.models.file.format import ORDER, Form
from stego.payload.orders import fixed_numbers

# Each round makes up for what clipping took, and for what the header and the carriers share.
CLIPPING_ROUNDS = 6
_DITHER_BLOCKS = 1021


@lru_cache(maxsize=16)
def cosines(terms: int, pixels: int) -> Array:
    """Returns (terms, pixels), each with a mean square of 1, or 0 if it is too fine for them."""
    number = np.arange(terms)[:, None]
    scales = np.where(number, np.sqrt(2), 1) * (number < pixels)
    angles = number * (2 * np.arange(pixels) + 1) % (4 * pixels) * (np.pi / (2 * pixels))
    waves: Array = scales.astype("f") * np.cos(angles.astype("f"))
    return waves


def to_terms(planes: Any, down: Any, across: Any) -> Any:
    return down @ planes @ across.T / (down.shape[1] * across.shape[1])


def from_terms(terms: Any, down: Any, across: Any) -> Any:
    return down.T @ (terms @ across)


def dither(form: Form, size: Size) -> Array:
    """Returns how far each coefficient's lattice is shifted, in grey levels.

    On JPEG's grid, unshifted points could all fall half way between the values that JPEG keeps.
    """
    if form.cells:
        return np.zeros(1, "f")
    spacings = np.zeros(BLOCK**2, "f")
    spacings[1 : 1 + form.carriers[0]] = form.step / 2**form.depths
    numbers = fixed_numbers("stego dither", _DITHER_BLOCKS * BLOCK**2) / 2**32 - 0.5
    return np.resize(numbers.astype("f"), (*form.blocks(size)[::-1], BLOCK**2)) * spacings


class Grid:
    """Planes are (N, H, W) grey levels, and coefficients (N, rows, columns, 64) in ORDER."""

    def __init__(self, form: Form, size: Size, cast: Callable[[Array], Any] = np.asarray) -> None:
        self._columns, self._rows = form.blocks(size)
        sides = BLOCK * self._rows, BLOCK * self._columns
        self._dct = cast(np.kron(*[cosines(BLOCK, BLOCK)] * 2)[list(ORDER)] / BLOCK)
        self._is_stretched = form.cells is not None
        self.dither = cast(dither(form, size))
        self.height, self.width = size[::-1] if self._is_stretched else sides
        """Of the part that it covers, from the top left."""
        if self._is_stretched:
            self._picture = [cast(cosines(*each)) for each in zip(sides, size[::-1], strict=True)]
            self._plane = [cast(cosines(side, side)) for side in sides]
            self._squares = [cast(np.linspace(0, 1, n, False, dtype="f") ** 2) for n in sides]

    def measure(self, planes: Any) -> Any:
        if self._is_stretched:
            return self._of_terms(to_terms(planes, *self._picture))
        return self._of_plane(planes[:, : self.height, : self.width])

    def filter_terms(self, planes: Any) -> list[Any]:
        """Returns the coefficients, and three more sets that add up with them to undo a filter."""
        if not self._is_stretched:
            coefficients = self.measure(planes)
            return [coefficients - self.dither, *[0 * coefficients] * 3]
        terms = to_terms(planes, *self._picture)
        down, across = self._squares[0][:, None], self._squares[1]
        gains = (1, down + across, (down + across) ** 2, down * across)
        return [self._of_terms(terms * gain) for gain in gains]

    def draw(self, coefficients: Any) -> Any:
        """Takes the first few carriers of each block, without its mean."""
        blocks = coefficients @ self._dct[1 : 1 + coefficients.shape[-1]]
        blocks = blocks.reshape(-1, self._rows, self._columns, BLOCK, BLOCK).swapaxes(2, 3)
        plane = blocks.reshape(-1, BLOCK * self._rows, BLOCK * self._columns)
        if self._is_stretched:
            return from_terms(to_terms(plane, *self._plane), *self._picture)
        return plane

    def _of_terms(self, terms: Any) -> Any:
        return self._of_plane(from_terms(terms, *self._plane))

    def _of_plane(self, plane: Any) -> Any:
        blocks = plane.reshape(-1, self._rows, BLOCK, self._columns, BLOCK).swapaxes(2, 3)
        return blocks.reshape(-1, self._rows, self._columns, BLOCK**2) @ self._dct.T
