"""Finding a picture-1 container in a photo that was turned, given a border, or made brighter.

The search tries one guess after another, and reads only the header for each. A header has five
words. Each word is a row of a secret *codebook*: a list of phases, which are places within one step
of a lattice. Each phase lies in one block, on its first *carrier*, which is a DCT coefficient.

A word's *fit* is the mean cosine of the angles between the phases that were read and those of the
best row: 1 if it is read without noise, and low by chance. A *brightness* is the factor by which
the container's grey levels have been multiplied. It scales the lattice's steps too, so the header
fits only once the brightness has been undone.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from stego.formats.base import ReceivedPhoto
from stego.formats.picture.format import HEADER_SYMBOLS, MIN_FIT, count_blocks, layout_for
from stego.images.arrays import Array, pixels_of, to_floats
from stego.images.geometry import BLOCK
from stego.images.turns import TURNS, UPRIGHT
from stego.runtime.contract import Runtime

# The photo as it lies needs this mean fit, and every other guess needs it of each word. By
# Chernoff's bound, chance gives any header this mean fit less than once in 2^58 tries, and a reveal
# makes at most 61.
_DETECTION_THRESHOLD = 0.5
# Above this mean fit, the photo counts as untouched, and no other brightness is sought.
_UNTOUCHED_FIT = 0.95
# Of the boxes that may lie inside a border, this many are tried in every turn, the rest upright.
_MAX_TURNED_BOXES = 2
# The photo as it lies is tried at each of these brightnesses.
_SEARCHED_BRIGHTNESSES = np.geomspace(0.45, 1.55, 15).tolist()
# A brightness is refined by a step up or down of each of these shares in turn.
_REFINEMENT_STEPS = (0.04, 0.02, 0.01, 0.005)
# A brightness is corrected only if that raises the mean fit by this much. JPEG alone lowers the fit
# too, and no other brightness then gains as much.
_MIN_FIT_IMPROVEMENT = 0.02


class GridSearch:
    """Finds where a container's grid of blocks lies in a photo, under one key."""

    def __init__(self, runtime: Runtime, key: str | None) -> None:
        self._runtime = runtime
        # The header lies on the first carrier alone, so the others' layout is not drawn.
        self._header_layout = cache(partial(layout_for, runtime, key, carriers=1))
        self._carriers = runtime.constants()["carriers"]

    def find(self, photo: ReceivedPhoto) -> tuple[Array, float] | None:
        """Returns the upright container's pixels (1, H, W, 3) and its brightness, or else None."""
        pixels = pixels_of(photo.image)
        fits_at = self._header_fitter(pixels)
        fits = fits_at(1)
        if fits.min() >= MIN_FIT and fits.mean() >= _DETECTION_THRESHOLD:
            brightness = 1 if fits.mean() > _UNTOUCHED_FIT else self.brightness(pixels)
            return pixels, brightness
        for guess, brightnesses in _guesses(photo, pixels):
            if count_blocks(guess.shape[1:3]) >= HEADER_SYMBOLS:
                fits_at = self._header_fitter(guess)
                for brightness in brightnesses:
                    if fits_at(brightness).min() >= _DETECTION_THRESHOLD:
                        return guess, self.brightness(guess, brightness)
        return None

    def brightness(self, pixels: Array, guess: float = 1) -> float:
        """Returns the brightness near `guess` at which the header of upright pixels fits best.

        The result is 1 unless another brightness fits clearly better.
        """
        fits_at = self._header_fitter(pixels)

        def mean_fit(brightness: float) -> float:
            fit: float = fits_at(brightness).mean()
            return fit

        best = guess
        for step in _REFINEMENT_STEPS:
            best = max(best, best * (1 + step), best / (1 + step), key=mean_fit)
        return best if mean_fit(best) > mean_fit(1) + _MIN_FIT_IMPROVEMENT else 1

    def _header_fitter(self, pixels: Array) -> Callable[[float], Array]:
        """Returns a function that gives the five words' fits in these pixels, at any brightness.

        Rnet's stage "read" gives each block's carriers, and its stage "gather" puts them in order
        and fits the header. Only the header's blocks are read. They are stacked into one column,
        which the stages take for a whole container whose blocks are already in order.
        """
        rows, columns = (side // BLOCK for side in pixels.shape[1:3])
        # For each symbol and carrier, the key decides which block holds it, and with which sign.
        places, signs, codebook = self._header_layout(rows * columns)
        header_places = places[:HEADER_SYMBOLS, :1]
        header_signs = signs[:HEADER_SYMBOLS, :1]
        # These indices broadcast to (HEADER_SYMBOLS, BLOCK, BLOCK).
        block_rows, block_columns = np.divmod(header_places[..., None], columns)
        within_block = np.arange(BLOCK)
        pixel_rows = BLOCK * block_rows + within_block[:, None]
        pixel_columns = BLOCK * block_columns + within_block
        stacked_blocks = pixels[0, pixel_rows, pixel_columns].reshape(1, -1, BLOCK, 3)
        [coefficients] = self._runtime.run("read", to_floats(stacked_blocks))

        # The stage "gather" takes a layout for all carriers, so the header's is repeated for each.
        stack_places = np.arange(HEADER_SYMBOLS, dtype=np.int64)[:, None].repeat(self._carriers, 1)
        stack_signs = header_signs.repeat(self._carriers, 1)

        @cache
        def fits_at(brightness: float) -> Array:
            restored = coefficients.reshape(1, HEADER_SYMBOLS, -1) / np.float32(brightness)
            _ordered, _words, fits, _sizes = self._runtime.run(
                "gather", restored, stack_places, stack_signs, codebook
            )
            word_fits: Array = fits[0]
            return word_fits

        return fits_at


def _guesses(photo: ReceivedPhoto, pixels: Array) -> Iterator[tuple[Array, list[float]]]:
    """Yields pixels that may be the upright container, each with the brightnesses to try."""
    yield pixels, _SEARCHED_BRIGHTNESSES
    for turn in TURNS[1:]:
        yield turn.of_array(pixels, axes=(1, 2)), [1.0]
    for number, (left, top, right, bottom) in enumerate(photo.inner_boxes):
        inner_pixels = pixels[:, top:bottom, left:right]
        turns = TURNS if number < _MAX_TURNED_BOXES else (UPRIGHT,)
        for turn in turns:
            yield turn.of_array(inner_pixels, axes=(1, 2)), [1.0]
