"""Fitting a frame into one cover for one channel, by trials through the real attacks."""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import islice

import numpy as np
from PIL import Image

from stego.attacks.channel import Channel
from stego.formats.coder import Candidate
from stego.formats.file.alignment import compared
from stego.formats.file.canvas import Canvas
from stego.formats.file.dither import Dither
from stego.formats.file.format import MIN_SIDE, Form
from stego.formats.file.frame import MAX_FRAME_BYTES
from stego.formats.file.header import header_for, measure_header, sturdy_step
from stego.formats.file.plan import COARSE, FINE, at_error, measured_budget, widest_grid
from stego.formats.file.reader import readings
from stego.images.arrays import luma_planes
from stego.runtime.contract import Runtime
from stego.secrets import File, Recovery
from stego.signal.code import Bits, Logits
from stego.signal.long_code import EFFICIENCY, decode_bytes, encode_bytes, fits, information

# Fainter than this, the header and the rounding to 8 bits leave the secret no margin.
_LEAST_ERROR = 0.9
_ERROR_FACTORS = (1, 1.2, 1.8, 3.5)
# On a stretched grid the noise is uneven, and costs more than white noise of its size.
_UNEVEN = 1.3
# The trained nets can beat the estimate of the room, but not by this much.
_HOPELESS = 2.0
# Past this share of the capacity, the least difference on the real way would lose a secret.
_MOST_SHARE = EFFICIENCY + 0.015
# The capacity differs a little from one secret to the next.
_PROMISED = 0.97
_HEADER_BOOSTS = (1, 1.5, 2.2)
# Boosted to more than this many times its usual limit of the error, it leaves the secret none.
_HEADER_CEILING = 3
# Of a channel's attacks. The harshest come first, and trials meet the rest.
_PLANNED_FOR = 3
# With fewer pixels, too few of the smallest grid's carriers are left.
_LEAST_ARRIVING_SIDE = MIN_SIDE // 3
# The shares of the estimated room that are tried. The code loses most at its highest rates.
_ROOM_SHARES = (1, 0.8, 0.4)


class GridWriter:
    """Writes on one grid. `error` is the mean square error that the strength allows."""

    def __init__(
        self, runtime: Runtime, canvas: Canvas, channel: Channel, error: float, grid: Form
    ) -> None:
        self._runtime, self._canvas, self._channel, self._error = runtime, canvas, channel, error
        probe, self._useful = canvas.with_noise(grid, error)
        sent, noise, self._header_noise = measure_header(luma_planes(probe)), np.zeros(1), 0.0
        planned_for = min(len(channel.attacks) or 1, _PLANNED_FOR)
        for arrival in islice(channel.arrivals(channel.saved(probe)), planned_for):
            shifts, header_noise = compared(sent, luma_planes(arrival)[0])
            budget = measured_budget(grid, probe, arrival, shifts if grid.cells else None)
            noise = np.maximum(noise, budget.noise)
            self._header_noise = max(self._header_noise, header_noise)
        cost = (_UNEVEN if grid.cells else 1) / max(self._useful, 0.1)
        self._budget = budget._replace(noise=cost * noise)
        self._lost_header_step, self._has_lost_header = 0.0, False

    @cached_property
    def capacity(self) -> float:
        """The bytes that an ideal code would deliver in the widest form, by the worst way."""
        if self._budget.room(self._error) < 1:
            return 0
        form = self._budget.widest(self._error, MAX_FRAME_BYTES)
        count = form.raw_bits(self._canvas.size)
        bits = np.random.default_rng(0).integers(2, size=count, dtype="B")

        for container in self._containers(form, 1, bits, self._error):
            least = math.inf
            for arrival in self._channel.arrivals(self._channel.saved(container)):
                bits_left = (information(x, bits) for x in self._logits(arrival, count, 1))
                least = min(least, max(bits_left, default=0) / 8)
                if self._has_lost_header:
                    break
            else:
                return least
        return 0

    @property
    def estimated_room(self) -> int:
        return min(MAX_FRAME_BYTES, int(EFFICIENCY * self.capacity))

    def proven_room(self, too_many: int) -> int:
        """Returns a little less than a frame that has been seen to come back."""
        most = min(self.estimated_room, _PROMISED * too_many)
        for length in filter(None, (int(share * most) for share in _ROOM_SHARES)):
            frame = np.random.default_rng(0).bytes(length)
            for container, read_back, *_ in self.candidates(frame, Recovery(File.kind)):
                if read_back and self._channel.recovery(self._channel.saved(container), read_back):
                    return int(_PROMISED * length)
        return 0

    def candidates(self, frame: bytes, recovery: Recovery) -> Iterator[Candidate]:
        """`recovery` is what the frame gives, if it comes back."""
        if len(frame) > min(MAX_FRAME_BYTES, _HOPELESS * self._budget.room(self._error)):
            return
        widest = self._budget.widest(self._error, MAX_FRAME_BYTES).raw_bits(self._canvas.size)
        for number, plan in enumerate(dict.fromkeys(self._plans(len(frame)))):
            # The capacity costs one trial, and spares the rest in forms that are like the widest.
            is_wide = plan[0].raw_bits(self._canvas.size) > widest / 4
            if not (number and is_wide and len(frame) > self.capacity):
                yield from self._in_form(frame, recovery, *plan)

    def filling(self, frame: bytes, recovery: Recovery, room: int) -> Iterator[Candidate]:
        """For a frame that was made to fill `room`, which the widest form is likeliest to hold."""
        if len(frame) > self.capacity / 2:
            widest = self._budget.widest(self._error, room)
            yield from self._in_form(frame, recovery, widest, self._error)
        yield from self.candidates(frame, recovery)

    def _plans(self, length: int) -> Iterator[tuple[Form, float]]:
        """The faintest first. The estimate that chose it can be wrong, as on graphics."""
        form, error = self._budget.fitted(length, self._error)
        for factor in _ERROR_FACTORS:
            yield form, min(self._error, factor * max(error, _LEAST_ERROR))
        yield form, self._error
        widest = self._budget.widest(self._error, MAX_FRAME_BYTES)
        yield widest, self._error
        # The code fails on very noisy carriers, however many. Fewer get a larger step.
        fewer = widest._replace(carriers=(math.ceil(widest.carriers[0] / 3), 0, 0))
        yield at_error(fewer, self._error), self._error

    def _in_form(
        self, frame: bytes, recovery: Recovery, form: Form, error: float
    ) -> Iterator[Candidate]:
        if not fits(len(frame), count := form.raw_bits(self._canvas.size)):
            return
        bits = encode_bytes(frame, count)

        def with_margin(arrival: Image.Image) -> Recovery | None:
            holds = any(
                8 * len(frame) <= _MOST_SHARE * information(logits, bits)
                and decode_bytes(logits, len(frame)) == frame
                for logits in self._logits(arrival, count, len(frame))
            )
            return recovery if holds else None

        for container in self._containers(form, len(frame), bits, error):
            yield Candidate(container, with_margin)

    def _containers(
        self, form: Form, length: int, bits: Bits, error: float
    ) -> Iterator[Image.Image]:
        """Yields one for each ever sturdier header, for as long as the header is lost."""
        for boost in _HEADER_BOOSTS:
            least = boost * sturdy_step(self._header_noise, self._useful * error)
            if least > sturdy_step(math.inf, _HEADER_CEILING * error):
                return
            if least <= self._lost_header_step:
                continue
            header_of = partial(header_for, length=length, size=self._canvas.size, least=least)
            if container := self._canvas.written(form, header_of, bits, error):
                yield container
            if not (container and self._has_lost_header):
                return
            self._lost_header_step = least

    def _logits(self, arrival: Image.Image, count: int, length: int) -> Iterator[Logits]:
        self._has_lost_header = True
        for reading in readings(self._runtime, arrival, self._canvas.dither):
            if (len(reading.logits), reading.length) == (count, length):
                self._has_lost_header = False
                yield reading.logits


def grid_writers(
    runtime: Runtime, channel: Channel, error: float, dither: Dither
) -> Iterator[GridWriter]:
    """Yields one for each grid that is worth a try, the least visible first."""
    canvas = Canvas(runtime, channel.cover, dither)
    arrivals = (channel.attacked(canvas.cover, attack) for attack in channel.attacks)
    arriving = next(arrivals, canvas.cover).size
    if min(arriving) >= _LEAST_ARRIVING_SIDE:
        for grid in dict.fromkeys(widest_grid(canvas.size, arriving, x) for x in (FINE, COARSE)):
            yield GridWriter(runtime, canvas, channel, error, grid)
