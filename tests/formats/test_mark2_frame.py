"""mark-2's frame, pattern and header, none of which needs nets."""

import hashlib
import uuid
from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stego.errors import NothingFound
from stego.formats.mark.v2 import decoding
from stego.formats.mark.v2.decoding import ChipReading, HeaderScores, decode_frame
from stego.formats.mark.v2.format import (
    CHIPS,
    FORMS,
    MAX_HEADER_CHIPS,
    PATTERN_BLOCKS,
    TILE_BLOCKS,
    WHOLE_NET_FORM,
    BindingChips,
    Form,
    Frame,
    mark_frame,
    pattern_of,
    payload_frame,
    seal,
    secret_in,
    unseal,
)
from stego.formats.mark.v2.levels import AlignedChips
from stego.formats.mark.v2.reader import FrameSearch
from stego.formats.mark.v2.tuning import TUNING
from stego.formats.payload import packed, payload_of
from stego.secrets import File, Mark, Text
from stego.signal.rectangles import best_rectangle

UUID = str(uuid.UUID(int=0xFEDCBA9876543210 << 60))
KEYS = st.sampled_from([None, "k"])
MARKS = st.text(min_size=1, max_size=32).filter(lambda text: len(text.encode()) <= 32)


def chips_with(pattern, header_form, frame, corner=(0, 0), shape=(40, 50), deviation=1.0):
    """Chips after a Gaussian channel, of which the reader knows only the place in the tile."""
    layout = pattern.layout(frame.form, corner, shape)
    header = pattern.header_words[FORMS.index(header_form)][layout.ranks % MAX_HEADER_CHIPS]
    values = np.where(
        layout.ranks < header_form.header_chips,
        header,
        (2.0 * frame.codeword - 1)[layout.bit_numbers],
    )
    noise = np.random.default_rng(0).normal(0, deviation, values.shape)
    logits = (2 * (values * layout.signs + noise) / deviation**2).astype("f")
    cells, presence = np.zeros((shape[0] // 2, shape[1] // 2)), np.ones((*shape, 1), "f")
    known = corner[0] % TILE_BLOCKS, corner[1] % TILE_BLOCKS
    return AlignedChips(
        logits, cells, presence, known, np.eye(3), False, 1, np.zeros(2), polarity=1
    )


def frames_in(pattern, chips):
    own = FrameSearch(None, None, pattern)
    return [frame for _, frame in own._frames_in(HeaderScores(pattern, chips))]


@given(MARKS | st.sampled_from([UUID, UUID.upper(), "ÿ" * 16, "a\0\0", "x" * 17]), KEYS)
def test_any_mark_comes_back_exactly(text, key):
    keys = pattern_of(key).keys
    assert secret_in(keys, mark_frame(keys, text)) == Mark(text)


@given(
    st.builds(Text, st.text(min_size=1)) | st.builds(File, st.binary(max_size=300), st.just("a.b")),
    KEYS,
)
def test_any_text_or_file_comes_back_exactly(secret, key):
    keys = pattern_of(key).keys
    assert secret_in(keys, payload_frame(keys, packed(payload_of(secret)))) == secret


@given(st.integers(0, 8 * 25 - 1), st.booleans(), KEYS)
def test_a_frame_with_any_bit_changed_is_refused(bit, is_mark, key):
    keys = pattern_of(key).keys
    frame = mark_frame(keys, "x" * 16) if is_mark else payload_frame(keys, bytes(9))
    changed = (int.from_bytes(frame.content) ^ 1 << bit).to_bytes(len(frame.content))
    assert unseal(keys, frame) is not None
    assert unseal(keys, Frame(frame.form, changed)) is None


@given(st.sampled_from(FORMS[:14]), st.binary(min_size=32, max_size=32))
def test_whatever_a_stranger_seals_is_a_secret_or_nothing(form, body):
    keys = pattern_of(None).keys
    try:
        secret = secret_in(keys, seal(keys, form, body[: form.body_bytes]))
    except NothingFound:
        return
    assert isinstance(secret, Mark) == form.is_mark


def test_a_keyed_text_gets_a_new_frame_each_time_and_a_mark_the_same():
    keys = pattern_of("k").keys
    assert payload_frame(keys, b"noon") != payload_frame(keys, b"noon")
    assert mark_frame(keys, "noon") == mark_frame(keys, "noon")
    assert b"noon" not in mark_frame(keys, "noon").content
    assert unseal(pattern_of(None).keys, mark_frame(keys, "noon")) is None
    assert mark_frame(keys, "x" * 16).form == WHOLE_NET_FORM


@settings(max_examples=12)
@given(st.tuples(*[st.integers(0, PATTERN_BLOCKS - 1)] * 2), st.integers(0, 600), KEYS)
def test_any_part_of_the_pattern_tells_its_place_and_its_form(corner, length, key):
    pattern = pattern_of(key)
    frame = payload_frame(pattern.keys, bytes(length))
    chips = chips_with(pattern, frame.form, frame, corner, deviation=1.5)
    header = next(HeaderScores(pattern, chips).clear())
    assert header[:2] == (frame.form, (corner[0] // TILE_BLOCKS, corner[1] // TILE_BLOCKS))
    assert frames_in(pattern, chips) == [frame]


@settings(max_examples=10)
@given(st.sampled_from(FORMS))
def test_a_header_that_lies_gives_nothing(claimed):
    pattern = pattern_of(None)
    frame = payload_frame(pattern.keys, b"noon")
    chips = chips_with(pattern, claimed, frame)
    assert next(HeaderScores(pattern, chips).clear()).form == claimed
    assert frames_in(pattern, chips) == [frame] * (claimed == frame.form)


def test_another_key_hears_no_header():
    frame = mark_frame(pattern_of("k").keys, "noon")
    chips = chips_with(pattern_of("k"), frame.form, frame)
    assert max(x.z_score for x in HeaderScores(pattern_of("k"), chips).clear()) > 30
    assert max((x.z_score for x in HeaderScores(pattern_of(None), chips).clear()), default=0) < 5.5


def test_a_reader_stops_decoding_at_its_limit(monkeypatch):
    pattern, checks = pattern_of(None), count()
    frame = mark_frame(pattern.keys, "abc")
    chips, own = chips_with(pattern, frame.form, frame), FrameSearch(None, None, pattern)
    reading = ChipReading(pattern, chips, next(HeaderScores(pattern, chips).clear()))
    monkeypatch.setattr(decoding, "unseal", lambda *_: (next(checks) and None) or None)
    for _ in range(TUNING.max_decodes + 20):
        assert own._decode(reading, reading.codeword_llrs()) is None
    assert next(checks) == 32 * TUNING.max_decodes


@pytest.mark.parametrize("length", [60, 2000])
def test_the_code_works_at_four_fifths_of_the_capacity(length):
    keys, random = pattern_of(None).keys, np.random.default_rng(0)
    frame = payload_frame(keys, random.bytes(length))
    # At such rates, signs carry all but 1% of what Shannon's formula allows.
    deviation = (4 ** (frame.form.frame_bits / frame.form.codeword_bits / 0.78) - 1) ** -0.5
    noisy = (
        (2.0 * frame.codeword - 1 + random.normal(0, deviation, (5, len(frame.codeword))))
        * 2
        / deviation**2
    )
    assert sum(decode_frame(keys, frame.form, each) == frame for each in noisy) >= 4


def test_a_crop_holds_each_bit_about_equally_often():
    layout = pattern_of(None).layout(Form(True, 16), (131, 77), (30, 30))
    counts = np.bincount(layout.bit_numbers[layout.is_data], minlength=WHOLE_NET_FORM.codeword_bits)
    assert layout.signs.shape == (30, 30, CHIPS)
    assert counts.var() < 0.5 * counts.mean()


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 99))
def test_the_best_rectangle_is_the_best_of_all(rows, columns, seed):
    scores = np.random.default_rng(seed).normal(size=(rows, columns))
    down, across = ([slice(a, b) for b in range(n + 1) for a in range(b)] for n in scores.shape)
    total, window = best_rectangle(scores)
    assert total == pytest.approx(scores[window].sum())
    assert total == pytest.approx(max(scores[y, x].sum() for y in down for x in across))


def binding_values(pattern, frame, layout, cells):
    if not pattern.binds(frame.form):
        return np.zeros(layout.ranks.shape)
    chips = BindingChips(pattern, frame, layout)
    return chips.laid_out(chips.values(cells))


def test_the_format_never_changes():
    digest, cells = (
        hashlib.sha256(repr(FORMS).encode()),
        np.arange(400.0).reshape(20, 20) ** 2 % 251,
    )
    for pattern in map(pattern_of, (None, "k")):
        marks = [mark_frame(pattern.keys, text) for text in ("a", UUID, "é" * 16)]
        others = [Frame(form, bytes(form.frame_bits // 8 - 1) + b"x") for form in FORMS[9::20]]
        for frame in [*marks, *others]:
            layout = pattern.layout(frame.form, (300, 7), (40, 40))
            bound = binding_values(pattern, frame, layout, cells).round(1) * 10
            code = frame.form.code.encode(hashlib.shake_128(b"a").digest(len(frame.content)))
            for part in (
                frame.codeword,
                code,
                *layout,
                bound,
                pattern.header_words,
                pattern.pilots.tones,
            ):
                digest.update(np.rint(part).astype("<i4").tobytes())
        digest.update(np.rint(pattern.pilots.phases * 1e4).astype("<i4").tobytes())
    assert digest.hexdigest()[:16] == "9f386b893f1375ea"
