"""Naming a known mark by its codeword, which needs far less of the mark than decoding does.

signal/naming.py has the statistics. A *reading* is one hypothesis about where the mark lies in the
photo. It gives a log-likelihood ratio (LLR) for each bit of the codeword. Marks are named in
*rounds*, each of which first subtracts those found so far. The rounds and their readings each get a
*share* of the allowed p-value.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from stego.formats.mark.v2.decoding import MAX_GUESSES, ChipReading, HeaderScores
from stego.formats.mark.v2.format import Form, Frame, Pattern, mark_frame
from stego.formats.mark.v2.tuning import TUNING
from stego.images.arrays import Array
from stego.signal import naming


class KnownMarks:
    """A table of marks that a photo may hold, as codewords."""

    def __init__(self, pattern: Pattern, marks: Sequence[str]) -> None:
        self._pattern = pattern
        self._all_frames = dict.fromkeys(mark_frame(pattern.keys, mark) for mark in marks)
        self.frames = defaultdict[Form, list[Frame]](list)
        for frame in self._all_frames:
            self.frames[frame.form].append(frame)
        self._codewords = {
            form: form.code.encode_all([frame.content for frame in frames])
            for form, frames in self.frames.items()
        }

    def p_value_of_decoded(self, frame: Frame) -> float | None:
        """Bounds the chance that the decoder guesses an absent mark of the table's nonce and tag.

        Returns None for a frame that the table does not have.
        """
        if frame not in self._all_frames:
            return None
        check_bits = 8 * (frame.form.nonce_bytes + frame.form.tag_bytes)
        return len(self._all_frames) * MAX_GUESSES * 2.0**-check_bits

    def named(
        self, alignments: Sequence[HeaderScores], decoded: Sequence[Frame]
    ) -> Iterator[tuple[ChipReading, Frame, float]]:
        """Yields each further mark that the photo holds, with its best reading and its p-value."""
        for form in self.frames:
            readings = list(_readings(self._pattern, form, alignments))
            # Parts of the photo in which no pilots show are left out, as they would only add noise.
            llrs = np.stack([reading.codeword_llrs(by_presence=True) for reading in readings])
            priors = np.array([_prior_weight(reading) for reading in readings])
            for best, frame, p_value in self.named_in(form, llrs, priors, decoded):
                yield readings[best], frame, p_value

    def named_in(
        self, form: Form, llrs: Array, priors: Array, decoded: Sequence[Frame]
    ) -> Iterator[tuple[int, Frame, float]]:
        """Works as `named` for one form, on LLRs (readings, bits), and gives a reading's number.

        Marks that are decoded or named are subtracted, since they would drown a fainter one.
        """
        known = [frame for frame in decoded if frame.form == form]
        for round_share in TUNING.naming_round_shares:
            rest = less_marks(llrs, known)
            is_candidate = self.z_scores(form, rest).max(axis=0) > TUNING.candidate_z_score
            candidates = [self.frames[form][number] for number in np.flatnonzero(is_candidate)]
            shares = round_share * priors / priors.sum()
            known_before = len(known)
            for frame in candidates:
                p_value, best = p_value_of(frame, rest, shares, len(self._all_frames))
                if p_value <= TUNING.naming_p_value:
                    known.append(frame)
                    yield best, frame, p_value
            if len(known) == known_before:
                break

    def z_scores(self, form: Form, llrs: Array) -> Array:
        """Returns each word's correlation (readings, marks) with LLRs (readings, bits)."""
        return naming.correlations(self._codewords[form], llrs)


known_marks = lru_cache(maxsize=1)(KnownMarks)
"""A batch of photos is searched for one table, which is so encoded only once."""


def p_value_of(frame: Frame, llrs: Array, shares: Array, table_rows: int) -> tuple[float, int]:
    """Returns a mark's p-value, and its best reading's number, from LLRs (readings, bits)."""
    code = frame.form.code
    return naming.p_value_of(code, frame.codeword, llrs, shares, table_rows, TUNING.naming_p_value)


def less_marks(llrs: Array, frames: Sequence[Frame]) -> Array:
    """Returns LLRs (readings, bits), less their least-squares fit by these frames' words."""
    if not frames:
        return llrs
    signs = 2 * np.stack([frame.codeword for frame in frames]).astype("f") - 1
    rest: Array = llrs - llrs @ np.linalg.pinv(signs) @ signs
    return rest


def _readings(
    pattern: Pattern, form: Form, alignments: Sequence[HeaderScores]
) -> Iterator[ChipReading]:
    for scores in alignments:
        for number, header in enumerate(scores.likeliest(form, TUNING.max_naming_offsets)):
            if (
                number < TUNING.unclear_naming_offsets
                or header.z_score > TUNING.clear_header_z_score
            ):
                yield ChipReading(pattern, scores.chips, header)


def _prior_weight(reading: ChipReading) -> float:
    """Favours a reading whose header is clear, or that lies where an unmoved mark would."""
    if reading.header.z_score > TUNING.sure_header_z_score:
        return TUNING.sure_reading_weight
    is_unmoved = reading.chips.is_unmoved and reading.header.tile_offset == (0, 0)
    is_clear = reading.header.z_score > TUNING.clear_header_z_score
    return TUNING.likely_reading_weight if is_unmoved or is_clear else 1
