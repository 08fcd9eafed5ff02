"""Reading a container back as a receiver does, but knowing its frame."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from PIL import Image

from stego.attacks.app_chains import CHAT
from stego.attacks.channel import Channel
from stego.formats.coder import Received
from stego.formats.mark.v2.frame import Frame
from stego.formats.mark.v2.pattern import Pattern
from stego.formats.mark.v2.reader import Reader
from stego.formats.mark.v2.reading import Reading
from stego.formats.mark.views import VIEW_SIDE, view_of, view_size
from stego.images.difference import psnr
from stego.runtime.contract import Runtime
from stego.secrets import Recovery
from stego.signal.long_code import information

# A margin is the capacity that is left, against the frame's bits. The code needs about 1.2.
LEAST_MARGIN = 1.22
_WIDE_MARGIN, _SPARE_BITS = 1.5, 60
# With so much, any other frame of the form would come through too.
_AMPLE_MARGIN = 2.5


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
        self._frame, self._word = frame, frame.word
        self._ample_psnr, self.margin = math.inf, math.inf
        """The least so far."""

    @property
    def has_ample_margin(self) -> bool:
        return _AMPLE_MARGIN < self.margin < math.inf

    def recovery(self, recovery: Recovery, arrival: Image.Image) -> Recovery | None:
        may_move = self._channel.spec not in (None, CHAT) or max(self._view.size) > VIEW_SIDE
        return recovery if self._holds(arrival, may_move) else None

    def first_lost(self, specs: Sequence[str]) -> str | None:
        if not specs:
            return None
        saved = self._channel.saved(self.container)
        for spec in specs:
            arrival = next(replace(self._channel, spec=spec).arrivals(saved))
            # In place, the reader cannot tell by how much a small photo was shrunk.
            if not self._holds(
                arrival, max(self._view.size) != VIEW_SIDE and arrival.size != saved.image.size
            ):
                return spec
        return None

    def capacity(self, arrival: Image.Image) -> float:
        """Returns the bits that an ideal code would deliver."""
        reading = next(self._readings(arrival, may_move=True), None)
        return information(reading.bit_logits(), self._word) if reading else 0

    def _holds(self, arrival: Image.Image, may_move: bool) -> bool:
        """Rnet is spared a picture that is nearer the container than one with a wide margin."""
        bits, size = self._frame.form.frame_bits, self._view.size
        is_comparable = view_size(arrival.size) == size
        arrival = view_of(arrival) if is_comparable and not may_move else arrival
        nearness = psnr(view_of(arrival), self._view) if is_comparable else 0
        if nearness >= self._ample_psnr:
            return True
        best = 0.0
        for reading in self._readings(arrival, may_move):
            for logits in reading.weighings():
                best = max(best, margin := information(logits, self._word) / bits)
                is_wide = margin > _WIDE_MARGIN + _SPARE_BITS / bits
                if is_wide and nearness:
                    self._ample_psnr = nearness
                if is_wide or (
                    margin > LEAST_MARGIN
                    and self._pattern.keys.decoded(reading.form, logits) == self._frame
                ):
                    self.margin = min(self.margin, margin)
                    return True
            if not self._frame.form.is_short:
                break
        self.margin = min(self.margin, best)
        return False

    def _readings(self, arrival: Image.Image, may_move: bool) -> Iterator[Reading]:
        reader = Reader(self._runtime, Received(arrival), self._pattern)
        for placed, headers in reader.placings(may_move):
            for header in (each for each in headers.clear() if each.form == self._frame.form):
                yield Reading(self._pattern, placed, header)
