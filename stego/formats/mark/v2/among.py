"""Naming a known mark by its code word, which needs far less of the mark than decoding does.

The frame of a mark that is not in the photo is a string of random bits, whatever the photo holds,
since it is encrypted under a nonce of its own. Its code word is not: the bits of a polar word
depend on each other, so its correlation with another mark's word has a tail far above the normal
one. Correlation therefore only picks the candidates. The p-value comes from a likelihood ratio
whose mean over all of the code's words is exactly 1 (an e-value). By Markov's inequality, an
absent mark reaches a ratio of N at most once in N photos.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from stego.formats.mark.v2.forms import Form
from stego.formats.mark.v2.frame import Frame
from stego.formats.mark.v2.pattern import Pattern
from stego.formats.mark.v2.placing import Placed
from stego.formats.mark.v2.reader import MOST_GUESSES
from stego.formats.mark.v2.reading import CLEAR_HEADER, SURE_HEADER, Headers, Reading
from stego.images.arrays import Array

NAMING_P_VALUE = 1e-6
CANDIDATE_Z_SCORE = 4.5
"""A mark that correlates less is far from being named, and its ratio is not worked out."""

_MOST_PLACES = 6
_DOUBTFUL_PLACES = 2
_SURE_READING_WEIGHT = 1000
_LIKELY_READING_WEIGHT = 20
# Each round of naming is a further chance of a false name, so the rounds share the p-value.
_ROUND_SHARES = (0.7, 0.15, 0.08, 0.04, 0.03)
_MARKS_AT_ONCE = 2048


class Table:
    """Known marks, as code words."""

    def __init__(self, pattern: Pattern, marks: Sequence[str]) -> None:
        self._pattern = pattern
        self._all_frames = dict.fromkeys(map(pattern.keys.mark_frame, marks))
        self.frames = defaultdict[Form, list[Frame]](list)
        for frame in self._all_frames:
            self.frames[frame.form].append(frame)
        self._words = {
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
        return len(self._all_frames) * MOST_GUESSES * 2.0**-check_bits

    def named(
        self, placings: Sequence[tuple[Placed, Headers]], decoded: Sequence[Frame]
    ) -> Iterator[tuple[Reading, Frame, float]]:
        """Yields each further mark that the photo holds, with its best reading and its p-value.

        Marks that are decoded or named are subtracted, since they would drown a fainter one.
        """
        for form, frames in self.frames.items():
            readings = list(_readings(self._pattern, form, placings))
            logits = np.stack([reading.bit_logits(is_weighed=True) for reading in readings])
            priors = np.array([_prior_weight(reading) for reading in readings])
            known = [frame for frame in decoded if frame.form == form]
            for round_share in _ROUND_SHARES:
                rest = without_marks(logits, known)
                is_candidate = self.z_scores(form, rest).max(axis=0) > CANDIDATE_Z_SCORE
                candidates = [frames[number] for number in np.flatnonzero(is_candidate)]
                shares = round_share * priors / priors.sum()
                known_before = len(known)
                for frame in candidates:
                    p_value, best = p_value_of(frame, rest, shares, len(self._all_frames))
                    if p_value <= NAMING_P_VALUE:
                        known.append(frame)
                        yield readings[best], frame, p_value
                if len(known) == known_before:
                    break

    def z_scores(self, form: Form, logits: Array) -> Array:
        """Returns each word's correlation (readings, marks) with logits (readings, bits)."""
        words, starts = self._words[form], range(0, len(self.frames[form]), _MARKS_AT_ONCE)
        unit_logits = _normalised(logits)
        signs = (2 * words[:, n : n + _MARKS_AT_ONCE].astype("f") - 1 for n in starts)
        return np.hstack([unit_logits @ each for each in signs])


table_of = lru_cache(maxsize=1)(Table)


def p_value_of(frame: Frame, logits: Array, shares: Array, table_rows: int) -> tuple[float, int]:
    """Returns a mark's p-value, allowing for the table's length, and its best reading's number.

    `logits` are (readings, bits). `shares` weigh the readings, and add up to at most 1.
    """
    # The logits are scaled to those of a mark that is just strong enough to be named.
    least_z_score = math.sqrt(2 * math.log(table_rows / NAMING_P_VALUE))
    scaled: Array = 2 * least_z_score * _normalised(logits)
    log_ratios = frame.form.code.log_likelihood_ratios(scaled, frame.word) + np.log(shares)
    log_p_value = math.log(table_rows) - np.logaddexp.reduce(log_ratios)
    return math.exp(min(0, log_p_value)), int(log_ratios.argmax())


def without_marks(logits: Array, frames: Sequence[Frame]) -> Array:
    """Returns logits (readings, bits), less their least-squares fit by these frames' words."""
    if not frames:
        return logits
    signs = 2 * np.stack([frame.word for frame in frames]).astype("f") - 1
    rest: Array = logits - logits @ np.linalg.pinv(signs) @ signs
    return rest


def _normalised(logits: Array) -> Array:
    unit_logits: Array = logits / (np.linalg.norm(logits, axis=1, keepdims=True) + 1e-20)
    return unit_logits


def _readings(
    pattern: Pattern, form: Form, placings: Sequence[tuple[Placed, Headers]]
) -> Iterator[Reading]:
    for placed, headers in placings:
        for number, header in enumerate(headers.likeliest(form, _MOST_PLACES)):
            if number < _DOUBTFUL_PLACES or header.deviations > CLEAR_HEADER:
                yield Reading(pattern, placed, header)


def _prior_weight(reading: Reading) -> float:
    """Favours a reading whose header is clear, or that lies where an unmoved mark would."""
    if reading.header.deviations > SURE_HEADER:
        return _SURE_READING_WEIGHT
    is_unmoved = reading.placed.is_in_place and reading.header.tiles == (0, 0)
    return _LIKELY_READING_WEIGHT if is_unmoved or reading.header.deviations > CLEAR_HEADER else 1
