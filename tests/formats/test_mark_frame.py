import hashlib
import uuid
from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stego.errors import InputError, Locked, NothingFound
from stego.formats.mark.v1 import frame as mark
from stego.formats.mark.v1.frame import encode_frame, frames_in, marks_in, pack_mark
from stego.secrets import Mark
from stego.signal.polar import LIST_SIZE, PolarCode, polarisation_weights

UUID = str(uuid.UUID(int=0xFEDCBA9876543210 << 60))


def received(bits, deviation=0.1, seed=0):
    """The logits after a Gaussian channel."""
    noise = np.random.default_rng(seed).normal(0, deviation, len(bits))
    return (2 * (2.0 * bits - 1 + noise) / deviation**2).astype(np.float32)


def decode_mark(readings, key=None):
    findings = list(marks_in(readings, key))
    for finding in findings:
        if isinstance(finding, Mark):
            return finding.value
    raise findings[0]


def logits_of(text, key=None, **channel):
    return received(encode_frame(pack_mark(text, key)), **channel)


@settings(max_examples=12)
@given(st.text(min_size=1, max_size=32).filter(lambda text: len(text.encode()) <= 32))
def test_any_text_comes_back_exactly(text):
    assert decode_mark([logits_of(text)]) == text


@pytest.mark.parametrize(
    ("text", "key"),
    [("\0", None), ("ÿ" * 16, None), (UUID, None), ("a\0\0", "clé"), (UUID.upper(), "clé")],
)
def test_padding_and_forms_change_no_text(text, key):
    assert decode_mark([logits_of(text, key)], key) == text


def test_a_uuid_costs_16_bytes_and_a_key_8():
    assert len(pack_mark(UUID)) == len(pack_mark(UUID.upper())) == len(pack_mark("x" * 16)) == 22
    for text in ("x" * 4, "x" * 32):
        assert len(pack_mark(text, "clé")) == len(pack_mark(text)) + 8


def test_a_uuids_digits_alone_stay_as_they_were_typed():
    digits = UUID.replace("-", "")
    assert decode_mark([logits_of(digits)]) == digits


@pytest.mark.parametrize(
    ("text", "message"),
    [("é" * 17, "has 34 bytes"), (f"{{{UUID}}}", "has 38 bytes"), ("", "empty")],
)
def test_a_text_that_does_not_fit_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        pack_mark(text)


def test_a_key_hides_the_text_and_no_other_opens_it():
    assert b"ANN" not in pack_mark("ANN-0042", "clé")
    for hidden_with, tried, cause in [
        ("clé", None, "needs a key"),
        ("clé", "cle", "key is wrong"),
        (None, "clé", "has none"),
    ]:
        with pytest.raises(Locked, match=cause):
            decode_mark([logits_of("ANN-0042", hidden_with)], tried)


def test_a_keyed_text_that_was_changed_is_refused_though_its_check_is_mended():
    frame = pack_mark("ANN-0042", "clé")
    body = frame[:15] + bytes([frame[15] ^ 1])
    forged = received(encode_frame(body + mark._tail(1, body)))
    assert list(frames_in(forged))
    with pytest.raises(Locked):
        decode_mark([forged], "clé")


def test_a_locked_mark_does_not_hide_an_open_one():
    assert decode_mark([logits_of("one", "clé"), logits_of("two")]) == "two"


@pytest.mark.parametrize(("length", "deviation"), [(4, 2.1), (16, 1.55), (32, 1.2)])
def test_a_shorter_text_outlasts_more_noise(length, deviation):
    text = "x" * length
    for seed in range(5):
        assert decode_mark([logits_of(text, deviation=deviation, seed=seed)]) == text
    with pytest.raises(NothingFound):
        decode_mark([logits_of(text, deviation=2 * deviation)])


@pytest.mark.parametrize("level", [0, 5, -5])
def test_even_logits_hold_no_mark(level):
    with pytest.raises(NothingFound):
        decode_mark([np.full(mark.RAW_BITS, level, np.float32)])


def test_a_reveal_checks_so_few_frames_that_a_wrong_one_passes_once_in_2_to_the_33(monkeypatch):
    checks, tail = count(), mark._tail
    monkeypatch.setattr(mark, "_tail", lambda *frame: (next(checks), tail(*frame))[1])
    with pytest.raises(NothingFound):
        decode_mark(received(np.full(mark.RAW_BITS, 0.5), 1, seed) for seed in count())
    assert 1000 < next(checks) < 2 ** (mark.CHECK_BITS - 33)


def test_the_list_holds_words_that_its_first_guess_misses():
    code, data = PolarCode(176, polarisation_weights(1024)), bytes(range(22))
    lists = [code.decode(received(code.encode(data), 1.85, seed)) for seed in range(20)]
    assert {len(set(each)) for each in lists} == {LIST_SIZE}
    assert sum(data in each for each in lists) > sum(data == each[0] for each in lists) > 0


def test_the_format_never_changes():
    texts = [("x" * size, None) for size in (1, 8, 12, 16, 20, 24, 32)]
    words = (encode_frame(pack_mark(*each)) for each in [*texts, (UUID, None), ("é" * 16, "clé")])
    assert hashlib.sha256(b"".join(map(bytes, words))).hexdigest()[:16] == "ee97ab191e30b5a3"
