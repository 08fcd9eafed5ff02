"""Naming a known mark by correlation, which needs far less of it than decoding does."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from stego.formats.mark.v2.forms import Form
from stego.formats.mark.v2.frame import Frame
from stego.formats.mark.v2.pattern import Pattern
from stego.formats.mark.v2.placing import Placed
from stego.formats.mark.v2.reading import CLEAR_HEADER, Headers, Reading
from stego.images.arrays import Array

NAMING_P_VALUE = 1e-6

_MOST_PLACES, _DOUBTFUL_PLACES = 6, 2
_MOST_NAMED = 32
_MARKS_AT_ONCE = 2048


class Table:
    """Known marks, as code words."""

    def __init__(self, pattern: Pattern, marks: Sequence[str]) -> None:
        self.frames = defaultdict[Form, list[Frame]](list)
        for frame in map(pattern.keys.mark_frame, dict.fromkeys(marks)):
            self.frames[frame.form].append(frame)
        self._words = {
            form: form.code.encode_all([frame.content for frame in frames])
            for form, frames in self.frames.items()
        }

    def scores(self, form: Form, logits: Array) -> Array:
        """Returns (readings, marks) in deviations, for logits (readings, bits).

        A mark that is not there has a word of random signs, whatever else the photo holds.
        """
        words, starts = self._words[form], range(0, len(self.frames[form]), _MARKS_AT_ONCE)
        ones = np.hstack([logits @ words[:, n : n + _MARKS_AT_ONCE].astype("f") for n in starts])
        sums, norms = logits.sum(axis=1), np.linalg.norm(logits, axis=1) + 1e-20
        scores: Array = (2 * ones - sums[:, None]) / norms[:, None]
        return scores


table_of = lru_cache(maxsize=1)(Table)


def named(
    pattern: Pattern, marks: tuple[str, ...], placings: Sequence[tuple[Placed, Headers]]
) -> Iterator[tuple[Reading, Frame, float]]:
    """Yields each mark whose p-value, times the number of all scores, is low enough."""
    table = table_of(pattern, marks)
    readings = {form: list(_readings(pattern, form, placings)) for form in table.frames}
    tests = sum(len(table.frames[form]) * len(each) for form, each in readings.items())
    for form, own in readings.items():
        logits = np.stack([each.bit_logits(is_weighed=True) for each in own])
        left = np.arange(len(own))
        for _ in range(_MOST_NAMED):
            scores, found = table.scores(form, logits[left]), []
            for row, best, score in zip(
                left, scores.argmax(axis=1), scores.max(axis=1), strict=True
            ):
                if (p_value := _p_value(float(score), tests)) <= NAMING_P_VALUE:
                    frame = table.frames[form][best]
                    yield own[row], frame, p_value
                    # Taken away, it no longer drowns a fainter one.
                    signs, sizes = 2.0 * frame.word - 1, np.abs(logits[row])
                    logits[row] -= signs * sizes * (signs @ logits[row]) / sizes.sum()
                    found.append(row)
            if not len(left := np.array(found, int)):
                break


def _readings(
    pattern: Pattern, form: Form, placings: Sequence[tuple[Placed, Headers]]
) -> Iterator[Reading]:
    for placed, headers in placings:
        for number, header in enumerate(headers.likeliest(form, _MOST_PLACES)):
            if number < _DOUBTFUL_PLACES or header.deviations > CLEAR_HEADER:
                yield Reading(pattern, placed, header)


def _p_value(deviations: float, tests: int) -> float:
    """Never 0, which a float would make of a clear mark's."""
    return min(1, max(1e-300, tests * math.erfc(deviations / math.sqrt(2)) / 2))
