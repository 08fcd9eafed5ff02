"""Fitting a secret into one cover for one journey, by trials through the real attack."""

import math
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np
from PIL import Image

from stego.images.compressing import best_avif
from stego.metrics import psnr
from stego.models.coders import Journey
from stego.models.contract import Runtime
from stego.models.file.canvas import Canvas, luma_planes, read_bits
from stego.models.file.format import Form
from stego.models.file.grid import Grid
from stego.models.file.header import header_for, header_noise, sturdy_step
from stego.models.file.plan import COARSE, FINE, Channel, at_error, channel_noise, widest_grid
from stego.payload import file as frames
from stego.payload.code import Bits, Logits
from stego.payload.file import MAX_FRAME_BYTES, Kind, Payload
from stego.payload.long_code import EFFICIENCY, decode_bytes, encode_bytes, fits, information

# Fainter than this, the header and the rounding to 8 bits leave the secret no margin.
_LEAST_ERROR = 0.9
_ERROR_FACTORS = (1, 1.2, 1.8, 3.5)
# On a stretched grid the noise is uneven, and costs more than white noise of its size.
_UNEVEN = 1.3
# The trained nets can beat the estimate of the room, but not by this much.
_HOPELESS = 2.0
# Past this share of the capacity, the least difference in the real journey would lose a secret.
_MOST_SHARE = EFFICIENCY + 0.015
# The capacity differs a little from one secret to the next.
_PROMISED = 0.97
_HEADER_BOOSTS = (1, 1.5, 2.2)
_PICTURE_TRIES, _PICTURE_SHRINKAGE = 6, 0.96


class Route:
    """`error` is the mean square error that the strength allows."""

    def __init__(
        self, runtime: Runtime, canvas: Canvas, journey: Journey, error: float, grid: Form
    ) -> None:
        self._runtime, self._canvas, self._journey, self._error = runtime, canvas, journey, error
        probe, self._useful = canvas.with_noise(grid, error)
        received = journey(probe)
        channel = measured_channel(grid, probe, received)
        cost = (_UNEVEN if grid.cells else 1) / max(self._useful, 0.1)
        self._channel = channel._replace(noise=cost * channel.noise)
        self._header_noise = header_noise(luma_planes(probe), luma_planes(received))

    @cached_property
    def capacity(self) -> float:
        """The bytes that an ideal code would deliver in the widest form."""
        if self._channel.room(self._error) < 1:
            return 0
        form = self._channel.widest(self._error, MAX_FRAME_BYTES)
        count = form.raw_bits(self._canvas.size)
        bits = np.random.default_rng(0).integers(2, size=count, dtype="B")
        return information(self._trial(form, 1, bits, self._error)[1], bits) / 8

    @property
    def room(self) -> int:
        return min(MAX_FRAME_BYTES, int(_PROMISED * EFFICIENCY * self.capacity))

    def with_frame(self, frame: bytes) -> Image.Image | None:
        if len(frame) > min(MAX_FRAME_BYTES, _HOPELESS * self._channel.room(self._error)):
            return None
        trials = (self._holding(frame, *plan) for plan in dict.fromkeys(self._plans(len(frame))))
        return next(filter(None, trials), None)

    def with_picture(self, picture: Image.Image, key: str | None) -> Image.Image | None:
        def body(avif: bytes) -> bytes:
            return frames.packed(Payload(Kind.AVIF, avif))

        def is_within(room: int, avif: bytes) -> bool:
            return frames.frame_size(body(avif), key is not None) <= room

        def score(decoded: Image.Image) -> float:
            return psnr(decoded.resize(picture.size, Image.Resampling.BICUBIC), picture)

        for number in range(_PICTURE_TRIES if self.room else 0):
            room = int(self.room / _PROMISED * _PICTURE_SHRINKAGE**number)
            room = min(room, MAX_FRAME_BYTES)
            if (avif := best_avif(picture, partial(is_within, room), room, score)) is None:
                break
            frame, widest = frames.sealed(body(avif), key), self._channel.widest(self._error, room)
            is_full = len(frame) > self.capacity / 2
            container = self._holding(frame, widest, self._error) if is_full else None
            if container := container or self.with_frame(frame):
                return container
        return None

    def _plans(self, length: int) -> Iterator[tuple[Form, float]]:
        """The faintest first. The estimate that chose it can be wrong, as on graphics."""
        form, error = self._channel.fitted(length, self._error)
        for factor in _ERROR_FACTORS:
            yield form, min(self._error, factor * max(error, _LEAST_ERROR))
        yield form, self._error
        widest = self._channel.widest(self._error, MAX_FRAME_BYTES)
        yield widest, self._error
        # The code fails on very noisy carriers, however many. Fewer get a larger step.
        fewer = widest._replace(carriers=(math.ceil(widest.carriers[0] / 3), 0, 0))
        yield at_error(fewer, self._error), self._error

    def _holding(self, frame: bytes, form: Form, error: float) -> Image.Image | None:
        if not fits(len(frame), count := form.raw_bits(self._canvas.size)):
            return None
        bits = encode_bytes(frame, count)
        container, logits = self._trial(form, len(frame), bits, error)
        has_margin = 8 * len(frame) <= _MOST_SHARE * information(logits, bits)
        return container if has_margin and decode_bytes(logits, len(frame)) == frame else None

    def _trial(
        self, form: Form, length: int, bits: Bits, error: float
    ) -> tuple[Image.Image, Logits]:
        """Returns the container, and what is read after the journey: zeros, if no header lasts."""
        for boost in _HEADER_BOOSTS:
            least = boost * sturdy_step(self._header_noise, self._useful * error)
            header_of = partial(header_for, length=length, size=self._canvas.size, least=least)
            container = self._canvas.written(form, header_of, bits, error)
            read = read_bits(self._runtime, self._journey(container))
            if read and (len(read[0]), read[1]) == (len(bits), length):
                return container, read[0]
            if container is self._canvas.cover:  # The header alone took all the error.
                break
        return container, np.zeros(len(bits), "f")


def routes(runtime: Runtime, canvas: Canvas, journey: Journey, error: float) -> Iterator[Route]:
    """Yields one for each grid that is worth a try, the least visible first."""
    attacked_size = journey.attack(canvas.cover).size
    for grid in dict.fromkeys(widest_grid(canvas.size, attacked_size, x) for x in (FINE, COARSE)):
        yield Route(runtime, canvas, journey, error, grid)


def measured_channel(grid: Form, sent: Image.Image, received: Image.Image) -> Channel:
    terms = Grid(grid, received.size).filter_terms(luma_planes(received))
    noise = channel_noise(Grid(grid, sent.size).measure(luma_planes(sent)), terms)
    return Channel(grid, sent.size, noise)
