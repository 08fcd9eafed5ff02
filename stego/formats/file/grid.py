"""The transforms between a picture's luma and the DCT coefficients of its grid's blocks.

A *plane* is an array of luma, in grey levels. A *term* is a coefficient of the whole plane's DCT,
and a *wave* is one of that DCT's basis functions along one axis. Terms are scaled so that they do
not depend on the picture's size.

On JPEG's own grid, the blocks are cut straight from the picture. On a stretched grid, the picture's
lowest terms are first turned into a small plane, and the blocks are cut from that. A resize leaves
those terms in place, so it does not move the grid.

An app that resizes a photo can also shift it by about a pixel. Waves that are shifted alike then
give the terms that the photo had before.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from stego.formats.file.dither import PLAIN_DITHER, Dither
from stego.formats.file.format import COEFFICIENT_ORDER, GridForm
from stego.images.arrays import Array
from stego.images.geometry import BLOCK, Size
from stego.signal.cosine_transform import sum_of_waves, sums_with_waves

CLIPPING_ROUNDS = 6
"""A writer corrects its signal up to this many times.

Each round makes up for what clipping took, and for the crosstalk between header and carriers.
"""

Shifts = tuple[Array, Array]
"""How many pixels further on each edge between two pixels belongs than where it is.

The first array (H - 1,) is for the edges between rows, and the second (W - 1,) for the columns'.
"""


@lru_cache(maxsize=16)
def cosines(terms: int, pixels: int) -> Array:
    """Returns the DCT's lowest waves along an axis, with the shape (terms, pixels).

    Each wave has a mean square of 1, or is 0 if it is too fine for so few pixels.
    """
    frequencies = np.arange(terms)[:, None]
    amplitudes = np.where(frequencies, np.sqrt(2), 1)
    amplitudes[pixels:] = 0
    # Whole periods are taken off in integers, since a large angle would lose precision in float32.
    phases = frequencies * (2 * np.arange(pixels) + 1) % (4 * pixels)
    angles = phases * (np.pi / (2 * pixels))
    waves: Array = amplitudes.astype("f") * np.cos(angles.astype("f"))
    return waves


def shifted_cosines(terms: int, shifts: Array) -> Array:
    """Returns waves (terms, pixels) like `cosines`, for an axis whose pixels have been shifted.

    `shifts` (pixels - 1,) says how many pixels further on each inner edge belongs. Each wave is
    integrated between each pixel's edges, so flat colour stays out of every term but the mean.
    """
    pixels = len(shifts) + 1
    inner_edges = (np.arange(1, pixels) + shifts).clip(0, pixels)
    edges = np.r_[0, inner_edges, pixels]
    integrals = _integral_amplitudes(terms, pixels) * np.sin(_angles(terms, edges, pixels))
    integrals[0] = edges  # The first wave is the constant 1, whose integral is not a sine.
    waves: Array = np.diff(integrals)
    return waves


def edge_slopes(terms: int, shifts: Array) -> Array:
    """Returns the derivative (terms, pixels - 1) of each wave's integral at each inner edge.

    That is how fast a sum over `shifted_cosines(terms, shifts)` changes with one edge's shift, if
    the luma falls by 1 across that edge.
    """
    pixels = len(shifts) + 1
    radians_per_pixel = np.arange(terms, dtype="f")[:, None] * (np.pi / pixels)
    amplitudes = _integral_amplitudes(terms, pixels) * radians_per_pixel
    amplitudes[0] = 1  # The first wave is the constant 1.
    inner_edges = np.arange(1, pixels) + shifts
    slopes: Array = amplitudes * np.cos(_angles(terms, inner_edges, pixels))
    return slopes


def _angles(terms: int, positions: Array, pixels: int) -> Array:
    """Returns each wave's angle (terms, positions), from -pi to pi, at positions in pixels."""
    periods = np.arange(terms)[:, None] * (positions / (2 * pixels))
    angles: Array = (periods - np.rint(periods)).astype("f") * np.float32(2 * np.pi)
    return angles


def _integral_amplitudes(terms: int, pixels: int) -> Array:
    """Returns the amplitudes (terms, 1) of the sines whose differences are the `cosines`.

    The first row is a placeholder, since the constant wave has no such sine.
    """
    frequencies = np.arange(terms)[:, None].clip(1, pixels)
    amplitudes: Array = 1 / (np.sqrt(2) * np.sin(frequencies * np.pi / (2 * pixels)))
    amplitudes[pixels:] = 0
    return amplitudes.astype("f")


class _FastCosines(NamedTuple):
    """Stands for `cosines(*shape)`. An FFT applies them to NumPy's arrays many times as fast."""

    shape: tuple[int, int]


def picture_waves(terms: tuple[int, int], size: Size, shifts: Shifts | None) -> list[Array]:
    """Returns the waves down (terms[0], H) and across (terms[1], W) a picture of `size` (W, H)."""
    if shifts is None:
        return list(map(cosines, terms, size[::-1]))
    return list(map(shifted_cosines, terms, shifts))


def to_terms(planes: Any, down: Any, across: Any) -> Any:
    """Transforms planes (..., H, W) to terms (..., U, V), by waves down (U, H) and across (V, W).

    A term's size is the root mean square of what it adds to the plane, in grey levels.
    """
    for waves in (across, down):
        if isinstance(waves, _FastCosines):
            sums = sums_with_waves(planes, min(waves.shape))
            planes = np.pad(
                sums, [(0, 0)] * (sums.ndim - 1) + [(0, waves.shape[0] - sums.shape[-1])]
            )
        else:
            planes = planes @ waves.T
        planes = planes.mT
    return planes / (down.shape[1] * across.shape[1])


def from_terms(terms: Any, down: Any, across: Any) -> Any:
    """Transforms terms (..., U, V) to planes (..., H, W), as the inverse of `to_terms`."""
    for waves in (down, across):
        if isinstance(waves, _FastCosines):
            terms = sum_of_waves(terms.mT[..., : waves.shape[1]], waves.shape[1])
        else:
            terms = terms.mT @ waves
    return terms


class Grid:
    """The blocks of one form in pictures of one size. It serves NumPy's arrays and torch's alike.

    Planes are (N, H, W). Coefficients are (N, rows, columns, 64), orthonormal, and in
    `COEFFICIENT_ORDER`.
    """

    def __init__(
        self,
        form: GridForm,
        size: Size,
        cast: Callable[[Array], Any] = np.asarray,
        shifts: Shifts | None = None,
        dither: Dither = PLAIN_DITHER,
    ) -> None:
        """`size` is the pictures' width and height, and `shifts` says how an app has moved them.

        `cast` converts the grid's own NumPy arrays to the planes' type, such as torch's tensors.
        """
        self._columns, self._rows = form.blocks(size)
        waves = cosines(BLOCK, BLOCK)
        self._block_dct = cast(np.kron(waves, waves)[list(COEFFICIENT_ORDER)] / BLOCK)
        self.dither = cast(dither.of_carriers(form, size))
        """The offset of each coefficient's lattice, to be subtracted from `measure`'s result."""
        # JPEG's own grid, once it has been shifted, is read through all of the picture's terms.
        self._uses_terms = form.cells is not None or shifts is not None
        if self._uses_terms:
            # The blocks are cut from a plane of this height and width, with a term for each pixel.
            sides = (BLOCK * self._rows, BLOCK * self._columns) if form.cells else size[::-1]

            def unshifted(terms: int, pixels: int) -> Any:
                is_numpy = cast is np.asarray
                return _FastCosines((terms, pixels)) if is_numpy else cast(cosines(terms, pixels))

            self._picture_waves = list(
                map(unshifted, sides, size[::-1])
                if shifts is None
                else map(cast, picture_waves(sides, size, shifts))
            )
            self._grid_waves = list(map(unshifted, sides, sides))
            self._squared_frequencies = [
                cast(np.linspace(0, 1, side, endpoint=False, dtype="f") ** 2) for side in sides
            ]

    def measure(self, planes: Any) -> Any:
        """Returns the coefficients (N, rows, columns, 64) of planes (N, H, W)."""
        if self._uses_terms:
            return self._coefficients_of_terms(to_terms(planes, *self._picture_waves))
        return self._block_coefficients(planes)

    def filter_basis(self, planes: Any) -> list[Any]:
        """Returns four sets of coefficients, of which a weighted sum undoes a resize's filter.

        The first set is the planes' coefficients less the dither. For the other three, each term
        is first multiplied by u² + v², by (u² + v²)², or by u² v², where u and v are its
        frequencies down and across, from 0 to 1. These three are 0 on JPEG's own grid, unless it
        has been shifted.
        """
        if not self._uses_terms:
            coefficients = self.measure(planes)
            zeros = 0 * coefficients  # Unlike `zeros_like`, this is the same in NumPy and torch.
            return [coefficients - self.dither, zeros, zeros, zeros]
        terms = to_terms(planes, *self._picture_waves)
        down, across = self._squared_frequencies
        down = down[:, None]
        radial = down + across
        responses = (radial, radial**2, down * across)
        filtered = (self._coefficients_of_terms(terms * response) for response in responses)
        return [self._coefficients_of_terms(terms) - self.dither, *filtered]

    def draw(self, coefficients: Any) -> Any:
        """Returns the planes (N, H, W) whose first few carriers are (N, rows, columns, carriers).

        The blocks' means are not among those, and are 0. On JPEG's own grid, the planes end with
        the last whole block.
        """
        blocks = coefficients @ self._block_dct[1 : 1 + coefficients.shape[-1]]
        blocks = blocks.reshape(-1, self._rows, self._columns, BLOCK, BLOCK).swapaxes(2, 3)
        planes = blocks.reshape(-1, BLOCK * self._rows, BLOCK * self._columns)
        if self._uses_terms:
            return from_terms(to_terms(planes, *self._grid_waves), *self._picture_waves)
        return planes

    def _coefficients_of_terms(self, terms: Any) -> Any:
        return self._block_coefficients(from_terms(terms, *self._grid_waves))

    def _block_coefficients(self, planes: Any) -> Any:
        """Cuts planes into the grid's whole blocks, and takes the DCT of each."""
        planes = planes[:, : BLOCK * self._rows, : BLOCK * self._columns]
        blocks = planes.reshape(-1, self._rows, BLOCK, self._columns, BLOCK).swapaxes(2, 3)
        return blocks.reshape(-1, self._rows, self._columns, BLOCK**2) @ self._block_dct.T
