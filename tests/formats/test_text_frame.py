import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stego import InputError, NothingFound
from stego.formats import text_frame as frame
from stego.formats.text_frame import capacity, decode_text, encode_text
from stego.signal import keys as stretching
from stego.signal.code import Code

BITS = 1280
seeds = st.integers(0, 2**32)
keys = st.none() | st.text(min_size=1)
real_cost = stretching._SCRYPT_COST


@pytest.fixture(autouse=True, scope="module")
def _cheap_keys():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stretching, "_SCRYPT_COST", 16)
        yield


def texts(most_bytes):
    whole = st.text(min_size=1, max_size=most_bytes)
    return whole.map(lambda text: text.encode()[:most_bytes].decode(errors="ignore")).filter(len)


def decoded(logits, key=None):
    return decode_text([logits], key)


def heard(bits, sureness=4.0):
    return (sureness * (2.0 * bits - 1)).astype(np.float32)


@given(st.data(), st.integers(240, 3072), keys)
def test_any_text_that_fits_comes_back(data, raw_bits, key):
    text = data.draw(texts(capacity(raw_bits, key is not None)))
    bits = encode_text(text, raw_bits, key)
    assert bits.shape == (raw_bits,)
    assert decoded(heard(bits), key) == text


@pytest.mark.parametrize(("key", "most"), [(None, 120), ("k", 110)])
@pytest.mark.slow
def test_every_length_fits_up_to_the_capacity_and_none_is_cut(key, most):
    for length in range(1, most + 1):
        text = "\0" * length
        assert decoded(heard(encode_text(text, BITS, key)), key) == text
    with pytest.raises(InputError, match=rf"has {most + 1} bytes .* holds 120, or 110 with a key"):
        encode_text("é" + "a" * (most - 1), BITS, key)


@given(st.text("abcé", min_size=32, max_size=32), keys, seeds)
def test_scattered_errors_are_corrected(text, key, seed):
    logits = heard(encode_text(text, BITS, key), 3)
    logits[np.random.default_rng(seed).choice(BITS, BITS // 25, replace=False)] *= -1
    assert decoded(logits, key) == text


@given(st.integers(0, BITS))
def test_a_lost_stretch_is_made_up_for(start):
    logits = heard(encode_text("x" * 64, BITS))
    logits[np.arange(start, start + BITS // 3) % BITS] = 0
    assert decoded(logits) == "x" * 64


def test_soft_decisions_correct_what_hard_ones_cannot():
    random, bits = np.random.default_rng(0), encode_text("x" * 64, BITS)
    logits = heard(bits)
    logits[random.choice(BITS, BITS // 5, replace=False)] *= -0.05
    assert decoded(logits) == "x" * 64
    with pytest.raises(NothingFound):
        decoded(heard(logits > 0, 1.4))


def test_a_shorter_text_outlasts_more_errors():
    flips = np.where(np.random.default_rng(0).random(BITS) < 0.15, -1, 1)
    assert decoded(heard(encode_text("short", BITS), 1.7) * flips) == "short"
    with pytest.raises(NothingFound):
        decoded(heard(encode_text("x" * 64, BITS), 1.7) * flips)


@given(seeds, keys, st.sampled_from([0, 0.1, 3, 1e30, np.inf, np.nan]), st.floats(0, 1))
def test_arbitrary_bits_hold_nothing(seed, key, sureness, share_of_ones):
    bits = np.random.default_rng(seed).random(BITS) < share_of_ones
    with pytest.raises(NothingFound):
        decoded(heard(bits, sureness), key)


@given(keys, st.data())
def test_a_changed_frame_is_refused_even_as_a_sound_word_of_the_code(key, data):
    packed = bytearray(frame.pack(b"hello", 36, key))
    packed[data.draw(st.integers(0, 35))] ^= data.draw(st.integers(1, 255))
    with pytest.raises(NothingFound):
        decoded(heard(Code(8 * 36, BITS).encode(bytes(packed))), key)


@pytest.mark.parametrize(
    ("hidden_with", "given_key", "cause"),
    [("key", "Key", "key is wrong"), ("key", None, "needs a key"), (None, "key", "has none")],
)
def test_only_the_same_key_opens_a_text(hidden_with, given_key, cause):
    with pytest.raises(NothingFound, match=cause):
        decoded(heard(encode_text("hello", BITS, hidden_with)), given_key)


def test_a_key_encrypts_afresh_each_time_and_is_the_same_however_its_accents_are_typed():
    first, second = (frame.pack(b"attack at dawn", 36, "cl\xe9") for _ in range(2))
    assert b"attack" not in first
    assert first[9:] != second[9:]
    assert frame.unpack(first, "cle\u0301") == b"attack at dawn"


@pytest.mark.parametrize(
    ("text", "raw_bits", "cause"),
    [("", BITS, "empty"), ("a\udcff", BITS, "character 2"), ("a" * 17, 240, "holds 16")],
)
def test_what_cannot_be_hidden_is_refused(text, raw_bits, cause):
    with pytest.raises(InputError, match=cause):
        encode_text(text, raw_bits)


def test_the_format_does_not_change(monkeypatch):
    words = b"".join(encode_text("a" * length, 3072).tobytes() for length in range(1, 249, 6))
    assert hashlib.sha256(words).hexdigest()[:16] == "c544d33b2d3215e2"
    monkeypatch.setattr(stretching, "_SCRYPT_COST", real_cost)
    kept = "03e85ad0ca4779dd462f8c5b56ad340d25c55be4a4f60094"
    assert frame.unpack(bytes.fromhex(kept), "key") == b"hello"
