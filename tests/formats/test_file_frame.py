"""The file layer: frames, and the long code."""

import lzma
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stego
from stego.formats.file import frame as frames
from stego.formats.file.frame import seal, unseal
from stego.formats.payload import Kind, Payload, packed
from stego.images.writing import encode
from stego.secrets import MAX_SECRET_BYTES
from stego.signal import keys
from stego.signal.long_code import EFFICIENCY, decode_bytes, encode_bytes, information
from stego.system.files import safe_name

from helpers import photo

REPEATED = st.builds(bytes.__mul__, st.binary(max_size=20), st.integers(0, 500))
PAYLOADS = st.builds(
    Payload, st.sampled_from(Kind), st.binary() | REPEATED, st.binary(max_size=255)
)
KEYS = st.none() | st.text(min_size=1)


@pytest.fixture(autouse=True)
def _quick_keys(monkeypatch):
    monkeypatch.setattr(keys, "_SCRYPT_COST", 2)


def heard(bits, deviation):
    """The logits of bits that are sent as -1 and 1 through Gaussian noise."""
    noise = np.random.default_rng(0).normal(0, deviation, len(bits))
    return (2 * (2.0 * bits - 1 + noise) / deviation**2).astype("f")


@given(PAYLOADS, KEYS)
def test_a_frame_gives_back_its_payload_and_is_as_long_as_foretold(payload, key):
    frame = seal(body := packed(payload), key)
    assert unseal(frame, key) == payload
    assert len(frame) == frames.frame_size(body, key is not None)
    assert len(body) <= 2 + len(payload.name) + len(payload.content)


@given(PAYLOADS, KEYS, st.integers(0, 10**6), st.integers(1, 255))
def test_a_damaged_or_shortened_frame_is_none(payload, key, place, change):
    frame = bytearray(seal(packed(payload), key))
    assert unseal(bytes(frame[: place % len(frame)]), key) is None
    frame[place % len(frame)] ^= change
    assert unseal(bytes(frame), key) is None


@pytest.mark.parametrize(("hidden_with", "given_key"), [("a", "b"), ("a", None), (None, "a")])
def test_another_key_is_told_apart(hidden_with, given_key):
    with pytest.raises(stego.Locked):
        unseal(seal(packed(Payload(Kind.BYTES, b"plan")), hidden_with), given_key)


def test_a_key_hides_the_name_and_the_content_anew_each_time():
    body = packed(Payload(Kind.BYTES, b"the plan", b"plan.txt"))
    assert b"plan" in seal(body, None)
    assert b"plan" not in seal(body, "k")
    assert seal(body, "k")[20:] != seal(body, "k")[20:]


@given(st.binary(max_size=40), st.sampled_from([b"", b"\0", b"\1", b"\2", b"\x21", b"\x13"]))
def test_a_body_that_lies_gives_a_payload_within_it_or_nothing(rest, start):
    try:
        payload = unseal(seal(start + rest, None), None)
    except stego.NothingFound:
        return
    assert len(payload.name) == (start + rest)[1]
    assert payload.kind in Kind


@pytest.mark.parametrize("way", [1, 2])
def test_a_bomb_is_not_unpacked_past_the_limit(way):
    zeros = bytes(MAX_SECRET_BYTES + 1)
    filters = [{"id": lzma.FILTER_LZMA2, "preset": 0}]
    bomb = zlib.compress(zeros, 1, -15) if way == 1 else lzma.compress(zeros, 3, filters=filters)
    with pytest.raises(stego.NothingFound, match="unpacks past 16,777,216 bytes"):
        unseal(seal(bytes([way, 0]) + bomb, None), None)
    with pytest.raises(stego.InputError, match="limit of 16,777,216 bytes"):
        packed(Payload(Kind.BYTES, zeros))


def test_an_avifs_boxes_cost_little():
    content = encode(photo(0, (200, 120)), "AVIF", quality=40, speed=10)
    assert len(packed(Payload(Kind.AVIF, content))) < len(content) - 200


@given(st.text() | st.sampled_from(["../a", "C:a", "a\\..", "/", "..", "NUL.txt", "é" * 300]))
def test_any_name_becomes_one_plain_name(name):
    safe = safe_name(name)
    assert not set(safe) & set("/\\:\0\n\x1b")
    assert safe not in (".", "..")
    assert not safe.upper().startswith("NUL.")
    assert len(safe.encode()) <= 240


@settings(max_examples=12)
@given(st.binary(min_size=1, max_size=300), st.integers(4_000, 140_000))
def test_bytes_come_back_through_noise_at_any_rate(data, raw_bits):
    assert decode_bytes(heard(encode_bytes(data, raw_bits), 0.5), len(data)) == data


@pytest.mark.parametrize("deviation", [0.6, 0.8, 1.0])
def test_the_code_delivers_the_share_of_capacity_that_is_counted_on_and_no_more_than_all(deviation):
    chance = np.random.default_rng(1)
    bits = chance.integers(2, size=100_000)
    capacity = information(heard(bits, deviation), bits) / 8
    for share, is_decoded in [(EFFICIENCY, True), (1.02, False)]:
        data = chance.bytes(int(share * capacity))
        decoded = decode_bytes(heard(encode_bytes(data, len(bits)), deviation), len(data))
        assert (decoded == data) == is_decoded
