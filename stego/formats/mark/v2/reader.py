"""Reading every frame that a photo holds under one key."""

from collections.abc import Iterator
from itertools import islice, product

import numpy as np

from stego.formats.coder import Received
from stego.formats.mark.v2.frame import LIST_SIZES, Frame
from stego.formats.mark.v2.pattern import Pattern
from stego.formats.mark.v2.placing import Placed, Placings
from stego.formats.mark.v2.reading import SURE_HEADER, Headers, Reading
from stego.runtime.contract import Runtime
from stego.signal.code import Logits

MOST_DECODES = 256
"""Of one photo. Each is one more list of chances for a wrong secret."""
MOST_GUESSES = MOST_DECODES * sum(LIST_SIZES)

_MOST_PLACINGS = 48
# The parts that are decoded by themselves, where copies may have been spliced: in quarters.
_SPANS = [(0, 4), (0, 2), (2, 4), (1, 3), (0, 1), (1, 2), (2, 3), (3, 4)]
# A part is another mark's if those that were read have under this share of the header's clarity.
_EXPLAINED = 0.7


class Reader:
    def __init__(self, runtime: Runtime, photo: Received, pattern: Pattern) -> None:
        self._pattern, self._placings = pattern, Placings(runtime, photo, pattern.pilots)
        self._decodes_left, self._read = MOST_DECODES, list[Placed]()
        self.tried = list[tuple[Placed, Headers]]()

    def placings(self, may_search: bool = True) -> Iterator[tuple[Placed, Headers]]:
        """Yields the likeliest first. Blur and slant are only looked for if nothing was read."""

        def found() -> Iterator[Placed]:
            yield from self._placings.in_place()
            if may_search:
                yield from self._placings.searched(known=self._read)
            if may_search and not self._read:
                moved = [each for each, _ in self.tried if not each.is_in_place]
                likeliest = [each for each, _ in self.tried[:1]] + moved[:1]
                yield from filter(None, map(self._placings.softened, likeliest))
            if may_search and not self._read:
                yield from self._placings.searched(is_slanted=True, known=self._read)

        for placed in islice(found(), _MOST_PLACINGS):
            self.tried.append((placed, Headers(self._pattern, placed)))
            yield self.tried[-1]

    def frames(self, may_search: bool = True) -> Iterator[tuple[Reading, Frame]]:
        for placed, headers in self.placings(may_search):
            found = list(self._frames_of(placed, headers))
            is_missed = not found and any(x.deviations > SURE_HEADER for x in headers.clear())
            if is_missed and (again := self._placings.at_own_size(placed)):
                found = list(self._frames_of(again, Headers(self._pattern, again)))
            self._read += [placed] * bool(found)
            yield from found

    def _frames_of(self, placed: Placed, headers: Headers) -> Iterator[tuple[Reading, Frame]]:
        for reading in (Reading(self._pattern, placed, header) for header in headers.clear()):
            if not reading.could_decode(reading.header.deviations):
                continue
            # All chips alike, and then as if the photo had other pictures around it.
            decoded = (self._decoded(reading, logits) for logits in reading.weighings())
            frames = [*filter(None, [next(filter(None, decoded), None)])]
            if reading.form.is_mark and reading.header.deviations > SURE_HEADER:
                self._add_spliced(reading, frames)
            yield from ((reading, frame) for frame in frames)

    def _add_spliced(self, reading: Reading, frames: list[Frame]) -> None:
        """Copies of a photo share their header, which so shows where a mark is left to read."""
        sync = reading.sync_agreement()
        heard, noise = sync.sum(axis=-1), np.square(sync).sum(axis=-1)
        ratio = reading.form.sync_chips / self._pattern.data_chips(reading.form)
        explained = sum((reading.agreement(x.word).sum(axis=-1) for x in frames), 0 * heard)
        for spans in list(product(_SPANS, repeat=2))[1:]:
            rows, columns = (
                slice(first * side // 4, last * side // 4)
                for (first, last), side in zip(spans, heard.shape, strict=True)
            )
            total, deviation = heard[rows, columns].sum(), noise[rows, columns].sum() ** 0.5 + 1e-9
            left = (_EXPLAINED * total - ratio * explained[rows, columns].sum()) / deviation
            if left > 1 and reading.could_decode(total / deviation - 1):
                frame = self._decoded(reading, reading.bit_logits((rows, columns)))
                if frame and frame not in frames:
                    frames.append(frame)
                    explained += reading.agreement(frame.word).sum(axis=-1)

    def _decoded(self, reading: Reading, logits: Logits) -> Frame | None:
        self._decodes_left -= 1
        return self._pattern.keys.decoded(reading.form, logits) if self._decodes_left >= 0 else None
