"""Reading a container back as a receiver does, but knowing its frame."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np
from PIL import Image

from stego.attacks.app_chains import CHAT
from stego.attacks.channel import Channel, attacks_of
from stego.formats.coder import Received
from stego.formats.mark.v2.frame import Frame
from stego.formats.mark.v2.pattern import Pattern
from stego.formats.mark.v2.placing import Placed, Placings
from stego.formats.mark.v2.reader import Reader
from stego.formats.mark.v2.reading import Headers, Reading
from stego.formats.mark.views import VIEW_SIDE, view_of, view_size
from stego.images.arrays import Array
from stego.images.difference import psnr
from stego.runtime.contract import Runtime
from stego.secrets import Recovery
from stego.signal.long_code import information

# A margin is the capacity that is left, against the frame's bits. The code needs about 1.2.
LEAST_MARGIN = 1.22
_WIDE_MARGIN, _SPARE_BITS = 1.5, 60
# With so much, any other frame of the form would come through too.
_AMPLE_MARGIN = 2.5
# Of the places that the search finds, the likeliest first.
_MOST_SEARCHED = 8


class Trial:
    def __init__(
        self,
        runtime: Runtime,
        pattern: Pattern,
        channel: Channel,
        container: Image.Image,
        frame: Frame,
    ) -> None:
        self._runtime, self._pattern, self._channel = runtime, pattern, channel
        self.container, self._view = container, view_of(container)
        self.cover, self.form = channel.cover, frame.form
        self._frame, self._word = frame, frame.word
        self._first_reading: Reading | None = None
        self._ample_psnr, self.margin = math.inf, math.inf
        """The least so far."""

    @property
    def has_ample_margin(self) -> bool:
        return _AMPLE_MARGIN < self.margin < math.inf

    @cached_property
    def sent(self) -> Image.Image:
        """The container as an attack gets it: saved, and laid on white."""
        return self._channel.sent(self._channel.saved(self.container))[0]

    @cached_property
    def outlasts_first_arrival(self) -> bool:
        """Whether the frame comes through the harshest of the channel's attacks."""
        arrival = next(self._channel.arrivals(self._channel.saved(self.container)))
        return self.recovery(Recovery(""), arrival) is not None

    @property
    def block_strengths(self) -> Array:
        """(rows, columns): how clearly each block carries the frame, after the harshest attack."""
        if not (self.outlasts_first_arrival and self._first_reading):
            return np.ones((1, 1))
        strengths: Array = self._first_reading.agreement(self._word).sum(axis=-1)
        return strengths

    def survives(self, arrival: Image.Image, has_moved: bool) -> bool:
        """Tests an edited picture, and does not count its margin.

        One that has moved must be found by the search. Reading it in place would take as long
        again, and only succeeds by luck, as when a crop keeps the top left corner.
        """
        if not has_moved:
            return self._read(self._readings(arrival, may_move=True))[0] is not None
        found = Placings(self._runtime, Received(arrival), self._pattern.pilots).searched()
        placings = ((x, Headers(self._pattern, x)) for x in islice(found, _MOST_SEARCHED))
        return self._read(self._of_own_form(placings))[0] is not None

    def recovery(self, recovery: Recovery, arrival: Image.Image) -> Recovery | None:
        """Tests one of the channel's arrivals."""
        if self._channel.spec not in (None, CHAT):
            return recovery if self._holds(arrival, may_move=True) else None
        return recovery if self._holds_after_chat(arrival) else None

    def first_lost(self, specs: Sequence[str]) -> str | None:
        """Returns the first spec whose seeded draw loses the frame."""
        for spec in specs:
            arrival = self._channel.attacked(self.sent, attacks_of(spec)[0])
            # In place, the reader cannot tell by how much a small photo was shrunk.
            may_move = max(self._view.size) != VIEW_SIDE and arrival.size != self.container.size
            if not self._holds(arrival, may_move):
                return spec
        return None

    def capacity(self, arrival: Image.Image) -> float:
        """Returns the bits that an ideal code would deliver."""
        reading = next(self._readings(arrival, may_move=True), None)
        return information(reading.bit_logits(), self._word) if reading else 0

    def _holds_after_chat(self, arrival: Image.Image) -> bool:
        """Skips the reading if a more distorted copy has already passed easily.

        That is only sound among JPEGs of the whole photo: WebP wipes out a faint pattern with
        little error, and the error of a crop says nothing of the part that was kept.
        """
        may_move = max(self._view.size) > VIEW_SIDE
        nearness = None
        if view_size(arrival.size) == self._view.size:
            view = view_of(arrival)
            if (nearness := psnr(view, self._view)) >= self._ample_psnr:
                return True
            arrival = arrival if may_move else view
        reading, margin = self._read(self._readings(arrival, may_move))
        self.margin = min(self.margin, margin)
        self._first_reading = self._first_reading or reading
        if nearness is not None and self._is_wide(margin):
            self._ample_psnr = nearness
        return reading is not None

    def _holds(self, arrival: Image.Image, may_move: bool) -> bool:
        reading, margin = self._read(self._readings(arrival, may_move))
        self.margin = min(self.margin, margin)
        return reading is not None

    def _read(self, readings: Iterable[Reading]) -> tuple[Reading | None, float]:
        """Returns the reading that gives the frame, if one does, and the best margin."""
        best = 0.0
        for reading in readings:
            for logits in reading.weighings():
                margin = information(logits, self._word) / self.form.frame_bits
                best = max(best, margin)
                if self._is_wide(margin) or (
                    margin > LEAST_MARGIN
                    and self._pattern.keys.decoded(reading.form, logits) == self._frame
                ):
                    return reading, margin
            if not self.form.is_short:
                break
        return None, best

    def _is_wide(self, margin: float) -> bool:
        """With such a margin, decoding would only cost time."""
        return margin > _WIDE_MARGIN + _SPARE_BITS / self.form.frame_bits

    def _readings(self, arrival: Image.Image, may_move: bool) -> Iterator[Reading]:
        reader = Reader(self._runtime, Received(arrival), self._pattern)
        return self._of_own_form(reader.placings(may_move))

    def _of_own_form(self, placings: Iterable[tuple[Placed, Headers]]) -> Iterator[Reading]:
        for placed, headers in placings:
            for header in (each for each in headers.clear() if each.form == self.form):
                yield Reading(self._pattern, placed, header)
