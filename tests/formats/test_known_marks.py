"""The p-values of `--among`."""

import math

import numpy as np
import pytest

import stego
from stego.formats.mark.v2.format import mark_frame, pattern_of
from stego.formats.mark.v2.known_marks import KnownMarks, less_marks, p_value_of
from stego.signal.polar import PolarCode, polarisation_weights

from helpers import photo

PATTERN = pattern_of("K")


def signs_of(mark):
    return 2 * mark_frame(PATTERN.keys, mark).codeword.astype("f") - 1


@pytest.mark.parametrize("scale", [0.1, 1, 8])
def test_the_likelihood_ratios_of_all_words_have_a_mean_of_one_for_any_logits(scale):
    code = PolarCode(8, polarisation_weights(64))
    words = [code.encode(bytes([number])) for number in range(256)]
    noise = np.random.default_rng(0).standard_t(2, 64)
    logits = scale * np.stack([noise, 2.0 * words[77] - 1, words[3] - 1.0 * words[200] + noise])
    ratios = np.exp([code.log_likelihood_ratios(logits, word) for word in words])
    assert ratios.mean(axis=0) == pytest.approx(1)
    assert ratios[77, 1] == ratios[:, 1].max()


def test_a_word_that_correlates_with_another_clients_is_not_named():
    marks = [str(number) for number in range(2000, 6000)]
    table, own = KnownMarks(PATTERN, marks), np.stack([signs_of(str(n)) for n in range(1000, 1500)])
    [(form, frames)] = table.frames.items()
    z_scores = table.z_scores(form, own)
    # In tables of ten, the normal tail would name dozens of these, where 0.2 are allowed.
    normal_names = np.argwhere(z_scores > 5.2)
    assert 10 * math.erfc(5.2 / 2**0.5) / 2 < 1e-6
    assert len(normal_names) >= 3
    for row, column in normal_names:
        assert p_value_of(frames[column], own[[row]], np.ones(1), 10)[0] > 1e-6


def test_a_faint_mark_is_named_under_a_clear_one_once_that_is_subtracted():
    clear, faint = (mark_frame(PATTERN.keys, mark) for mark in ("1019", "2601"))
    noise = np.random.default_rng(0).normal(size=clear.form.codeword_bits)
    logits = (5 * signs_of("1019") + 0.3 * signs_of("2601") + noise)[None]
    assert p_value_of(faint, logits, np.ones(1), 1000)[0] > 0.01
    assert p_value_of(faint, less_marks(logits, [clear]), np.ones(1), 1000)[0] < 1e-6


def test_only_a_decoded_mark_of_the_table_gets_a_p_value():
    table = KnownMarks(PATTERN, ["a", "b"])
    assert 0 < table.p_value_of_decoded(mark_frame(PATTERN.keys, "b")) < 1e-15
    assert table.p_value_of_decoded(mark_frame(PATTERN.keys, "c")) is None


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:in this cover")
def test_a_photo_whose_mark_is_not_in_the_table_names_nobody_else():
    marks, table = stego.load("mark-2"), [str(number) for number in range(2596, 2606)]
    for key in (None, "K"):
        container = marks.hide(photo(10, (384, 256)), "1019", key=key, survive="none")
        found = stego.reveal_all(container, key, marks, table)
        assert [(each.secret, each.p_value) for each in found] == [("1019", None)]
