"""message-1's modem: writes bits by quantisation index modulation (QIM), and reads them."""

import heapq
from collections.abc import Iterator, Sequence
from functools import partial
from operator import itemgetter

import numpy as np
from PIL import Image

from stego.formats.base import ReceivedPhoto, Strength
from stego.formats.bits import Modem
from stego.formats.message.format import MIN_SIDE, compensate_clipping, nominal_step
from stego.images.arrays import Array, image_of, pixels_of, to_floats, to_pixels
from stego.images.geometry import Box, check_cover_side, cut_out
from stego.images.turns import TURNS
from stego.runtime.contract import Runtime
from stego.signal.code import Bits, Logits
from stego.signal.painting import Painted, painted, strips, strongest

MIN_PSNR = {"subtle": 47, "normal": 44, "strong": 41}

# The waves are so smooth that the nets lose nothing on a photo that is shrunk to this.
_WORKING_SIDE = 768
# Each step has a lattice of its own, so the PSNR follows the step only to within 0.1 dB or so.
_PSNR_SLACK = 0.12
_EXACTING_TRIES = 8
# Wrong bits in an untouched container: more than a photo has, and fewer than cost a text.
_TOLERATED_ERRORS = 0.02
# A turned reading must fit this much better than the upright one: more than chance gives.
_TURN_MARGIN = 0.05
_BOXES_READ, _RANKING_SIDE = 2, 384


class MessageModem(Modem):
    def modulate(self, cover: Image.Image, bits: Bits, strength: Strength) -> Iterator[Image.Image]:
        """Writes precompensated moves, and then plain ones: Hnet can overdo it on graphics."""
        check_cover_side(cover.size, MIN_SIDE)
        small = _working_copy(cover)
        features = self.runtime.run("features", small)
        # The step that suits the working copy nearly always suits the photo too.
        painters = [_StripPainter(self.runtime, to_pixels(small))]
        if max(cover.size) > _WORKING_SIDE:
            painters.append(_StripPainter(self.runtime, pixels_of(cover)))
        min_psnr, flawed = MIN_PSNR[str(strength)], []
        for precompensate in (True, False):
            container = self._written(features, painters, bits, min_psnr, precompensate)
            errors = float(((self._logits(container) > 0) != bits).mean())
            if errors <= _TOLERATED_ERRORS:
                yield container
            else:
                flawed.append((errors, container))
        yield from (each for _, each in sorted(flawed, key=itemgetter(0)))

    def _written(
        self,
        features: Sequence[Array],
        painters: Sequence["_StripPainter"],
        bits: Bits,
        min_psnr: float,
        precompensate: bool,
    ) -> Image.Image:
        """Paints the last painter, with the largest step that keeps the strength's promise."""
        (*cells, hosts), wanted = features, bits[None].astype(np.float32)

        def paint(painter: _StripPainter, step: float) -> Painted:
            aimed, plain = self.runtime.run("moves", *cells, wanted, np.array([step], np.float32))
            moves = aimed if precompensate else plain
            return painter.paint(compensate_clipping(hosts + moves, moves, painter.reach))

        step = nominal_step(self.bits)
        for painter, patience in zip(painters, (_EXACTING_TRIES, 0), strict=False):
            pixels, step = strongest(partial(paint, painter), step, min_psnr, _PSNR_SLACK, patience)
        return image_of(pixels)

    def demodulate(self, photo: ReceivedPhoto) -> Iterator[Logits]:
        """After the whole photo, the boxes inside a border in which the lattice fits best."""
        yield self._logits(photo.rgb)
        factor = max(1, max(photo.rgb.size) // _RANKING_SIDE)
        if boxes := photo.inner_boxes:
            fit = partial(self._fit, photo.rgb.reduce(factor), factor)
            for box in heapq.nlargest(_BOXES_READ, boxes, fit):
                yield self._logits(cut_out(photo.rgb, box))

    def _fit(self, small: Image.Image, factor: int, box: Box) -> float:
        left, top, right, bottom = (edge / factor for edge in box)
        size = max(1, round(right - left)), max(1, round(bottom - top))
        inner = small.resize(size, Image.Resampling.BICUBIC, (left, top, right, bottom))
        return float(self.runtime.run("turns", to_floats(pixels_of(inner)))[0].max())

    def _logits(self, container: Image.Image) -> Logits:
        """Reads the photo in the one of its eight turns and mirrors where the lattice fits."""
        images = _working_copy(container)
        [fits] = self.runtime.run("turns", images)
        fits[0] += _TURN_MARGIN
        upright = TURNS[int(fits.argmax())].of_array(images, axes=(2, 3))
        logits: Logits = self.runtime.run("rnet", upright.copy())[0][0]
        return logits


class _StripPainter:
    """A cover's 8-bit pixels, which the stages draw on a strip at a time."""

    def __init__(self, runtime: Runtime, pixels: Array) -> None:
        self._run, self._planes = runtime.run, np.ascontiguousarray(pixels.transpose(0, 3, 1, 2))
        self._pixels = self._planes.transpose(0, 2, 3, 1)
        self._down, self._across = (
            runtime.run("basis", np.zeros(side, np.float32))[0] for side in pixels.shape[1:3]
        )

    def reach(self, values: Array) -> Array:
        """Returns the carriers' coefficients, once `values` are drawn, rounded and clipped."""
        rows = strips(self._pixels)
        parts = [self._strip("reach", values, each) for each in rows]
        return np.average(parts, 0, [self._pixels[0, each].size for each in rows]).astype("f")

    def paint(self, values: Array) -> Painted:
        return painted(
            self._pixels, lambda rows: self._strip("paint", values, rows)[0].transpose(1, 2, 0)
        )

    def _strip(self, stage: str, values: Array, rows: slice) -> Array:
        levels = self._planes[:, :, rows].astype(np.float32)
        return self._run(stage, levels, values, self._down[:, rows], self._across)[0]


def _working_copy(photo: Image.Image) -> Array:
    """Shrinks in floats: clipping the filter's overshoot at sharp edges would move the carriers."""
    if max(photo.size) <= _WORKING_SIDE:
        return to_floats(pixels_of(photo))
    size = (min(photo.width, _WORKING_SIDE), min(photo.height, _WORKING_SIDE))
    planes = (photo.getchannel(band).convert("F") for band in "RGB")
    shrunk = [np.asarray(plane.resize(size, Image.Resampling.LANCZOS)) for plane in planes]
    images: Array = np.stack(shrunk)[None] / 255
    return images
