"""Edits that leave the signal intact, and move or scale it."""

import pytest
from PIL import Image, ImageEnhance, ImageOps

import stego
from stego.attacks.chain import parse_attack
from stego.formats import base

from helpers import photo, psnr, reopened

COVER, SECRET = photo(3, (320, 256)), photo(19, (96, 64))
BORDERS = [
    (2, "white"),
    (13, "black"),
    (40, "grey"),
    ((0, 0, 0, 27), "white"),
    ((5, 0, 5, 0), "red"),
]


@pytest.fixture(scope="module", params=["picture", "message"])
def hidden(request):
    model = stego.load(request.param)
    return model, model.hide(COVER, SECRET if request.param == "picture" else "noon", key="k")


def is_read(model, image):
    secret = model.reveal(reopened(image, "JPEG", quality=90), "k")
    return secret == "noon" if isinstance(secret, str) else psnr(secret, SECRET) > 23


@pytest.mark.parametrize(("border", "colour"), BORDERS)
def test_inside_a_plain_border(hidden, border, colour):
    assert is_read(hidden[0], ImageOps.expand(hidden[1], border, colour))


@pytest.mark.parametrize("turn", Image.Transpose, ids=lambda turn: turn.name)
def test_turned_or_mirrored(hidden, turn):
    assert is_read(hidden[0], hidden[1].transpose(turn))


@pytest.mark.parametrize("factor", [0.7, 1.2])
def test_at_another_brightness(hidden, factor):
    assert is_read(hidden[0], ImageEnhance.Brightness(hidden[1]).enhance(factor))


def test_an_untouched_container_is_not_searched(hidden, monkeypatch):
    monkeypatch.setattr(base, "inner_boxes", None)
    assert is_read(*hidden)


def test_a_border_alone_holds_nothing_and_the_causes_fit_the_kind(hidden):
    with pytest.raises(stego.NothingFound) as error:
        hidden[0].reveal(ImageOps.expand(COVER, 9, "white"))
    assert ("resize" in str(error.value)) == (hidden[0].scheme.format.family == "picture")


@pytest.mark.parametrize("name", ["message", "mark"])
def test_pillows_limit_on_pixels_stops_no_hiding_cropping_or_search(name, monkeypatch):
    model, cover = stego.load(name), COVER.copy()
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    framed = ImageOps.expand(model.hide(cover, "noon"), 9, "white")
    assert model.reveal(framed) == "noon"
    assert parse_attack("crop:0.25+jpeg:80").on_image(cover, cover).image.size == (160, 128)
