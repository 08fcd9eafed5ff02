"""mark-1: a strength for each photo, photos of any size, and blind reading."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np
from PIL import Image

from stego.attacks.app_chains import CHAT
from stego.attacks.channel import ReadBack
from stego.formats.bits import BitCoder
from stego.formats.coder import STRENGTHS, Candidate, Finding, Received, Request, Strength
from stego.formats.mark import frame as frames
from stego.formats.mark.format import MIN_SIDE, PERIOD, VIEW_SIDE
from stego.formats.mark.search import SHORTEST_PERIOD, find_tiles, may_lie_in_place
from stego.images.arrays import Array, as_rgb, image_of, padded_pixels, pixels_of, to_floats
from stego.images.difference import psnr
from stego.images.geometry import check_cover_side, padded_size, scaled_size
from stego.images.writing import through_jpeg
from stego.secrets import Mark, Recovery, Text
from stego.signal.code import Bits, Logits
from stego.signal.long_code import information
from stego.signal.painting import Painted, error_at, strongest, with_grey

# Each strength's visibility, and the PSNR that no photo may go below.
LIMITS = {"subtle": (0.68, 45), "normal": (1.35, 42), "strong": (2.7, 39)}

_PROMISED_QUALITY = 80
# A mark that JPEG wipes out, as on a flat colour, is raised by this much at a time.
_RAISE = 1.3
# The capacity that is left, against the frame's bits.
_WIDE_MARGIN = 2
_PSNR_SLACK = 0.05
_MOST_TRIES = 12
_STRONGEST_ERASED, _ERASING_ROUNDS = 30, 7

_MOST_NET_PIXELS = 3_200_000
_LONGEST_PERIOD = 1.3 * PERIOD
_LEAST_READ_SIDE = 64
_IN_PLACE = np.diag([1 / PERIOD, 1 / PERIOD, 1])


class MarkCoder(BitCoder):
    family, hides, remedy = "mark", (Mark,), "a shorter text or a larger cover"
    strengths, takes_psnr = STRENGTHS, True

    def check_length(self, text: str, key: str | None) -> None:
        frames.checked_mark(text)

    def encode(self, text: str, key: str | None) -> Bits:
        return frames.encode_frame(frames.pack_mark(text, key))

    def decode(self, readings: Iterable[Logits], key: str | None) -> Iterator[Finding]:
        return (Mark(x) if isinstance(x, str) else x for x in frames.marks_in(readings, key))

    def write(self, request: Request[Text]) -> Iterator[Candidate]:
        """Yields ever stronger marks, of those that outlast a JPEG."""
        channel, frame = request.channel, frames.pack_mark(request.secret.value, request.key)
        check_cover_side(channel.cover.size, MIN_SIDE)
        bits = frames.encode_frame(frame)
        has_harsher_jpeg = channel.spec == CHAT or channel.has_plain_save
        canvas = _Canvas(self, self._unmarked(channel.cover), bits)
        for container in canvas.containers(request.strength):
            in_place = self._test_in_place(container, frame, bits)
            if has_harsher_jpeg or in_place(through_jpeg(container, _PROMISED_QUALITY)):
                # Any other attack may move the mark, and the search must then find it.
                yield Candidate(container, in_place if channel.spec in (None, CHAT) else None)

    def _test_in_place(self, container: Image.Image, frame: bytes, bits: Bits) -> ReadBack:
        """Rnet is spared a JPEG that is finer than one which has left a wide margin."""
        ample_psnr = math.inf

        def test(image: Image.Image) -> Recovery | None:
            nonlocal ample_psnr
            is_comparable = image.size == container.size and max(image.size) <= VIEW_SIDE
            if (left := psnr(as_rgb(image), container) if is_comparable else 0) < ample_psnr:
                if not frames.holds_frame(logits := self._logits_in_place(image), frame):
                    return None
                if left and information(logits, bits) > _WIDE_MARGIN * 8 * len(frame):
                    ample_psnr = left
            return Recovery(Mark.kind)

        return test

    def _unmarked(self, cover: Image.Image) -> Image.Image:
        """Takes off a mark that lies where the new one will: their bits would cancel."""
        view = _view(cover)
        frame = may_lie_in_place(view) and next(frames.frames_in(self._logits_in_place(view)), None)
        if not frame:
            return cover
        bits = frames.encode_frame(frame)
        return _Canvas(self, cover, bits).erased(
            lambda image: float(self._logits_in_place(image) @ (bits - 0.5)) > 0
        )

    def write_bits(self, cover: Image.Image, bits: Bits, strength: Strength) -> Iterator[Candidate]:
        return map(Candidate, _Canvas(self, cover, bits).containers(strength))

    def read(self, photo: Received, key: str | None, is_quick: bool = False) -> Iterator[Finding]:
        """First as if it had not moved, which also reads pilots too faint for the search."""
        view = _view(photo.rgb)
        if is_quick and not may_lie_in_place(view):
            return
        evidence = self.evidence(view)
        moved = () if is_quick else self._searched(photo.rgb, evidence)
        yield from self.decode(chain([self.logits(evidence, _IN_PLACE)], moved), key)

    def readings(self, photo: Received) -> Iterator[Logits]:
        yield from self._searched(photo.rgb)
        yield self._logits_in_place(photo.rgb)

    def _searched(self, photo: Image.Image, of_view: Array | None = None) -> Iterator[Logits]:
        for level, shortest_period in _octaves(photo):
            is_view = level.size == photo.size and max(photo.size) <= VIEW_SIDE
            evidence = of_view if is_view and of_view is not None else self.evidence(level)
            for to_tile, weights in find_tiles(evidence[0, 0], shortest_period, _LONGEST_PERIOD):
                yield self.logits(evidence * weights, to_tile)

    def _logits_in_place(self, image: Image.Image) -> Logits:
        return self.logits(self.evidence(_view(image)), _IN_PLACE)

    def evidence(self, image: Image.Image) -> Array:
        return self.runtime.run("evidence", self.padded(image))[0]

    def logits(self, evidence: Array, to_tile: Array) -> Logits:
        logits: Logits = self.runtime.run("logits", evidence, to_tile[None].astype("f"))[0][0]
        return logits

    def padded(self, image: Image.Image) -> Array:
        size = padded_size(image.size, self.runtime.rnet_contract.size_multiple)
        return to_floats(padded_pixels(image, size))


class _Canvas:
    """A cover and its mark, which is made for the view and drawn at any gain."""

    def __init__(self, coder: MarkCoder, cover: Image.Image, bits: Bits) -> None:
        check_cover_side(cover.size, MIN_SIDE)
        self._run, view = coder.runtime.run, _view(cover)
        self._view = coder.padded(view)
        [self._residuals] = self._run("residual", self._view, bits[None].astype("f"))
        plane = Image.fromarray(255 * self._residuals[0, 0, : view.height, : view.width])
        self._wide = plane.resize((cover.width, view.height), Image.Resampling.LANCZOS)
        self._cover, self._rms = cover, _rms(np.asarray(self._wide))

    def _paint(self, gain: float) -> Painted:
        def levels(rows: slice) -> Array:
            """Enlarged a strip at a time, to need little memory."""
            (width, height), scale = self._wide.size, self._wide.height / self._cover.height
            box = (0, rows.start * scale, width, min(height, rows.stop * scale))
            strip = self._wide.resize(
                (width, rows.stop - rows.start), Image.Resampling.LANCZOS, box
            )
            return np.float32(gain) * np.asarray(strip, np.float32)

        return with_grey(pixels_of(self._cover), levels)

    def containers(self, strength: Strength) -> Iterator[Image.Image]:
        """Yields ever stronger ones. The last has the least PSNR that is allowed."""
        visibility, min_psnr = LIMITS[strength] if isinstance(strength, str) else (None, strength)
        if visibility is not None:
            gain = self._gain_for(visibility)
            for raised in range(_MOST_TRIES):
                if not (container := self._within(gain * _RAISE**raised, min_psnr)):
                    break
                yield container
        gain = self._gain_at(min_psnr)
        yield image_of(strongest(self._paint, gain, min_psnr, _PSNR_SLACK, _MOST_TRIES)[0])

    def _within(self, gain: float, min_psnr: float) -> Image.Image | None:
        pixels, error = self._paint(gain)
        return image_of(pixels) if error <= error_at(min_psnr) else None

    def erased(self, is_marked: Callable[[Image.Image], bool]) -> Image.Image:
        """Subtracts the mark, at the gain where the last of it goes."""
        low, high = 0.0, self._gain_at(_STRONGEST_ERASED)
        for _ in range(_ERASING_ROUNDS):
            image = image_of(self._paint(-(gain := (low + high) / 2))[0])
            low, high = (gain, high) if is_marked(image) else (low, gain)
        return image

    def _gain_at(self, decibels: float) -> float:
        return math.sqrt(error_at(decibels)) / self._rms

    def _gain_for(self, visibility: float) -> float:
        gain = 1 / (255 * _rms(self._residuals))
        kept_before = 0.0
        for _ in range(2):
            change = (np.clip(self._view + gain * self._residuals, 0, 1) - self._view).mean(1)
            # Visibility goes as the gain's square, unless clipping now takes another share.
            if math.isclose(kept := _rms(change) / gain, kept_before, rel_tol=0.002):
                break
            shown = self._run("visibility", self._view, change[:, None])[0]
            gain, kept_before = gain * math.sqrt(visibility / (float(shown[0]) + 1e-9)), kept
        return gain


def _rms(values: Array) -> float:
    return float(np.linalg.norm(values)) / math.sqrt(values.size) + 1e-12


def _view(cover: Image.Image) -> Image.Image:
    """A panorama keeps a short side that a tile fits into, as far as the nets' memory allows."""
    fits_tile = min(MIN_SIDE / min(cover.size), VIEW_SIDE / math.sqrt(math.prod(cover.size)))
    size = scaled_size(cover.size, min(1, max(VIEW_SIDE / max(cover.size), fits_tile)))
    return as_rgb(cover).resize(size, Image.Resampling.LANCZOS)


def _octaves(photo: Image.Image) -> Iterator[tuple[Image.Image, float]]:
    """Yields the photo at halved sizes, each with the shortest period to look for in it.

    Those in which a whole marked photo would be found come first.
    """
    factor = 1
    while math.prod(photo.size) > _MOST_NET_PIXELS * factor**2:
        factor *= 2
    level, levels = _shrunk(photo, factor), list[tuple[Image.Image, float]]()
    while min(level.size) >= _LEAST_READ_SIDE:
        levels.append((level, 0.46 * _LONGEST_PERIOD if levels else SHORTEST_PERIOD))
        level = _shrunk(level, 2)
    yield from sorted(
        levels, key=lambda each: max(each[0].size) > VIEW_SIDE * _LONGEST_PERIOD / PERIOD
    )


def _shrunk(image: Image.Image, factor: int) -> Image.Image:
    """Leaves out the last few pixels, so that both sides shrink by exactly as much."""
    width, height = (max(1, side // factor) for side in image.size)
    box = (0, 0, min(image.width, width * factor), min(image.height, height * factor))
    return image.resize((width, height), Image.Resampling.LANCZOS, box)
