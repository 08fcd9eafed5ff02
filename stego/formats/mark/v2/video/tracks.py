"""Reading a video's exposures in one place of the picture.

A *track* is one place of the pattern. It is found once, and serves for all exposures. A *trail* is
the evidence that a track gives under one header: for each exposure, a log-likelihood ratio (LLR)
for each bit of the codeword. That is a few kilobytes, so a whole video's trails can be kept.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from stego.formats.mark.v2.decoding import ChipReading, Header, HeaderScores
from stego.formats.mark.v2.format import Form, Pattern
from stego.formats.mark.v2.levels import AlignedChips, read_from_copy
from stego.formats.mark.v2.tuning import TUNING
from stego.formats.mark.v2.video.tuning import VIDEO
from stego.images.arrays import Array
from stego.runtime.contract import Runtime
from stego.system.threads import in_threads
from stego.video.exposure import Exposure


class Trail:
    def __init__(self, form: Form) -> None:
        self.form = form
        self.llrs: dict[int, Array] = {}
        """By the exposure's number."""
        self._promised: dict[int, float] = {}

    def add(self, number: int, llrs: Array, promised: float) -> None:
        """`promised` is the LLRs' correlation with the true codeword, as the header predicts it."""
        self.llrs[number] = llrs.astype(np.float16)
        self._promised[number] = promised

    def summed(self, numbers: Iterable[int]) -> Array:
        total = np.zeros(self.form.codeword_bits, np.float32)
        for number in numbers:
            if number in self.llrs:
                total += self.llrs[number]
        return total

    def promised(self, numbers: Iterable[int]) -> float:
        return sum(self._promised.get(number, 0) for number in numbers)


class Track:
    def __init__(self, runtime: Runtime, pattern: Pattern, place: AlignedChips) -> None:
        self._runtime, self._pattern = runtime, pattern
        self.place = place
        floor = TUNING.header_weight_without_pilots
        self._weights = (floor + (1 - floor) * place.presence).astype(np.float32)
        self.trails: dict[Header, Trail] = {}
        self.is_live = False
        """Whether it has read any of the exposures that it was last given."""
        self.unread_llrs = np.zeros_like(place.llrs)
        """The sum of the chips' LLRs over the exposures that it could not read."""

    def add_trail(self, form: Form, tile_offset: tuple[int, int]) -> None:
        self.trails.setdefault(Header(form, tile_offset, z_score=0), Trail(form))

    def follow(self, exposures: Sequence[Exposure]) -> dict[int, float]:
        """Adds the exposures to the trails. Returns the header's z-score in each that has one."""
        numbers = [each.number for each in exposures]
        llrs = dict(zip(numbers, in_threads(self._llrs_of, exposures), strict=True))
        total = np.sum(list(llrs.values()), axis=0)
        self._add_trails_in(total)
        if self.unread_llrs.any():
            # A header that is too faint for these seconds may show together with earlier ones.
            self._add_trails_in(total + self.unread_llrs)
        read: dict[int, float] = {}
        for header in self.trails:
            for number, z_score in self._extend(header, llrs).items():
                read[number] = max(z_score, read.get(number, z_score))
        for number in llrs.keys() - read:
            self.unread_llrs += llrs[number]
        self.is_live = bool(read)
        return read

    def _llrs_of(self, exposure: Exposure) -> Array:
        image = exposure.image
        llrs = read_from_copy(self._runtime, self.place, image.size, image).llrs
        # Rnet has never seen a video codec's errors, so no chip may count for more than 2.
        capped: Array = 2 * np.tanh(llrs / 2) * self._weights
        return capped

    def _add_trails_in(self, llrs: Array) -> None:
        chips = replace(self.place, llrs=llrs, presence=np.ones_like(self._weights))
        for header in HeaderScores(self._pattern, chips).clear():
            if header.form.is_mark and header.z_score > VIDEO.new_header_z_score:
                self.add_trail(header.form, header.tile_offset)

    def _extend(self, header: Header, llrs: dict[int, Array]) -> dict[int, float]:
        """Works as `follow` for one trail, with each exposure's LLRs (rows, columns, chips)."""
        pattern, form = self._pattern, header.form
        reading = ChipReading(pattern, self.place, header)
        signs = reading.layout.signs * pattern.header_values(form, reading.layout)
        places = np.nonzero(signs)
        votes = {number: each[places] * signs[places] for number, each in llrs.items()}
        data_per_header = pattern.data_chips(form) / form.header_chips
        for number, each in llrs.items():
            promised = data_per_header * float(votes[number].sum())
            self.trails[header].add(number, reading.summed_by_bit(each), promised)
        z_scores = {number: _z_score(each) for number, each in votes.items()}
        faint = [number for number in votes if z_scores[number] < VIDEO.read_exposure_z_score]
        if faint and _z_score(np.sum([votes[x] for x in faint], axis=0)) < VIDEO.new_header_z_score:
            return {number: z_scores[number] for number in z_scores.keys() - faint}
        return z_scores


def _z_score(votes: Array) -> float:
    return float(votes.sum() / (np.linalg.norm(votes) + 1e-20))
