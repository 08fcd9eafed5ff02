"""Drawing a form's bits on a cover."""

import math
from collections.abc import Callable

import numpy as np
from PIL import Image

from stego.formats.file.dither import Dither
from stego.formats.file.format import MAX_DEPTH, GridForm
from stego.formats.file.grid import CLIPPING_ROUNDS, Grid
from stego.formats.file.header import GridHeader, draw_header, header_moves, measure_header
from stego.images.arrays import Array, image_of, luma_planes, pixels_of
from stego.images.geometry import BLOCK, Size
from stego.runtime.contract import Runtime
from stego.signal.code import Bits
from stego.signal.painting import with_grey
from stego.signal.tiles import in_tiles

TILE = 64
# The share of the allowed error that is aimed at, and the least that is accepted.
_AIM, _ENOUGH = 0.99, 0.975
_MOST_TRIES = 16
_MOST_FIXED = 0.8
# In grey levels: no more than rounding leaves, which another round would not mend.
_SETTLED, _SETTLED_HEADER = 0.3, 0.001
# With few bits the error varies more from step to step, and a try costs less.
_EXACTING_TRIES, _EXACTING_BITS = (3, 10), 2**18


class GridEmbedder:
    def __init__(self, runtime: Runtime, cover: Image.Image, dither: Dither) -> None:
        self.dither = dither
        self._runtime, self.cover, self.size = runtime, cover.convert("RGB"), cover.size
        self._pixels, self._luma = pixels_of(cover), luma_planes(cover)
        self._header_terms = measure_header(self._luma)

    def with_noise(self, form: GridForm, error: float) -> tuple[Image.Image, float]:
        """Adds a signal that says nothing. Also gives the share of the error that is that signal.

        Clipping wastes the rest: half, on white paper.
        """
        columns, rows = form.blocks(self.size)
        noise = np.random.default_rng(0).standard_normal((1, rows, columns, form.carriers[0]), "f")
        drawn = Grid(form, self.size).draw(noise * np.float32(math.sqrt(error)))
        drawn = _widened(drawn, self.size)
        probe = image_of(with_grey(self._pixels, drawn[0].__getitem__)[0])
        meant, made = (x.ravel()[::7] for x in (drawn, luma_planes(probe) - self._luma))
        return probe, float((meant @ made) ** 2 / (meant @ meant * (made @ made) + 1e-9))

    def written(
        self, form: GridForm, header_of: Callable[[GridForm], GridHeader], bits: Bits, error: float
    ) -> Image.Image | None:
        """Finds the largest step that keeps to a mean square error, on a sample of the pixels."""
        grid = Grid(form, self.size)
        exacting_tries = np.clip(_EXACTING_BITS // len(bits), *_EXACTING_TRIES)
        hosts, sample = grid.measure(self._luma), _Sample(self.cover, form)
        spread = np.zeros((*hosts.shape[:3], MAX_DEPTH * form.carriers[0]), np.uint8)
        spread[..., form.slots] = bits.reshape(*hosts.shape[:3], -1)
        for attempt in range(_MOST_TRIES):
            terms = header_moves(self._header_terms, header_of(form), self.dither)
            headers = float(np.square(terms).sum())
            moves = self._moves(hosts - self.dither.of_carriers(form, self.size), spread, form)
            spent = float(np.square(moves).sum() / hosts.size) + headers + 1 / 12
            if attempt:
                moves, terms, spent = sample.compensated(moves, terms)
                if spent <= error and (spent >= _ENOUGH * error or attempt >= exacting_tries):
                    drawn = _widened(grid.draw(moves), self.size) + draw_header(terms, self.size)
                    pixels, spent = with_grey(self._pixels, drawn[0].__getitem__)
                    if spent <= error:
                        return image_of(pixels)
            # The header's share of the error does not follow the step, as long as it is sturdy.
            fixed = min(headers, _MOST_FIXED * min(error, spent))
            form = form.with_step(form.step * math.sqrt((_AIM * error - fixed) / (spent - fixed)))
        return None  # The header alone took all the error.

    def _moves(self, hosts: Array, bits: Array, form: GridForm) -> Array:
        def moves(hosts: Array, bits: Array) -> Array:
            floats = bits.reshape(*bits.shape[:3], -1, MAX_DEPTH).astype("f")
            return self._runtime.run("hnet", hosts, floats, *form.net_inputs)[0]

        reach = self._runtime.constants()["hnet_depth"]
        return in_tiles(moves, hosts, bits, cell=1, side=TILE, reach=reach)


class _Sample:
    """Enough of a cover's pixels to tell what rounding and clipping will do to a signal."""

    def __init__(self, cover: Image.Image, form: GridForm) -> None:
        sides = zip(cover.size, form.blocks(cover.size), strict=True)
        width, height = (min(side, 2 * BLOCK * blocks) for side, blocks in sides)
        self._size = width, height
        sample = cover.resize(self._size, Image.Resampling.NEAREST)
        self._pixels, self._luma = pixels_of(sample), luma_planes(sample)
        self._grid = Grid(form, self._size)

    def compensated(self, moves: Array, terms: Array) -> tuple[Array, Array, float]:
        """Returns what to draw so that these are reached, and the mean square error that makes."""
        needed, needed_terms = moves, terms
        for number in range(CLIPPING_ROUNDS + 1):
            drawn = _widened(self._grid.draw(needed), self._size)
            drawn += draw_header(needed_terms, self._size)
            pixels, error = with_grey(self._pixels, drawn[0].__getitem__)
            if number == CLIPPING_ROUNDS:
                break
            drawn = luma_planes(image_of(pixels)) - self._luma
            missed = moves - self._grid.measure(drawn)[..., 1 : 1 + moves.shape[-1]]
            missed_terms = terms - measure_header(drawn)
            if np.std(missed) < _SETTLED and np.std(missed_terms) < _SETTLED_HEADER:
                break
            needed, needed_terms = needed + missed, needed_terms + missed_terms
        return needed, needed_terms, error


def _widened(planes: Array, size: Size) -> Array:
    """JPEG's grid leaves out the blocks that the edge cuts."""
    missing = (0, 0), (0, size[1] - planes.shape[1]), (0, size[0] - planes.shape[2])
    return np.pad(planes, missing) if np.any(missing) else planes
