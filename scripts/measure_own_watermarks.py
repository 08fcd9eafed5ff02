"""Simulates the code that turns any nets' raw bits into a mark: how often is it right, and wrong?

python scripts/measure_own_watermarks.py [TRIALS]

No net is run. The scores that a net would give are drawn at random.
"""

import string
import sys
from collections.abc import Callable

import numpy as np

from stego.formats.mark_text import text_in_body
from stego.formats.watermark.decoding import LIST_SIZE, MarkTable, decoded, llrs_of
from stego.formats.watermark.format import MarkCode, mark_bytes
from stego.signal.code import Logits

from tables import print_table

KEY = "a few words"
RAW_BITS = (48, 64, 100, 128, 256, 512)
ERROR_RATES = (0.02, 0.04, 0.08)
TABLE_ROWS = 1000
RANDOM = np.random.default_rng(0)

# What Rnet may give for a photo without a mark.
UNMARKED: dict[str, Callable[[int], Logits]] = {
    "No bias": lambda bits: RANDOM.normal(0, 1, bits).astype("f"),
    "Nine bits in ten are 1": lambda bits: RANDOM.normal(1.28, 1, bits).astype("f"),
    "Nearly the same word each time": lambda bits: (
        np.random.default_rng(bits).choice([-2, 2], bits) + RANDOM.normal(0, 1, bits)
    ).astype("f"),
}


def random_mark(length: int) -> str:
    return "".join(RANDOM.choice(list(string.ascii_letters + string.digits), length))


def share_of_exact_marks(raw_bits: int, error_rate: float, trials: int) -> float:
    """Each bit is wrong by chance, and the scores do not tell which: the hardest case."""
    code = MarkCode(raw_bits, KEY)
    exact = 0
    for _ in range(trials):
        mark = random_mark(mark_bytes(raw_bits))
        frame = code.frame_of(mark)
        assert frame
        received = code.raw_bits(frame) ^ (RANDOM.random(raw_bits) < error_rate)
        exact += decoded(code, llrs_of(code, 2 * received.astype("f") - 1)) == mark
    return exact / trials


def false_marks(raw_bits: int, scores: Callable[[int], Logits], trials: int) -> list[str]:
    """Counts false marks, and also near misses, which are common enough to test the reasoning.

    A near miss is a proposed frame that spells a text and whose check starts with a zero byte. If
    wrong frames decipher to random bytes, one in 256 of those that spell a text is such.
    """
    texts = near_misses = decodes = names = 0
    marks = [random_mark(mark_bytes(raw_bits)) for _ in range(TABLE_ROWS)]
    code = MarkCode(raw_bits, KEY)
    table = MarkTable(code, marks)
    for _ in range(trials):
        llrs = llrs_of(code, scores(raw_bits))
        decodes += decoded(code, llrs) is not None
        names += any(table.named(llrs[None], readings=1))
        for polar_code in code.codes.values():
            for body, check in map(code.opened, polar_code.decode(llrs, LIST_SIZE)):
                if text_in_body(body):
                    texts += 1
                    near_misses += check[0] == 0
    return [f"{count:,}" for count in (decodes, names, near_misses, round(texts / 256))]


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    print_table(
        ["Raw bits", "Mark, in bytes", *(f"{rate:.0%} wrong" for rate in ERROR_RATES)],
        [
            [
                str(bits),
                str(mark_bytes(bits)),
                *(f"{share_of_exact_marks(bits, rate, trials):.1%}" for rate in ERROR_RATES),
            ]
            for bits in RAW_BITS
        ],
    )
    print_table(
        ["Raw bits", "Scores", "Decoded", "Named", "Near misses", "Expected near misses"],
        [
            [str(bits), name, *false_marks(bits, scores, trials)]
            for bits in (64, 100)
            for name, scores in UNMARKED.items()
        ],
    )
