import unicodedata

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import stego
from stego.formats.picture.format import revealed_size, secret_grid
from stego.lab.tensors import to_images, to_tensor

from helpers import SAMPLE_FILES, photo, psnr, reopened, same_pixels

SIZE = (160, 128)
COVER, SECRET = photo(0, SIZE), photo(6, SIZE)


@pytest.fixture(scope="module")
def lattice(trained_lattice):
    return stego.load(trained_lattice, device="cpu")


@pytest.mark.parametrize(("strength", "least"), [("subtle", 38), ("normal", 33), ("strong", 30)])
def test_a_strength_keeps_its_promise_and_is_found_untold(lattice, strength, least):
    for index in range(5):
        cover = photo(index, SIZE)
        container = lattice.hide(cover, SECRET, strength)
        assert psnr(container, cover) >= least
        assert psnr(lattice.reveal(reopened(container, "JPEG", quality=80)), SECRET) > 19


def test_the_promise_holds_even_if_the_search_for_the_gain_overshoots(lattice, monkeypatch):
    monkeypatch.setattr("stego.formats.picture.writer._PSNR_MARGIN", -0.5)
    busy = photo(9, SIZE)
    assert 38 <= psnr(lattice.hide(busy, SECRET, "subtle"), busy) < 38.3


def test_a_smooth_cover_gets_a_fainter_signal(lattice):
    smooth = Image.linear_gradient("L").resize(SIZE).point(lambda x: 64 + x // 2).convert("RGB")
    on_smooth, on_photo = (psnr(lattice.hide(each, SECRET), each) for each in (smooth, COVER))
    assert on_smooth > on_photo + 1.5


def test_the_change_bears_no_outline_of_the_secret(lattice):
    grey, secret = Image.new("RGB", SIZE, "grey"), Image.new("RGB", SIZE, "grey")
    secret.paste(SECRET.crop((0, 0, 80, 128)))
    change = np.asarray(lattice.hide(grey, secret), float) - 128
    assert change[:, :80].std() == pytest.approx(change[:, 80:].std(), rel=0.1)


@pytest.mark.parametrize(
    ("hidden_with", "tried"), [("key", None), (None, "key"), ("key", "Key"), ("key", "key ")]
)
def test_only_the_right_key_finds_the_picture(lattice, hidden_with, tried):
    container = lattice.hide(COVER, SECRET, key=hidden_with)
    assert psnr(lattice.reveal(container, hidden_with), SECRET) > 19
    with pytest.raises(stego.NothingFound, match="key"):
        lattice.reveal(container, tried)


def test_a_key_is_the_same_however_its_accents_are_stored(lattice):
    composed, apart = (unicodedata.normalize(form, "clé\udcff") for form in ("NFC", "NFD"))
    assert same_pixels(*(lattice.hide(COVER, SECRET, key=key) for key in (composed, apart)))


def test_nothing_is_found_in_unmarked_pictures(lattice):
    flat = [Image.new("RGB", SIZE, colour) for colour in ("white", "black", "grey")]
    for image in [*map(Image.open, SAMPLE_FILES), *flat, photo(0, (1, 1)), photo(0, (127, 127))]:
        with pytest.raises(stego.NothingFound):
            lattice.reveal(image)


def test_other_weights_find_nothing(lattice):
    with pytest.raises(stego.NothingFound):
        stego.reveal(lattice.hide(COVER, SECRET), model="picture")


@pytest.mark.parametrize(
    ("size", "revealed"),
    [((1, 1), (1, 1)), ((300, 40), (300, 40)), ((163, 133), (163, 133)), ((500, 1000), (104, 208))],
)
def test_a_secret_comes_back_in_its_own_proportions(lattice, size, revealed):
    secret = photo(6, size)
    container = lattice.hide(photo(0, (163, 133)), secret)
    picture = lattice.reveal(reopened(container, "JPEG", quality=90))
    assert (container.size, picture.size) == ((163, 133), revealed)
    assert psnr(picture, secret.resize(revealed)) > 19


@given(*[st.integers(1, 200_000)] * 2, *[st.integers(128, 20_000)] * 2)
def test_any_secret_fits_any_cover(width, height, cover_width, cover_height):
    cover, blocks = (cover_width, cover_height), (cover_width // 8) * (cover_height // 8)
    size = revealed_size((width, height), cover)
    columns, rows = secret_grid(size, blocks)
    assert 1 <= min(size) <= max(size) < 2**16
    assert 1 <= min(columns, rows) <= columns * rows <= blocks
    assert revealed_size(size, cover) == size


def test_the_modules_and_the_methods_read_each_others_containers(lattice):
    container = lattice.hide(COVER, SECRET, "subtle")
    with torch.no_grad():
        [by_rnet] = to_images(lattice.rnet(to_tensor(container)))
        [by_hnet] = to_images(lattice.hnet(to_tensor(COVER), to_tensor(SECRET)))
    assert same_pixels(by_rnet, lattice.reveal(container))
    assert psnr(lattice.reveal(by_hnet), SECRET) > 19


def test_where_nothing_is_found_mid_grey_is_scored(lattice, cli, trained_lattice):
    files = SAMPLE_FILES[:2]
    figures = stego.score(lattice, files, ["none", "resize:0.9"], size=160)["attacks"]
    grey = Image.new("RGB", (160, 160), (128, 128, 128))
    expected = np.mean([psnr(grey, photo(index, (160, 160))) for index in (0, 1)])
    assert (figures["none"]["found"], figures["resize:0.9"]["found"]) == (2, 0)
    assert figures["resize:0.9"]["psnr"] == pytest.approx(expected, abs=1e-3)
    flags = ["--checkpoint", trained_lattice, "--attack", "crop:0.5", "--images", *files]
    assert "nothing found in 2" in cli("evaluate", *flags).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((photo(0, (127, 127)), SECRET), "127x127 is too small; this model needs 128x128"),
        ((COVER, SECRET, "weak"), "subtle, normal, strong, not 'weak'"),
        ((COVER, SECRET, "normal", ""), "the key is empty"),
        ((COVER, SECRET, "normal", b"key"), "must be a str"),
    ],
)
def test_a_mistake_is_named(lattice, arguments, message):
    with pytest.raises(stego.InputError, match=message):
        lattice.hide(*arguments)
