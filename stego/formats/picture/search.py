"""Finds a container's blocks by its header: turned, inside a border, or at another brightness."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from stego.formats.base import ReceivedPhoto
from stego.formats.picture.format import HEADER_SYMBOLS, MIN_FIT, layout_for
from stego.images.arrays import Array, pixels_of, to_floats
from stego.images.geometry import BLOCK
from stego.images.turns import TURNS
from stego.runtime.contract import Runtime

# By Chernoff's bound, chance gives any header this mean fit less than once in 2^58 tries, and a
# reveal makes at most 61. A searched place needs it of each word, and not only of their mean.
_SURE_FIT = 0.5
_UNTOUCHED_FIT = 0.95
_TURNED_BOXES = 2
_BRIGHTNESSES = np.geomspace(0.45, 1.55, 15).tolist()
_FINE_STEPS = (0.04, 0.02, 0.01, 0.005)
# JPEG alone lowers the fit too, and no other brightness then gains this much.
_WORTH_CORRECTING = 0.02


class GridSearch:
    def __init__(self, runtime: Runtime, key: str | None) -> None:
        self._run = runtime.run
        # The header lies on the first carrier alone.
        self._layout = cache(partial(layout_for, runtime, key, carriers=1))
        self._carriers = runtime.constants()["carriers"]

    def find(self, photo: ReceivedPhoto) -> tuple[Array, float] | None:
        """Returns the upright container's pixels, and what its brightness was multiplied by."""
        pixels = pixels_of(photo.image)
        fits = self._fits(pixels)(1)
        if fits.min() >= MIN_FIT and fits.mean() >= _SURE_FIT:
            return pixels, 1 if fits.mean() > _UNTOUCHED_FIT else self.brightness(pixels)
        for guess, brightnesses in _guesses(photo, pixels):
            rows, columns = (side // BLOCK for side in guess.shape[1:3])
            if rows * columns >= HEADER_SYMBOLS:
                fits_at = self._fits(guess)
                for brightness in brightnesses:
                    if fits_at(brightness).min() >= _SURE_FIT:
                        return guess, self.brightness(guess, brightness)
        return None

    def brightness(self, pixels: Array, guess: float = 1) -> float:
        """Returns the factor, near `guess`, at which the header fits best."""
        fits_at, best = self._fits(pixels), guess
        for step in _FINE_STEPS:
            best = max(
                (best, best * (1 + step), best / (1 + step)), key=lambda x: fits_at(x).mean()
            )
        return best if fits_at(best).mean() > fits_at(1).mean() + _WORTH_CORRECTING else 1

    def _fits(self, pixels: Array) -> Callable[[float], Array]:
        """Reads only the header's blocks, as if they were a whole container in their order."""
        rows, columns = (side // BLOCK for side in pixels.shape[1:3])
        places, signs, codebook = self._layout(rows * columns)
        row, column = np.divmod(places[:HEADER_SYMBOLS, :1, None], columns)
        inside = np.arange(BLOCK)
        blocks = pixels[0, BLOCK * row + inside[:, None], BLOCK * column + inside]
        [read] = self._run("read", to_floats(blocks.reshape(1, -1, BLOCK, 3)))
        in_order = np.arange(HEADER_SYMBOLS, dtype=np.int64)[:, None]
        layout = [x.repeat(self._carriers, 1) for x in (in_order, signs[:HEADER_SYMBOLS, :1])]

        @cache
        def fits_at(brightness: float) -> Array:
            coefficients = read.reshape(1, HEADER_SYMBOLS, -1) / np.float32(brightness)
            fits: Array = self._run("gather", coefficients, *layout, codebook)[2][0]
            return fits

        return fits_at


def _guesses(photo: ReceivedPhoto, pixels: Array) -> Iterator[tuple[Array, list[float]]]:
    yield pixels, _BRIGHTNESSES
    yield from ((turn.of_array(pixels, (1, 2)), [1.0]) for turn in TURNS[1:])
    for number, (left, top, right, bottom) in enumerate(photo.inner_boxes):
        for turn in TURNS if number < _TURNED_BOXES else TURNS[:1]:
            yield turn.of_array(pixels[:, top:bottom, left:right], (1, 2)), [1.0]
