"""Marks through any nets or method of bits."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import stego
from stego.formats.mark_text import text_in_body
from stego.formats.watermark import decoding
from stego.formats.watermark.decoding import MarkTable, decoded, llrs_of
from stego.formats.watermark.format import MarkCode, mark_bytes
from stego.signal.rate_matching import RateMatchedCode

from helpers import after, photo, psnr, reopened
from kept_containers import KEPT, WATERMARKS
from spread_spectrum import Spread, spread_nets

KEY = "a few words"
COVER = photo(3, (384, 256))


def signs(code, mark):
    return 2 * code.raw_bits(code.frame_of(mark)).astype("f") - 1


@pytest.fixture
def spread(unregister):
    stego.register_method("spread", bits=64)(Spread)
    COVER.save("cover.png")


@pytest.mark.parametrize("name", WATERMARKS)
def test_a_kept_container_is_revealed(name):
    bits, fixed_side, key, mark = WATERMARKS[name]
    assert spread_nets(bits, fixed_side).reveal(Image.open(KEPT / name), key) == mark


def test_the_raw_bits_of_a_mark_never_change():
    digest = hashlib.sha256()
    for bits in (48, 59, 60, 64, 100, 127, 128, 129, 240, 256, 420, 1024, 5000):
        for key in (None, KEY):
            code = MarkCode(bits, key)
            for length in range(1, mark_bytes(bits) + 1):
                digest.update(code.raw_bits(code.frame_of("x" * length)).tobytes())
    assert digest.hexdigest()[:16] == "30356001622b5b00"


@pytest.mark.parametrize(("bits", "room"), [(47, 0), (48, 1), (64, 2), (100, 5), (256, 18)])
def test_the_room_grows_with_the_raw_bits(bits, room):
    assert spread_nets(bits).mark_bytes == room


@pytest.mark.parametrize(("data_bits", "length"), [(32, 48), (40, 64), (64, 100), (32, 700)])
def test_a_code_of_any_length_gives_its_data_back(data_bits, length):
    code, data = RateMatchedCode(data_bits, length), bytes(range(7, 7 + data_bits // 8))
    codeword = code.encode_all([data])[:, 0]
    assert codeword.shape == (length,)
    assert code.decode(2 * codeword.astype("f") - 1, 4)[0] == data


@pytest.mark.parametrize("bits", [64, 100, 256])
@pytest.mark.parametrize("trials", [20, pytest.param(300, marks=pytest.mark.slow)])
def test_marks_are_exact_with_two_percent_of_wrong_bits(bits, trials):
    code, random = MarkCode(bits, None), np.random.default_rng(0)
    exact = 0
    for number in range(trials):
        mark = f"{number % 100:0{mark_bytes(bits)}}"
        errors = np.where(random.random(bits) < 0.02, -1, 1)
        exact += decoded(code, llrs_of(code, errors * signs(code, mark))) == mark
    assert exact >= 0.99 * trials


def test_doubtful_bits_count_for_less_than_sure_ones():
    code = MarkCode(100, None)
    wrong = np.arange(100) % 6 == 0
    assert decoded(code, llrs_of(code, np.where(wrong, -0.1, 1) * signs(code, "A-042"))) == "A-042"
    assert decoded(code, llrs_of(code, np.where(wrong, -1, 1) * signs(code, "A-042"))) is None


def test_a_biased_nets_wrong_frames_have_random_checks():
    """The bound on false marks rests on this: a check's byte is 0 once in 256 times."""
    code, random = MarkCode(64, None), np.random.default_rng(0)
    frames = set()
    for _ in range(100):
        llrs = llrs_of(code, random.normal(1.3, 1, 64).astype("f"))
        assert decoded(code, llrs) is None
        frames.update(code.codes[5].decode(llrs, 128))
    checks = np.array([list(code.opened(frame).check) for frame in frames])
    assert len(checks) > 10_000
    assert (checks == 0).mean() == pytest.approx(1 / 256, rel=0.25)


def test_no_more_checks_are_made_than_the_bound_allows():
    """Here the true frame is proposed, but only after more texts than may be checked."""
    code = MarkCode(48, None)
    [polar_code] = code.codes.values()
    others = (number.to_bytes(4) for number in range(1000))
    texts = [frame for frame in others if text_in_body(code.opened(frame).body)]
    allowed = int(decoding.MAX_FALSE_DECODE * 2**24)
    for ahead, expected in [(allowed - 1, "A"), (allowed, None)]:
        polar_code.decode = lambda *_, ahead=ahead: [*texts[:ahead], code.frame_of("A")]
        assert decoded(code, np.zeros(48, "f")) == expected


@pytest.mark.parametrize("score", [-1, 0, 1, np.nan])
def test_a_net_that_always_says_the_same_gives_no_mark(score):
    code = MarkCode(100, None)
    llrs = llrs_of(code, np.full(100, score, "f"))
    table = MarkTable(code, ["\0" * 5, *map(str, range(1000))])
    assert (decoded(code, llrs), list(table.named(llrs[None], 1))) == (None, [])


def test_a_mark_too_damaged_to_decode_is_named_and_its_neighbours_are_not():
    code, random = MarkCode(256, KEY), np.random.default_rng(0)
    table = MarkTable(code, [f"client-{number:04}" for number in range(1000)])
    llrs = llrs_of(code, signs(code, "client-0042") + random.normal(0, 1.25, 256))
    assert decoded(code, llrs) is None
    [(mark, p_value)] = table.named(llrs[None], 1)
    assert (mark, p_value < 5e-7) == ("client-0042", True)


def test_a_mark_outside_the_table_names_nobody_in_it():
    model = spread_nets(100)
    container = model.hide(COVER, "A-042", key=KEY)
    [found] = stego.reveal_all(container, KEY, model, among=["A-041", "A-043", "far too long"])
    assert (found.secret, found.kind, found.p_value, found.origin) == ("A-042", "mark", None, None)


def test_a_keyed_mark_shows_only_with_its_key():
    model = spread_nets(100)
    container = model.hide(COVER, "A-042", key=KEY)
    assert model.reveal(reopened(container, "JPEG", quality=80), KEY) == "A-042"
    for image, key in [(container, "other words"), (COVER, KEY)]:
        with pytest.raises(stego.NothingFound, match="with this key"):
            model.reveal(image, key)
    assert stego.reveal_all(container, None, model, among=["A-042"]) == []
    raw_bits = model.reveal(container)
    assert (len(raw_bits), set(raw_bits)) == (100, {"0", "1"})


def test_a_row_of_bits_is_no_mark():
    model = spread_nets(64)
    assert model.reveal(model.hide(COVER, "0110")) == "0110" * 16


def test_many_bits_carry_a_text_or_a_mark(unregister, cli):
    @stego.register_method("lowest", bits=256)
    class LowestBits:
        def hide(self, cover, bits):
            pixels = np.array(cover)
            pixels[0, :256, 0] = pixels[0, :256, 0] & 254 | bits
            return Image.fromarray(pixels)

        def reveal(self, container):
            return np.asarray(container)[0, :256, 0] & 1

    COVER.save("cover.png")
    flags = ["--model", "lowest", "--key", KEY]
    for kind in ("text", "mark"):
        assert cli("hide", "cover.png", f"--{kind}", "hi", "-o", f"{kind}.png", *flags).status == 0
        out = cli("reveal", f"{kind}.png", "--json", "-", *flags).out
        [found] = json.loads(out)["files"][0]["secrets"]
        assert (found["kind"], found["text"]) == (kind, "hi")


@pytest.mark.parametrize("fixed_side", [None, 256])
@pytest.mark.parametrize("strength", [36, 39.5])
def test_a_strength_is_the_containers_psnr(fixed_side, strength):
    container = spread_nets(64, fixed_side).hide(COVER, "42", strength, survive="none")
    assert strength <= psnr(container, COVER) < strength + 0.5


def test_a_fixed_side_keeps_the_covers_detail():
    cover = Image.fromarray(np.random.default_rng(0).integers(90, 160, (700, 900, 3), np.uint8))
    assert psnr(spread_nets(64, 256).hide(cover, "42", survive="none"), cover) > 35


@pytest.mark.slow
@pytest.mark.parametrize("fixed_side", [None, 256])
def test_a_mark_in_twelve_megapixels_outlasts_a_chat_app(fixed_side):
    model = spread_nets(64, fixed_side)
    container = model.hide(photo(3, (4000, 3000)), "42", 40, KEY, survive="chat")
    assert container.size == (4000, 3000)
    assert model.reveal(after("chat", container), KEY) == "42"


def test_a_method_traces_a_leak_from_a_table(spread, cli):
    Path("clients.csv").write_text("mark\nA1\nB2\n")
    flags = ["--model", "spread", "--key", KEY]
    assert cli("hide", "cover.png", "--marks", "clients.csv", "-o", "copies", *flags).status == 0
    after("resize:0.7", Image.open("copies/B2/cover.png")).save("leak.jpg", quality=80)
    out = cli("reveal", "leak.jpg", "--among", "clients.csv", "--json", "-", *flags).out
    [mark] = json.loads(out)["files"][0]["secrets"]
    assert (mark["kind"], mark["text"], mark["p_value"] < 1e-6) == ("mark", "B2", True)
    assert cli("reveal", "cover.png", "--among", "clients.csv", "--model", "spread").status == 1


def test_what_the_bits_cannot_hold_is_refused_before_anything_is_written(spread, refused):
    hide = ["hide", "cover.png", "--model", "spread", "-o", "out.png"]
    assert "holds 2; shorten it" in refused(*hide, "--mark", "abc")
    assert "raw bits take no key" in refused(*hide, "--text", "0110", "--key", KEY)
    assert "hide it as a mark" in refused(*hide, "--text", "hi")
    assert "or a PSNR" in refused(*hide, "--mark", "ab", "--strength", "strong")
    Path("clients.csv").write_text("mark\nA1\nB22\n")
    assert "row 3" in refused(*hide[:-1], "copies", "--marks", "clients.csv")


def test_nets_of_too_few_bits_take_no_mark_and_no_key():
    with pytest.raises(stego.InputError, match="too few for a key"):
        spread_nets(32).hide(COVER, "01", key=KEY)
    with pytest.raises(stego.InputError, match="cannot look for known marks"):
        stego.reveal_all(COVER, None, spread_nets(32), among=["a"])
