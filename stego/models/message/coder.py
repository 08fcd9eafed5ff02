"""Bits with the message nets: strengths, photos of any size, and turned ones."""

import heapq
import math
from collections.abc import Iterator, Sequence
from functools import partial
from operator import itemgetter

import numpy as np
from PIL import Image

from stego.images.arrays import Array, image_of, pixels_of, to_floats, to_pixels
from stego.images.borders import inner_boxes
from stego.images.geometry import Box, check_cover_side, cut_out
from stego.metrics import decibels
from stego.models.coders import STRENGTHS, BitCoder, Strength
from stego.models.contract import Runtime
from stego.models.message.format import MIN_SIDE, compensate_clipping, nominal_step
from stego.payload.code import Bits, Logits

MIN_PSNR = {"subtle": 47, "normal": 44, "strong": 41}

# The waves are so smooth that the nets lose nothing on a photo that is shrunk to this.
_WORKING_SIDE = 768
_STRIP_PIXELS = 2**18
# Each strip has a cost that goes by its width alone.
_STRIP_ROWS = 64
# Each step has a lattice of its own, so the PSNR follows the step only to within 0.1 dB or so.
_PSNR_SLACK = 0.12
_EXACTING_TRIES = 8
# Wrong bits in an untouched container: more than a photo has, and fewer than cost a text.
_TOLERATED_ERRORS = 0.02
# A turned reading must fit this much better than the upright one: more than chance gives.
_TURN_MARGIN = 0.05
_BOXES_READ = 2


class MessageCoder(BitCoder):
    strengths = STRENGTHS

    def write_bits(self, cover: Image.Image, bits: Bits, strength: Strength) -> Image.Image:
        """Writes precompensated moves, or plain ones where Hnet overdoes it, as on graphics."""
        check_cover_side(cover.size, MIN_SIDE)
        small = _working_copy(cover)
        features = self.runtime.run("features", small)
        # The step that suits the working copy nearly always suits the photo too.
        canvases = [_Canvas(self.runtime, to_pixels(small))]
        if max(cover.size) > _WORKING_SIDE:
            canvases.append(_Canvas(self.runtime, pixels_of(cover)))
        min_psnr, tried = MIN_PSNR[str(strength)], []
        for precompensate in (True, False):
            container = self._written(features, canvases, bits, min_psnr, precompensate)
            errors = float(((self.read_bits(container) > 0) != bits).mean())
            if errors <= _TOLERATED_ERRORS:
                return container
            tried.append((errors, container))
        return min(tried, key=itemgetter(0))[1]

    def _written(
        self,
        features: Sequence[Array],
        canvases: Sequence["_Canvas"],
        bits: Bits,
        min_psnr: float,
        precompensate: bool,
    ) -> Image.Image:
        """Paints the last canvas, with the largest step that keeps the strength's promise."""
        (*cells, hosts), wanted = features, bits[None].astype(np.float32)
        step = nominal_step(self.bits)
        for canvas in canvases:
            patience = _EXACTING_TRIES if canvas is canvases[0] else 0
            for attempt in range(4 * _EXACTING_TRIES):
                steps = np.array([step], np.float32)
                aimed, plain = self.runtime.run("moves", *cells, wanted, steps)
                moves = aimed if precompensate else plain
                pixels, psnr = canvas.paint(compensate_clipping(hosts + moves, moves, canvas.reach))
                spare = psnr - min_psnr
                if spare >= 0 and (spare <= _PSNR_SLACK or attempt >= patience):
                    break
                step *= 10 ** ((min(spare, 6) - _PSNR_SLACK / 2) / 20)
        return image_of(pixels)

    def readings(self, container: Image.Image) -> Iterator[Logits]:
        """After the whole photo, the boxes inside a border in which the lattice fits best."""
        yield self.read_bits(container)
        factor = max(1, max(container.size) // _WORKING_SIDE)
        if boxes := inner_boxes(container):
            small = container.convert("RGB").reduce(factor)
            for box in heapq.nlargest(_BOXES_READ, boxes, partial(self._fit, small, factor)):
                yield self.read_bits(cut_out(container, box))

    def _fit(self, small: Image.Image, factor: int, box: Box) -> float:
        left, top, right, bottom = (edge / factor for edge in box)
        size = max(1, round(right - left)), max(1, round(bottom - top))
        inner = small.resize(size, Image.Resampling.BICUBIC, (left, top, right, bottom))
        return float(self.runtime.run("turns", to_floats(pixels_of(inner)))[0].max())

    def read_bits(self, container: Image.Image) -> Logits:
        """Reads the photo in the one of its eight turns and mirrors where the lattice fits."""
        images = _working_copy(container)
        [fits] = self.runtime.run("turns", images)
        fits[0] += _TURN_MARGIN
        is_mirrored, turns = divmod(int(fits.argmax()), 4)
        upright = np.rot90(images[..., ::-1] if is_mirrored else images, turns, (2, 3))
        logits: Logits = self.runtime.run("rnet", upright.copy())[0][0]
        return logits


class _Canvas:
    """A cover's 8-bit pixels, drawn on in strips, so that a large photo needs little memory."""

    def __init__(self, runtime: Runtime, pixels: Array) -> None:
        self._run, self._planes = runtime.run, np.ascontiguousarray(pixels.transpose(0, 3, 1, 2))
        self._down, self._across = (
            runtime.run("basis", np.zeros(side, np.float32))[0] for side in pixels.shape[1:3]
        )

    def reach(self, values: Array) -> Array:
        """Returns the carriers' coefficients, once `values` are drawn, rounded and clipped."""
        parts = [part * levels.size for _, levels, part in self._strips("reach", values)]
        reached: Array = np.sum(parts, axis=0) / self._planes.size
        return reached

    def paint(self, values: Array) -> tuple[Array, float]:
        """Returns the container's pixels and its PSNR."""
        planes, squares = np.empty_like(self._planes), 0.0
        for rows, levels, painted in self._strips("paint", values):
            planes[:, :, rows] = painted
            squares += float(np.square(painted - levels).sum())
        return planes.transpose(0, 2, 3, 1), decibels(squares / planes.size / 255**2)

    def _strips(self, stage: str, values: Array) -> Iterator[tuple[slice, Array, Array]]:
        height, width = self._planes.shape[2:]
        length = max(_STRIP_ROWS, math.ceil(_STRIP_PIXELS / width))
        for top in range(0, height, length):
            rows = slice(top, top + length)
            levels, down = self._planes[:, :, rows].astype(np.float32), self._down[:, rows]
            yield rows, levels, self._run(stage, levels, values, down, self._across)[0]


def _working_copy(photo: Image.Image) -> Array:
    """Shrinks in floats: clipping the filter's overshoot at sharp edges would move the carriers."""
    if max(photo.size) <= _WORKING_SIDE:
        return to_floats(pixels_of(photo))
    size = (min(photo.width, _WORKING_SIDE), min(photo.height, _WORKING_SIDE))
    planes = (photo.getchannel(band).convert("F") for band in "RGB")
    shrunk = [np.asarray(plane.resize(size, Image.Resampling.LANCZOS)) for plane in planes]
    images: Array = np.stack(shrunk)[None] / 255
    return images
