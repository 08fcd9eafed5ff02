"""Counts how often `--among` names a mark that is not in the photo.

python scripts/measure_false_names.py PHOTOS [MILLIONS_OF_IDS]

Real containers are read, and their logits are scored against millions of consecutive IDs, none of
which is theirs. Each reading gets the whole of the p-value, which a reveal shares among several.
"""

import math
import string
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, product
from pathlib import Path

import numpy as np
from PIL import Image

import stego
from stego.formats.base import ReceivedPhoto
from stego.formats.mark.v2.decoding import ChipReading, decode_frame
from stego.formats.mark.v2.format import Frame, mark_frame, pattern_of
from stego.formats.mark.v2.known_marks import KnownMarks, less_marks, p_value_of
from stego.formats.mark.v2.reader import FrameSearch
from stego.formats.mark.v2.tuning import TUNING
from stego.images.arrays import Array, image_of_levels
from stego.images.writing import through_jpeg

from tables import photos_in, print_table

MODEL = stego.load("mark-2")
KEY = "a few words"
PATTERN = pattern_of(KEY)
FORM = mark_frame(PATTERN.keys, "0000").form
TABLE_ROWS = (10, 100, 1000, 10_000)
COPIES = 10
IDS_AT_ONCE = 10_000

DECODED = "Decoded, and subtracted"
UNDECODED = "Faded or averaged, and not decoded"


def consecutive_ids() -> Iterator[str]:
    return map("".join, product(string.digits + string.ascii_letters, repeat=4))


def edited(cover: Image.Image, copies: Sequence[Image.Image]) -> Iterator[Image.Image]:
    """Yields each copy after JPEGs, faded ever further, and averaged with ever more others."""
    levels, original = np.asarray(copies, np.float32), np.asarray(cover, np.float32)
    for number, copy in enumerate(copies):
        yield from (through_jpeg(copy, quality) for quality in (90, 50))
        for share in (0.14, 0.12, 0.1):
            yield image_of_levels(original + share * (levels[number] - original))
        for count in (3, 8):
            yield image_of_levels(np.roll(levels, number, axis=0)[:count].mean(axis=0))


def logits_by_case(covers: Sequence[Image.Image]) -> dict[str, Array]:
    """Returns the logits (readings, bits) that `--among` would score."""
    cases: dict[str, list[Array]] = {DECODED: [], UNDECODED: []}
    for number, cover in enumerate(covers):
        marks = [f"#{(number * COPIES + copy) % 1000:03}" for copy in range(COPIES)]
        copies = MODEL.hide_many([cover] * COPIES, marks, KEY, survive="none")
        for image in edited(cover, copies):
            search = FrameSearch(MODEL.scheme.runtime, ReceivedPhoto(image), PATTERN)
            scores = next(search.alignments())
            reading = ChipReading(PATTERN, scores.chips, scores.likeliest(FORM, 1)[0])
            logits = reading.codeword_llrs(by_presence=True)
            if frame := decode_frame(PATTERN.keys, FORM, logits):
                cases[DECODED].append(less_marks(logits[None], [frame])[0])
            else:
                cases[UNDECODED].append(logits)
    return {case: np.stack(logits) for case, logits in cases.items()}


def tables_that_name(frame: Frame, logits: Array) -> Iterator[int]:
    """Yields the lengths of the tables in which this mark would be named."""
    for rows in TABLE_ROWS:
        p_value, _ = p_value_of(frame, logits[None], np.ones(1), rows)
        if p_value > 1000 * TUNING.naming_p_value:
            return  # A longer table only raises it.
        if p_value <= TUNING.naming_p_value:
            yield rows


def print_false_names(cases: dict[str, Array], batches: int) -> None:
    names, by_normal_tail = Counter[tuple[str, int]](), Counter[tuple[str, int]]()
    ids = consecutive_ids()
    for _ in range(batches):
        table = KnownMarks(PATTERN, list(islice(ids, IDS_AT_ONCE)))
        for case, logits in cases.items():
            z_scores = table.z_scores(FORM, logits)
            for place in np.flatnonzero(z_scores > TUNING.candidate_z_score):
                reading, mark = divmod(int(place), IDS_AT_ONCE)
                frame = table.frames[FORM][mark]
                names.update((case, rows) for rows in tables_that_name(frame, logits[reading]))
                tail = math.erfc(z_scores[reading, mark] / math.sqrt(2)) / 2
                by_normal_tail.update(
                    (case, x) for x in TABLE_ROWS if x * tail <= TUNING.naming_p_value
                )
    lines = []
    for case, rows in product(cases, TABLE_ROWS):
        tables = len(cases[case]) * batches * IDS_AT_ONCE // rows
        counts = len(cases[case]), rows, tables, names[case, rows], by_normal_tail[case, rows]
        lines.append([case, *(f"{count:,}" for count in counts)])
    titles = ["True mark", "Readings", "Rows", "Tables", "False names", "By the normal tail"]
    print_table(titles, lines)


if __name__ == "__main__":
    millions = float(sys.argv[2]) if len(sys.argv) > 2 else 10
    print_false_names(
        logits_by_case(photos_in(Path(sys.argv[1]))), round(millions * 1e6 / IDS_AT_ONCE)
    )
