"""From a net's scores for its raw bits to marks, with less than one false mark in a million photos.

A *reading* is the scores from one view of the photo. A mark is *decoded* if the list decoder
proposes its frame, which is the enciphered text with a check. A mark that is too damaged for that
can still be *named*, if it is in a table of known marks. Each way gets half of the allowed chance.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from stego.formats.mark_text import text_in_body
from stego.formats.watermark.format import MarkCode
from stego.signal.code import Logits
from stego.signal.naming import correlations, p_value_of

MAX_FALSE_DECODE = 2.0**-21
"""The chance that one photo gives a mark by decoding, though it was not made with that mark."""
MAX_FALSE_NAME = 5e-7
"""The chance that one photo is matched to any absent mark of a table."""
LIST_SIZE = 128
"""The list decoder proposes this many frames of each length."""

# A mark whose correlation is below this z-score never has a p-value small enough to be named.
_CANDIDATE_Z_SCORE = 4


def llrs_of(code: MarkCode, scores: Logits) -> Logits:
    """Returns the codeword's log-likelihood ratios (LLRs), at some scale, from a reading.

    Nets are often surest of the very bits that a photo's own content has turned. So no score counts
    for more than the median one, which costs little where the scores are true LLRs.
    """
    scores = np.nan_to_num(scores).astype(np.float64)
    sizes = np.abs(scores[scores != 0])
    median = np.median(sizes) if len(sizes) else 1
    return code.codeword_llrs((scores.clip(-median, median) / median).astype(np.float32))


def decoded(code: MarkCode, llrs: Logits, readings: int = 1) -> str | None:
    """Returns the mark of one of a photo's `readings`, if the decoder finds it.

    A wrong frame passes its check once in 2^(check bits), so only so many checks may be made. Most
    wrong frames spell no text, and need none.
    """
    checks_left = int(MAX_FALSE_DECODE * 2 ** (8 * code.check_bytes)) // readings
    for polar_code in code.codes.values():
        for frame in polar_code.decode(llrs, LIST_SIZE):
            body, check = code.opened(frame)
            text = text_in_body(body)
            if text is None:
                continue
            if checks_left == 0:
                return None
            checks_left -= 1
            if not any(check):
                return text
    return None


class MarkTable:
    """Marks that a photo may hold, as codewords. Those too long for the model are left out."""

    def __init__(self, code: MarkCode, marks: Sequence[str]) -> None:
        self._code = code
        self._frames = {mark: frame for mark in marks if (frame := code.frame_of(mark))}
        self._marks_by_length = defaultdict[int, list[str]](list)
        for mark, frame in self._frames.items():
            self._marks_by_length[len(frame)].append(mark)
        self._codewords = {
            length: code.codes[length].encode_all([self._frames[mark] for mark in marks])
            for length, marks in self._marks_by_length.items()
        }

    def p_value_of_decoded(self, mark: str, readings: int) -> float | None:
        """Bounds the chance of decoding an absent mark of the table. None if it has no such row."""
        if mark not in self._frames:
            return None
        guesses = readings * LIST_SIZE
        chance = sum(
            guesses * len(marks) * math.pow(2, -8 * length)
            for length, marks in self._marks_by_length.items()
        )
        return min(chance, MAX_FALSE_DECODE)

    def named(self, llrs: Logits, readings: int) -> Iterator[tuple[str, float]]:
        """Yields each mark that the LLRs (readings so far, bits) show, with its p-value.

        `readings` is how many the photo has in all.
        """
        shares = np.full(len(llrs), 1 / readings)
        for length, marks in self._marks_by_length.items():
            codewords = self._codewords[length]
            is_candidate = correlations(codewords, llrs).max(axis=0) > _CANDIDATE_Z_SCORE
            for number in np.flatnonzero(is_candidate):
                p_value, _ = p_value_of(
                    self._code.codes[length],
                    codewords[:, number],
                    llrs,
                    shares,
                    len(self._frames),
                    MAX_FALSE_NAME,
                )
                if p_value <= MAX_FALSE_NAME:
                    yield marks[number], p_value


mark_table = lru_cache(maxsize=1)(MarkTable)
"""A batch of photos is searched for one table, which is so encoded only once."""
