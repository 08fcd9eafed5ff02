"""Marks with the mark nets: a strength for each photo, photos of any size, and blind reading."""

import math
from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
from PIL import Image

from stego.apps import CHAT
from stego.errors import NothingFound, StegoError
from stego.images.arrays import Array, image_of, pixels_of, to_floats
from stego.images.geometry import check_cover_side, padded_size, scaled_size
from stego.images.reading import decode
from stego.images.writing import encode
from stego.metrics import decibels
from stego.models.coders import STRENGTHS, BitCoder, NoRoom, Strength
from stego.models.journeys import Journey
from stego.models.mark.format import MIN_SIDE, PERIOD, VIEW_SIDE
from stego.models.mark.search import SHORTEST_PERIOD, find_tiles
from stego.payload.code import Bits, Logits
from stego.payload.mark import (
    checked_mark,
    decode_mark,
    encode_frame,
    frames_in,
    holds_frame,
    marks_in,
    pack_mark,
)

# Each strength's visibility, and the PSNR that no photo may go below.
LIMITS = {"subtle": (0.68, 45), "normal": (1.35, 42), "strong": (2.7, 39)}

_PROMISED_QUALITY = 80
# A mark that JPEG wipes out, as on a flat colour, is raised by this much at a time.
_RAISE = 1.3
_STRIP_PIXELS = 2**20
_PSNR_SLACK = 0.05
_MOST_TRIES = 12
_STRONGEST_ERASED, _ERASING_ROUNDS = 30, 7

_MOST_NET_PIXELS = 3_200_000
_LONGEST_PERIOD = 1.3 * PERIOD
_LEAST_READ_SIDE = 64


class MarkCoder(BitCoder):
    kind, task, remedy = "mark", "marks", "a shorter text or a larger cover"
    strengths = STRENGTHS
    takes_psnr = needs_stages = True

    def check_text(self, text: str, key: str | None) -> None:
        checked_mark(text)

    def encode(self, text: str, key: str | None) -> Bits:
        return encode_frame(pack_mark(text, key))

    def decode(self, readings: Iterator[Logits], key: str | None) -> str:
        return decode_mark(readings, key)

    def hide(
        self, cover: Image.Image, secret: str, strength: Strength, key: str | None
    ) -> Image.Image:
        if isinstance(container := self.hide_for(cover, secret, strength, key, Journey()), NoRoom):
            raise StegoError(
                f"this cover cannot hold the mark through JPEG {_PROMISED_QUALITY} at this strength"
            )
        return container

    def hide_for(
        self, cover: Image.Image, secret: str, strength: Strength, key: str | None, journey: Journey
    ) -> Image.Image | NoRoom:
        """Raises the mark, as far as the strength's PSNR allows, until it outlasts a JPEG."""
        frame = pack_mark(secret, key)
        check_cover_side(cover.size, MIN_SIDE)
        canvas = _Canvas(self, self._unmarked(cover), encode_frame(frame))
        for container in canvas.containers(strength):
            saved = decode(encode(container, "JPEG", quality=_PROMISED_QUALITY))
            arrivals = chain([saved], journey.arrivals(container) if self.proves(journey) else ())
            if all(holds_frame(self.logits_in_place(each), frame) for each in arrivals):
                return container
        return NoRoom()

    def proves(self, journey: Journey) -> bool:
        """Unlike other journeys, these are known to leave the mark in its place."""
        return journey.spec in (None, CHAT)

    def _unmarked(self, cover: Image.Image) -> Image.Image:
        """Takes off a mark that lies where the new one will: their bits would cancel."""
        frame = next(frames_in(self.logits_in_place(cover)), None)
        if frame is None:
            return cover
        bits = encode_frame(frame)
        return _Canvas(self, cover, bits).erased(
            lambda image: float(self.logits_in_place(image) @ (bits - 0.5)) > 0
        )

    def reveal(self, container: Image.Image, key: str | None) -> str:
        return decode_mark(self._newest_first(container), key)

    def findings(self, container: Image.Image, key: str | None) -> Iterator[str | NothingFound]:
        return marks_in(self._newest_first(container), key)

    def glance(self, cover: Image.Image, key: str | None) -> Iterator[str | NothingFound]:
        return marks_in([self.logits_in_place(cover)], key)

    def write_bits(self, cover: Image.Image, bits: Bits, strength: Strength) -> Image.Image:
        return next(_Canvas(self, cover, bits).containers(strength))

    def read_bits(self, container: Image.Image) -> Logits:
        return next(self.readings(container))

    def readings(self, container: Image.Image) -> Iterator[Logits]:
        """The first is the likeliest to be right, wherever the photo has moved."""
        yield from self._searched(container)
        yield self.logits_in_place(container)

    def _newest_first(self, container: Image.Image) -> Iterator[Logits]:
        yield self.logits_in_place(container)
        yield from self._searched(container)

    def _searched(self, container: Image.Image) -> Iterator[Logits]:
        for level, shortest_period in _octaves(container):
            [evidence] = self.runtime.run("evidence", self.padded(level))
            for to_tile, weights in find_tiles(evidence[0, 0], shortest_period, _LONGEST_PERIOD):
                yield self.logits(evidence * weights, to_tile)

    def logits_in_place(self, container: Image.Image) -> Logits:
        """Reads a photo that has not moved, even if its pilots are too faint for the search."""
        [evidence] = self.runtime.run("evidence", self.padded(_view(container)))
        return self.logits(evidence, np.diag([1 / PERIOD, 1 / PERIOD, 1]))

    def logits(self, evidence: Array, to_tile: Array) -> Logits:
        logits: Logits = self.runtime.run("logits", evidence, to_tile[None].astype("f"))[0][0]
        return logits

    def padded(self, image: Image.Image) -> Array:
        width, height = padded_size(image.size, self.runtime.rnet_contract.size_multiple)
        more = ((0, 0), (0, height - image.height), (0, width - image.width), (0, 0))
        return to_floats(np.pad(pixels_of(image), more, "edge"))


class _Canvas:
    """A cover and its mark, which is made for the view and drawn at any gain."""

    def __init__(self, coder: MarkCoder, cover: Image.Image, bits: Bits) -> None:
        check_cover_side(cover.size, MIN_SIDE)
        self._coder, self._pixels = coder, pixels_of(cover)
        view = _view(cover)
        self._view = coder.padded(view)
        [self._residuals] = coder.runtime.run("residual", self._view, bits[None].astype("f"))
        plane = Image.fromarray(255 * self._residuals[0, 0, : view.height, : view.width])
        self._levels = np.asarray(plane.resize(cover.size, Image.Resampling.LANCZOS))

    def containers(self, strength: Strength) -> Iterator[Image.Image]:
        """Yields ever stronger ones. The last has the least PSNR that is allowed."""
        visibility, min_psnr = LIMITS[strength] if isinstance(strength, str) else (None, strength)
        if visibility is not None:
            gain = self._gain_for(visibility)
            for _ in range(_MOST_TRIES):
                pixels, psnr = self._painted(gain)
                if psnr < min_psnr:
                    break
                yield image_of(pixels)
                gain *= _RAISE
        yield image_of(self._painted_at(min_psnr))

    def erased(self, is_marked: Callable[[Image.Image], bool]) -> Image.Image:
        """Subtracts the mark, at the gain where the last of it goes."""
        low, high = 0.0, self._gain_at(_STRONGEST_ERASED)
        for _ in range(_ERASING_ROUNDS):
            image = image_of(self._painted(-(gain := (low + high) / 2))[0])
            low, high = (gain, high) if is_marked(image) else (low, gain)
        return image

    def _gain_at(self, psnr: float) -> float:
        return 255 * 10 ** (-psnr / 20) / _rms(self._levels)

    def _gain_for(self, visibility: float) -> float:
        gain = 1 / (255 * _rms(self._residuals))
        # Twice, since what clipping takes away depends on the gain.
        for _ in range(2):
            change = np.clip(self._view + gain * self._residuals, 0, 1) - self._view
            shown = self._coder.runtime.run("visibility", self._view, change.mean(1)[:, None])[0]
            gain *= math.sqrt(visibility / (float(shown[0]) + 1e-9))
        return gain

    def _painted_at(self, min_psnr: float) -> Array:
        gain, best = self._gain_at(min_psnr), self._pixels
        for _ in range(_MOST_TRIES):
            pixels, psnr = self._painted(gain)
            if (spare := psnr - min_psnr) >= 0:
                best = pixels
                if spare <= _PSNR_SLACK:
                    break
            gain *= 10 ** ((min(spare, 6) - _PSNR_SLACK / 2) / 20)
        return best

    def _painted(self, gain: float) -> tuple[Array, float]:
        """Returns the container's pixels and its PSNR. In strips, to need little memory."""
        pixels, squares = np.empty_like(self._pixels), 0.0
        height, width = self._levels.shape
        length = math.ceil(_STRIP_PIXELS / width)
        for top in range(0, height, length):
            rows = slice(top, top + length)
            steps = np.rint(gain * self._levels[rows]).clip(-255, 255).astype(np.int16)
            painted = (self._pixels[0, rows] + steps[..., None]).clip(0, 255)
            pixels[0, rows] = painted
            squares += float(np.square(painted - self._pixels[0, rows], dtype=np.int32).sum())
        return pixels, decibels(squares / pixels.size / 255**2)


def _rms(values: Array) -> float:
    return float(np.linalg.norm(values)) / math.sqrt(values.size) + 1e-12


def _view(cover: Image.Image) -> Image.Image:
    """A panorama keeps a short side that a tile fits into, as far as the nets' memory allows."""
    fits_tile = min(MIN_SIDE / min(cover.size), VIEW_SIDE / math.sqrt(math.prod(cover.size)))
    size = scaled_size(cover.size, min(1, max(VIEW_SIDE / max(cover.size), fits_tile)))
    return cover.convert("RGB").resize(size, Image.Resampling.LANCZOS)


def _octaves(photo: Image.Image) -> Iterator[tuple[Image.Image, float]]:
    """Yields the photo at halved sizes, each with the shortest period to look for in it.

    Those in which a whole marked photo would be found come first.
    """
    factor = 1
    while math.prod(photo.size) > _MOST_NET_PIXELS * factor**2:
        factor *= 2
    level, levels = _shrunk(photo.convert("RGB"), factor), list[tuple[Image.Image, float]]()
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
