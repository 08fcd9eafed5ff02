"""Fitting a secret into one cover for one journey, by trials through the real attacks."""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import islice

import numpy as np
from PIL import Image

from stego.images.compressing import best_avif
from stego.metrics import psnr
from stego.models.contract import Runtime
from stego.models.file.alignment import compared
from stego.models.file.canvas import Canvas, luma_planes
from stego.models.file.format import MIN_SIDE, Form
from stego.models.file.grid import Grid, Shifts
from stego.models.file.header import header_for, measure_header, sturdy_step
from stego.models.file.plan import COARSE, FINE, Channel, at_error, channel_noise, widest_grid
from stego.models.file.reader import readings
from stego.models.journeys import Journey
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
# Boosted to more than this many times its usual limit of the error, it leaves the secret none.
_HEADER_CEILING = 3
# Of a journey's attacks. The harshest come first, and trials meet the rest.
_PLANNED_FOR = 3
# With fewer pixels, too few of the smallest grid's carriers are left.
_LEAST_ARRIVING_SIDE = MIN_SIDE // 3
_PICTURE_TRIES, _PICTURE_SHRINKAGE = 6, 0.96
# The shares of the estimated room that are tried. The code loses most at its highest rates.
_ROOM_SHARES = (1, 0.8, 0.4)


class _NoHeader(Exception):
    """The header was lost on the way."""


class Route:
    """`error` is the mean square error that the strength allows."""

    def __init__(
        self, runtime: Runtime, canvas: Canvas, journey: Journey, error: float, grid: Form
    ) -> None:
        self._runtime, self._canvas, self._journey, self._error = runtime, canvas, journey, error
        probe, self._useful = canvas.with_noise(grid, error)
        sent, noise, self._header_noise = measure_header(luma_planes(probe)), np.zeros(1), 0.0
        for arrival in islice(journey.arrivals(probe), min(len(journey.attacks), _PLANNED_FOR)):
            shifts, header_noise = compared(sent, luma_planes(arrival)[0])
            channel = measured_channel(grid, probe, arrival, shifts if grid.cells else None)
            noise = np.maximum(noise, channel.noise)
            self._header_noise = max(self._header_noise, header_noise)
        cost = (_UNEVEN if grid.cells else 1) / max(self._useful, 0.1)
        self._channel = channel._replace(noise=cost * noise)
        self._lost_header_step = 0.0

    @cached_property
    def capacity(self) -> float:
        """The bytes that an ideal code would deliver in the widest form, by the worst way."""
        if self._channel.room(self._error) < 1:
            return 0
        form = self._channel.widest(self._error, MAX_FRAME_BYTES)
        count = form.raw_bits(self._canvas.size)
        bits = np.random.default_rng(0).integers(2, size=count, dtype="B")

        def delivered(arrival: Image.Image) -> float:
            return max(information(x, bits) for x in self._logits(arrival, count, 1)) / 8

        for container in self._containers(form, 1, bits, self._error):
            try:
                return min(map(delivered, self._journey.arrivals(container)))
            except _NoHeader:
                continue
        return 0

    @property
    def estimated_room(self) -> int:
        return min(MAX_FRAME_BYTES, int(EFFICIENCY * self.capacity))

    def proven_room(self, too_many: int) -> int:
        """Returns a little less than a frame that has been seen to come back."""
        most = min(self.estimated_room, _PROMISED * too_many)
        for length in (int(share * most) for share in _ROOM_SHARES):
            if length and self.with_frame(np.random.default_rng(0).bytes(length)):
                return int(_PROMISED * length)
        return 0

    def with_frame(self, frame: bytes) -> Image.Image | None:
        if len(frame) > min(MAX_FRAME_BYTES, _HOPELESS * self._channel.room(self._error)):
            return None
        widest = self._channel.widest(self._error, MAX_FRAME_BYTES).raw_bits(self._canvas.size)
        for number, plan in enumerate(dict.fromkeys(self._plans(len(frame)))):
            # The capacity costs one trial, and spares the rest in forms that are like the widest.
            is_wide = plan[0].raw_bits(self._canvas.size) > widest / 4
            if number and is_wide and len(frame) > self.capacity:
                continue
            if container := self._holding(frame, *plan):
                return container
        return None

    def with_picture(self, picture: Image.Image, key: str | None) -> Image.Image | None:
        def body(avif: bytes) -> bytes:
            return frames.packed(Payload(Kind.AVIF, avif))

        def is_within(room: int, avif: bytes) -> bool:
            return frames.frame_size(body(avif), key is not None) <= room

        def score(decoded: Image.Image) -> float:
            return psnr(decoded.resize(picture.size, Image.Resampling.BICUBIC), picture)

        for number in range(_PICTURE_TRIES if self.estimated_room else 0):
            room = int(self.estimated_room * _PICTURE_SHRINKAGE**number)
            if (
                avif := best_avif(
                    picture, partial(is_within, room), room, score, self._journey.enough_psnr
                )
            ) is None:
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

        def holds(arrival: Image.Image) -> bool:
            return any(
                8 * len(frame) <= _MOST_SHARE * information(logits, bits)
                and decode_bytes(logits, len(frame)) == frame
                for logits in self._logits(arrival, count, len(frame))
            )

        for container in self._containers(form, len(frame), bits, error):
            try:
                return container if all(map(holds, self._journey.arrivals(container))) else None
            except _NoHeader:
                continue
        return None

    def _containers(
        self, form: Form, length: int, bits: Bits, error: float
    ) -> Iterator[Image.Image]:
        """Yields one for each ever sturdier header, until the caller finds one that lasts."""
        for boost in _HEADER_BOOSTS:
            least = boost * sturdy_step(self._header_noise, self._useful * error)
            if least > sturdy_step(math.inf, _HEADER_CEILING * error):
                return
            if least <= self._lost_header_step:
                continue
            header_of = partial(header_for, length=length, size=self._canvas.size, least=least)
            container = self._canvas.written(form, header_of, bits, error)
            if container is self._canvas.cover:  # The header alone took all the error.
                return
            yield container
            self._lost_header_step = least

    def _logits(self, arrival: Image.Image, count: int, length: int) -> Iterator[Logits]:
        is_found = False
        for reading in readings(self._runtime, arrival):
            if (len(reading.logits), reading.length) == (count, length):
                is_found = True
                yield reading.logits
        if not is_found:
            raise _NoHeader


def routes(runtime: Runtime, canvas: Canvas, journey: Journey, error: float) -> Iterator[Route]:
    """Yields one for each grid that is worth a try, the least visible first."""
    attacked_size = journey.attacks[0](canvas.cover).size
    if min(attacked_size) < _LEAST_ARRIVING_SIDE:
        return
    for grid in dict.fromkeys(widest_grid(canvas.size, attacked_size, x) for x in (FINE, COARSE)):
        yield Route(runtime, canvas, journey, error, grid)


def measured_channel(
    grid: Form, sent: Image.Image, received: Image.Image, shifts: Shifts | None = None
) -> Channel:
    terms = Grid(grid, received.size, shifts=shifts).filter_terms(luma_planes(received))
    noise = channel_noise(Grid(grid, sent.size).measure(luma_planes(sent)), terms)
    return Channel(grid, sent.size, noise)
