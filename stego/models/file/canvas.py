"""Drawing a form's bits on a cover."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from PIL import Image

from stego.images.arrays import LUMA_SHARES, Array, image_of, pixels_of
from stego.images.geometry import BLOCK, Size
from stego.models.contract import Runtime
from stego.models.file.format import MAX_DEPTH, Form
from stego.models.file.grid import CLIPPING_ROUNDS, Grid, dither
from stego.models.file.header import Header, draw_header, header_moves, measure_header
from stego.models.tiles import in_tiles
from stego.payload.code import Bits

TILE = 64
_STRIP_PIXELS = 2**19
# The share of the allowed error that is aimed at, and the least that is accepted.
_AIM, _ENOUGH = 0.99, 0.975
_MOST_TRIES = 16
_MOST_FIXED = 0.8
# In grey levels: no more than rounding leaves, which another round would not mend.
_SETTLED, _SETTLED_HEADER = 0.3, 0.001
# With few bits the error varies more from step to step, and a try costs less.
_EXACTING_TRIES, _EXACTING_BITS = (3, 10), 2**18
_LUMA = np.array(LUMA_SHARES, "f")


def luma_planes(image: Image.Image) -> Array:
    return np.asarray((image if image.mode == "RGB" else image.convert("RGB")).convert("F"))[None]


class Canvas:
    def __init__(self, runtime: Runtime, cover: Image.Image) -> None:
        self._runtime, self.cover, self.size = runtime, cover.convert("RGB"), cover.size
        self._pixels, self._luma = pixels_of(cover)[0], luma_planes(cover)
        self._header_terms = measure_header(self._luma)

    def with_noise(self, form: Form, error: float) -> tuple[Image.Image, float]:
        """Adds a signal that says nothing. Also gives the share of the error that is that signal.

        Clipping wastes the rest: half, on white paper.
        """
        columns, rows = form.blocks(self.size)
        noise = np.random.default_rng(0).standard_normal((1, rows, columns, form.carriers[0]), "f")
        drawn = Grid(form, self.size).draw(noise * np.float32(math.sqrt(error)))
        drawn = _widened(drawn, self.size)
        probe = self._painted(drawn)[0]
        meant, made = (x.ravel()[::7] for x in (drawn, luma_planes(probe) - self._luma))
        return probe, float((meant @ made) ** 2 / (meant @ meant * (made @ made) + 1e-9))

    def written(
        self, form: Form, header_of: Callable[[Form], Header], bits: Bits, error: float
    ) -> Image.Image:
        """Finds the largest step that keeps to a mean square error, on a sample of the pixels."""
        grid = Grid(form, self.size)
        exacting_tries = np.clip(_EXACTING_BITS // len(bits), *_EXACTING_TRIES)
        hosts, sample = grid.measure(self._luma), _Sample(self.cover, form)
        spread = np.zeros((*hosts.shape[:3], MAX_DEPTH * form.carriers[0]), np.uint8)
        spread[..., form.slots] = bits.reshape(*hosts.shape[:3], -1)
        for attempt in range(_MOST_TRIES):
            terms = header_moves(self._header_terms, header_of(form))
            headers = float(np.square(terms).sum())
            moves = self._moves(hosts - dither(form, self.size), spread, form)
            spent = float(np.square(moves).sum() / hosts.size) + headers + 1 / 12
            if attempt:
                moves, terms, spent = sample.compensated(moves, terms)
                if spent <= error and (spent >= _ENOUGH * error or attempt >= exacting_tries):
                    drawn = _widened(grid.draw(moves), self.size) + draw_header(terms, self.size)
                    container, spent = self._painted(drawn)
                    if spent <= error:
                        return container
            # The header's share of the error does not follow the step, as long as it is sturdy.
            fixed = min(headers, _MOST_FIXED * min(error, spent))
            form = form.with_step(form.step * math.sqrt((_AIM * error - fixed) / (spent - fixed)))
        return self.cover

    def _moves(self, hosts: Array, bits: Array, form: Form) -> Array:
        def moves(hosts: Array, bits: Array) -> Array:
            floats = bits.reshape(*bits.shape[:3], -1, MAX_DEPTH).astype("f")
            return self._runtime.run("hnet", hosts, floats, *form.net_inputs)[0]

        reach = self._runtime.constants()["hnet_depth"]
        return in_tiles(moves, hosts, bits, cell=1, side=TILE, reach=reach)

    def _painted(self, planes: Array) -> tuple[Image.Image, float]:
        pixels, squares = np.empty_like(self._pixels), 0.0
        for rows, change in _changes(self._pixels, planes):
            pixels[rows] = self._pixels[rows] + change
            squares += float(np.square(change, dtype="f").sum())
        return image_of(pixels[None]), squares / pixels.size


class _Sample:
    """Enough of a cover's pixels to tell what rounding and clipping will do to a signal."""

    def __init__(self, cover: Image.Image, form: Form) -> None:
        sides = zip(cover.size, form.blocks(cover.size), strict=True)
        width, height = (min(side, 2 * BLOCK * blocks) for side, blocks in sides)
        self._size = width, height
        self._pixels = pixels_of(cover.resize(self._size, Image.Resampling.NEAREST))[0]
        self._grid = Grid(form, self._size)

    def compensated(self, moves: Array, terms: Array) -> tuple[Array, Array, float]:
        """Returns what to draw so that these are reached, and the mean square error that makes."""
        needed, needed_terms = moves, terms
        for number in range(CLIPPING_ROUNDS + 1):
            drawn = _widened(self._grid.draw(needed), self._size)
            drawn += draw_header(needed_terms, self._size)
            squares = 0.0
            for rows, change in _changes(self._pixels, drawn):
                floats = change.astype("f")
                drawn[0, rows], squares = floats @ _LUMA, squares + float(np.vdot(floats, floats))
            if number == CLIPPING_ROUNDS:
                break
            missed = moves - self._grid.measure(drawn)[..., 1 : 1 + moves.shape[-1]]
            missed_terms = terms - measure_header(drawn)
            if np.std(missed) < _SETTLED and np.std(missed_terms) < _SETTLED_HEADER:
                break
            needed, needed_terms = needed + missed, needed_terms + missed_terms
        return needed, needed_terms, squares / self._pixels.size


def _widened(planes: Array, size: Size) -> Array:
    """JPEG's grid leaves out the blocks that the edge cuts."""
    missing = (0, 0), (0, size[1] - planes.shape[1]), (0, size[0] - planes.shape[2])
    return np.pad(planes, missing) if np.any(missing) else planes


def _changes(pixels: Array, planes: Array) -> Iterator[tuple[slice, Array]]:
    """Yields how each strip of pixels changes, once the planes are rounded and clipped."""
    length = math.ceil(_STRIP_PIXELS / pixels.shape[1])
    for rows in (slice(top, top + length) for top in range(0, len(pixels), length)):
        change = np.rint(planes[0, rows]).clip(-255, 255).astype(np.int16).repeat(3, axis=1)
        change = change.reshape(pixels[rows].shape) + pixels[rows]
        yield rows, change.clip(0, 255, out=change) - pixels[rows]
