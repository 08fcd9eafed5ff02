"""mark-2's frame, pattern and header, none of which needs nets."""

import hashlib
import uuid
from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stego.formats.mark.v2.binding import binding_values
from stego.formats.mark.v2.forms import FORMS, MOST_SYNC_CHIPS, Form
from stego.formats.mark.v2.frame import Frame
from stego.formats.mark.v2.pattern import TILE, TORUS, pattern_of
from stego.formats.mark.v2.placing import Placed
from stego.formats.mark.v2.reading import Headers, Reading

from stego.errors import NothingFound
from stego.formats.mark.v2 import reader
from stego.formats.mark.v2.format import CHIPS, RAW_BITS
from stego.formats.payload import packed, payload_of
from stego.secrets import File, Mark, Text
from stego.signal.rectangles import best_rectangle

UUID = str(uuid.UUID(int=0xFEDCBA9876543210 << 60))
KEYS = st.sampled_from([None, "k"])
MARKS = st.text(min_size=1, max_size=32).filter(lambda text: len(text.encode()) <= 32)


def placed_with(pattern, header_form, frame, corner=(0, 0), shape=(40, 50), deviation=1.0):
    """Chips after a Gaussian channel, of which the reader knows only the place in the tile."""
    layout = pattern.layout(frame.form, corner, shape)
    header = pattern.headers[FORMS.index(header_form)][layout.ranks % MOST_SYNC_CHIPS]
    values = np.where(
        layout.ranks < header_form.sync_chips, header, (2.0 * frame.word - 1)[layout.bit_numbers]
    )
    noise = np.random.default_rng(0).normal(0, deviation, values.shape)
    logits = (2 * (values * layout.signs + noise) / deviation**2).astype("f")
    cells, presence = np.zeros((shape[0] // 2, shape[1] // 2)), np.ones((*shape, 1), "f")
    known = corner[0] % TILE, corner[1] % TILE
    return Placed(logits, cells, presence, known, np.eye(3), False, 1, np.zeros(2), polarity=1)


def frames_in(pattern, placed):
    own = reader.Reader(None, None, pattern)
    return [frame for _, frame in own._frames_of(placed, Headers(pattern, placed))]


@given(MARKS | st.sampled_from([UUID, UUID.upper(), "ÿ" * 16, "a\0\0", "x" * 17]), KEYS)
def test_any_mark_comes_back_exactly(text, key):
    keys = pattern_of(key).keys
    assert keys.secret_in(keys.mark_frame(text)) == Mark(text)


@given(
    st.builds(Text, st.text(min_size=1)) | st.builds(File, st.binary(max_size=300), st.just("a.b")),
    KEYS,
)
def test_any_text_or_file_comes_back_exactly(secret, key):
    keys = pattern_of(key).keys
    assert keys.secret_in(keys.payload_frame(packed(payload_of(secret)))) == secret


@given(st.integers(0, 8 * 25 - 1), st.booleans(), KEYS)
def test_a_frame_with_any_bit_changed_is_refused(bit, is_mark, key):
    keys = pattern_of(key).keys
    frame = keys.mark_frame("x" * 16) if is_mark else keys.payload_frame(bytes(9))
    changed = (int.from_bytes(frame.content) ^ 1 << bit).to_bytes(len(frame.content))
    assert keys.body_of(frame) is not None
    assert keys.body_of(Frame(frame.form, changed)) is None


@given(st.sampled_from(FORMS[:14]), st.binary(min_size=32, max_size=32))
def test_whatever_a_stranger_seals_is_a_secret_or_nothing(form, body):
    keys = pattern_of(None).keys
    try:
        secret = keys.secret_in(keys.sealed(form, body[: form.body_bytes]))
    except NothingFound:
        return
    assert isinstance(secret, Mark) == form.is_mark


def test_a_keyed_text_gets_a_new_frame_each_time_and_a_mark_the_same():
    keys = pattern_of("k").keys
    assert keys.payload_frame(b"noon") != keys.payload_frame(b"noon")
    assert keys.mark_frame("noon") == keys.mark_frame("noon")
    assert b"noon" not in keys.mark_frame("noon").content
    assert pattern_of(None).keys.body_of(keys.mark_frame("noon")) is None
    assert keys.mark_frame("x" * 16).form.raw_bits == RAW_BITS


@settings(max_examples=12)
@given(st.tuples(*[st.integers(0, TILE * TORUS - 1)] * 2), st.integers(0, 600), KEYS)
def test_any_part_of_the_pattern_tells_its_place_and_its_form(corner, length, key):
    pattern = pattern_of(key)
    frame = pattern.keys.payload_frame(bytes(length))
    placed = placed_with(pattern, frame.form, frame, corner, deviation=1.5)
    header = next(Headers(pattern, placed).clear())
    assert header[:2] == (frame.form, (corner[0] // TILE, corner[1] // TILE))
    assert frames_in(pattern, placed) == [frame]


@settings(max_examples=10)
@given(st.sampled_from(FORMS))
def test_a_header_that_lies_gives_nothing(claimed):
    pattern = pattern_of(None)
    frame = pattern.keys.payload_frame(b"noon")
    placed = placed_with(pattern, claimed, frame)
    assert next(Headers(pattern, placed).clear()).form == claimed
    assert frames_in(pattern, placed) == [frame] * (claimed == frame.form)


def test_another_key_hears_no_header():
    frame = pattern_of("k").keys.mark_frame("noon")
    placed = placed_with(pattern_of("k"), frame.form, frame)
    assert max(x.deviations for x in Headers(pattern_of("k"), placed).clear()) > 30
    assert max((x.deviations for x in Headers(pattern_of(None), placed).clear()), default=0) < 5.5


def test_a_reader_stops_decoding_at_its_limit(monkeypatch):
    pattern, checks = pattern_of(None), count()
    frame = pattern.keys.mark_frame("abc")
    placed, own = placed_with(pattern, frame.form, frame), reader.Reader(None, None, pattern)
    reading = Reading(pattern, placed, next(Headers(pattern, placed).clear()))
    monkeypatch.setattr(pattern.keys, "body_of", lambda _: (next(checks) and None) or None)
    for _ in range(reader.MOST_DECODES + 20):
        assert own._decoded(reading, reading.bit_logits()) is None
    assert next(checks) == 32 * reader.MOST_DECODES


@pytest.mark.parametrize("length", [60, 2000])
def test_the_code_works_at_four_fifths_of_the_capacity(length):
    keys, random = pattern_of(None).keys, np.random.default_rng(0)
    frame = keys.payload_frame(random.bytes(length))
    # At such rates, signs carry all but 1% of what Shannon's formula allows.
    deviation = (4 ** (frame.form.frame_bits / frame.form.raw_bits / 0.78) - 1) ** -0.5
    noisy = (
        (2.0 * frame.word - 1 + random.normal(0, deviation, (5, len(frame.word))))
        * 2
        / deviation**2
    )
    assert sum(keys.decoded(frame.form, each) == frame for each in noisy) >= 4


def test_a_crop_holds_each_bit_about_equally_often():
    layout = pattern_of(None).layout(Form(True, 16), (131, 77), (30, 30))
    counts = np.bincount(layout.bit_numbers[layout.is_data], minlength=RAW_BITS)
    assert layout.signs.shape == (30, 30, CHIPS)
    assert counts.var() < 0.5 * counts.mean()


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 99))
def test_the_best_rectangle_is_the_best_of_all(rows, columns, seed):
    scores = np.random.default_rng(seed).normal(size=(rows, columns))
    down, across = ([slice(a, b) for b in range(n + 1) for a in range(b)] for n in scores.shape)
    total, window = best_rectangle(scores)
    assert total == pytest.approx(scores[window].sum())
    assert total == pytest.approx(max(scores[y, x].sum() for y in down for x in across))


def test_the_format_never_changes():
    digest, cells = (
        hashlib.sha256(repr(FORMS).encode()),
        np.arange(400.0).reshape(20, 20) ** 2 % 251,
    )
    for pattern in map(pattern_of, (None, "k")):
        marks = map(pattern.keys.mark_frame, ["a", UUID, "é" * 16])
        others = [Frame(form, bytes(form.frame_bits // 8 - 1) + b"x") for form in FORMS[9::20]]
        for frame in [*marks, *others]:
            layout = pattern.layout(frame.form, (300, 7), (40, 40))
            bound = binding_values(pattern, frame, layout, cells).round(1) * 10
            code = frame.form.code.encode(hashlib.shake_128(b"a").digest(len(frame.content)))
            for part in (frame.word, code, *layout, bound, pattern.headers, pattern.pilots.tones):
                digest.update(np.rint(part).astype("<i4").tobytes())
        digest.update(np.rint(pattern.pilots.phases * 1e4).astype("<i4").tobytes())
    assert digest.hexdigest()[:16] == "9f386b893f1375ea"
