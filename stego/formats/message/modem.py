"""message-1's modem: writes bits by quantisation index modulation (QIM), and reads them.

Each bit lies on a *carrier*, which is the coefficient of one smooth wave. Hnet gives each carrier a
*move* towards a lattice point of its bit. A *plain* move goes straight to that point, and a
*precompensated* one allows for the damage that Hnet expects. The writer takes the largest step of
the lattice that keeps the strength's PSNR.

The reader finds the turn, and the box inside any border, with the best *fit*, which says from 0 to
1 how well the carriers lie on a lattice. Rnet then gives each bit's log-likelihood ratio (LLR).
Both nets see only a *working copy* of the photo, which is shrunk if the photo is large.
"""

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
"""A container has at least this PSNR, in decibels, at each strength."""

# The working copy has at most this many pixels a side. The waves are so smooth that the nets lose
# nothing by that.
_MAX_WORKING_SIDE = 768
# The search for the step ends within this many decibels above the minimum PSNR. Each step has a
# lattice of its own, so the PSNR follows the step only to within 0.1 dB or so.
_PSNR_TOLERANCE = 0.12
# The search insists on that tolerance for so many tries on the working copy, and for none on the
# photo itself, since the step that suits the working copy nearly always suits the photo too.
_STRICT_TRIES = (8, 0)
# An untouched container is offered at once if at most this share of its bits is wrong. That is
# more than a photo has, and less than would lose a text.
_MAX_BIT_ERROR_RATE = 0.02
# A turned photo must fit better than the upright one by this much, which is more than chance gives.
_UPRIGHT_BONUS = 0.05
# Of the boxes that may lie inside a border, this many of the best fitting are read.
_MAX_BOXES = 2
# To rank the boxes, the photo is reduced by a whole factor, to no fewer than this many pixels long.
_RANKING_SIDE = 384


class MessageModem(Modem):
    """Carries a fixed number of raw bits, on a grid that stretches with the photo."""

    def modulate(self, cover: Image.Image, bits: Bits, strength: Strength) -> Iterator[Image.Image]:
        """Yields a container with precompensated moves, and then one with plain moves.

        The second is there because Hnet can overcompensate on graphics. A container with too many
        wrong bits is held back until the end, where the one with fewer comes first.
        """
        check_cover_side(cover.size, MIN_SIDE)
        working_copy = _working_copy(cover)
        features = self.runtime.run("features", working_copy)
        painters = [_StripPainter(self.runtime, to_pixels(working_copy))]
        if max(cover.size) > _MAX_WORKING_SIDE:
            painters.append(_StripPainter(self.runtime, pixels_of(cover)))
        min_psnr = MIN_PSNR[str(strength)]
        held_back = []
        for precompensate in (True, False):
            container = self._container(features, painters, bits, min_psnr, precompensate)
            bits_read = self._llrs(container) > 0
            bit_error_rate = float((bits_read != bits).mean())
            if bit_error_rate <= _MAX_BIT_ERROR_RATE:
                yield container
            else:
                held_back.append((bit_error_rate, container))
        for _, container in sorted(held_back, key=itemgetter(0)):
            yield container

    def _container(
        self,
        features: Sequence[Array],
        painters: Sequence["_StripPainter"],
        bits: Bits,
        min_psnr: float,
        precompensate: bool,
    ) -> Image.Image:
        """Returns the container with the largest step that keeps `min_psnr`.

        `features` are Hnet's inputs about the cover's cells, and then the cover's own carriers.
        `painters` has one for the working copy, and then one for the cover if that is larger. Each
        starts from the step that the one before has found, and the last makes the container.
        """
        *cell_features, hosts = features
        float_bits = bits[None].astype(np.float32)

        def paint(painter: _StripPainter, step: float) -> Painted:
            precompensated, plain = self.runtime.run(
                "moves", *cell_features, float_bits, np.array([step], np.float32)
            )
            moves = precompensated if precompensate else plain
            return painter.paint(compensate_clipping(hosts + moves, moves, painter.carriers_after))

        step = nominal_step(self.bits)
        for painter, strict_tries in zip(painters, _STRICT_TRIES, strict=False):
            pixels, step = strongest(
                partial(paint, painter), step, min_psnr, _PSNR_TOLERANCE, strict_tries
            )
        return image_of(pixels)

    def demodulate(self, photo: ReceivedPhoto) -> Iterator[Logits]:
        """Yields the LLRs of the whole photo, and then of the best fitting boxes in a border."""
        yield self._llrs(photo.rgb)
        if boxes := photo.inner_boxes:
            factor = max(1, max(photo.rgb.size) // _RANKING_SIDE)
            fit_of_box = partial(self._box_fit, photo.rgb.reduce(factor), factor)
            for box in heapq.nlargest(_MAX_BOXES, boxes, key=fit_of_box):
                yield self._llrs(cut_out(photo.rgb, box))

    def _box_fit(self, reduced: Image.Image, factor: int, box: Box) -> float:
        """Returns the fit of a photo's box in its best turn, from the photo reduced by `factor`."""
        left, top, right, bottom = (edge / factor for edge in box)
        size = max(1, round(right - left)), max(1, round(bottom - top))
        inner = reduced.resize(size, Image.Resampling.BICUBIC, (left, top, right, bottom))
        [fits] = self.runtime.run("turns", to_floats(pixels_of(inner)))
        return float(fits.max())

    def _llrs(self, container: Image.Image) -> Logits:
        """Reads the photo in whichever of its eight turns and mirror images fits best."""
        working_copy = _working_copy(container)
        [fits] = self.runtime.run("turns", working_copy)
        fits[0] += _UPRIGHT_BONUS
        upright = TURNS[int(fits.argmax())].of_array(working_copy, axes=(2, 3))
        llrs: Logits = self.runtime.run("rnet", upright.copy())[0][0]
        return llrs


class _StripPainter:
    """Draws moves (1, bits) on a cover's 8-bit pixels (1, H, W, 3), a strip of rows at a time."""

    def __init__(self, runtime: Runtime, pixels: Array) -> None:
        self._runtime = runtime
        # The stages take the channels first. `_pixels` is a view of the same memory.
        self._planes = np.ascontiguousarray(pixels.transpose(0, 3, 1, 2))
        self._pixels = self._planes.transpose(0, 2, 3, 1)
        # The stage "basis" looks only at its input's length, and gives the waves along that axis.
        self._waves_down, self._waves_across = (
            runtime.run("basis", np.zeros(side, np.float32))[0] for side in pixels.shape[1:3]
        )

    def carriers_after(self, moves: Array) -> Array:
        """Returns the carriers (1, bits) once these moves are drawn, rounded and clipped."""
        all_strips = strips(self._pixels)
        # A carrier is a mean over the pixels, so each strip counts in proportion to its size.
        strip_carriers = [self._run_on_strip("reach", moves, rows) for rows in all_strips]
        strip_sizes = [self._pixels[0, rows].size for rows in all_strips]
        return np.average(strip_carriers, axis=0, weights=strip_sizes).astype("f")

    def paint(self, moves: Array) -> Painted:
        """Returns the pixels with these moves drawn on them, and their mean square error."""

        def painted_strip(rows: slice) -> Array:
            planes: Array = self._run_on_strip("paint", moves, rows)[0]
            return planes.transpose(1, 2, 0)

        return painted(self._pixels, painted_strip)

    def _run_on_strip(self, stage: str, moves: Array, rows: slice) -> Array:
        levels = self._planes[:, :, rows].astype(np.float32)
        waves = self._waves_down[:, rows], self._waves_across
        return self._runtime.run(stage, levels, moves, *waves)[0]


def _working_copy(photo: Image.Image) -> Array:
    """Returns a photo as floats (1, 3, H, W), with each side shrunk to the limit if it is longer.

    The resize is in floats, since clipping its overshoot at sharp edges would move the carriers.
    """
    if max(photo.size) <= _MAX_WORKING_SIDE:
        return to_floats(pixels_of(photo))
    size = (min(photo.width, _MAX_WORKING_SIDE), min(photo.height, _MAX_WORKING_SIDE))
    planes = (photo.getchannel(band).convert("F") for band in "RGB")
    shrunk = [np.asarray(plane.resize(size, Image.Resampling.LANCZOS)) for plane in planes]
    images: Array = np.stack(shrunk)[None] / 255
    return images
