import hashlib

import pytest
from PIL import Image

import stego
from stego.catalog import cards
from stego.system.bundled import MODELS

from helpers import SAMPLE_FILES, photo, psnr, reopened, screenshot
from kept_containers import AVIF_PICTURES, FILES, KEPT, LONG_TEXTS, MARKS, PICTURES, TEXTS

DIGESTS = {
    "picture-1": "1ca6f4e9e902d406",
    "message-1": "3eaa0efcf202a61b",
    "mark-1": "b0984893f642635e",
    "mark-2": "b5a0786d8b7f0d8a",
    "file-2": "de2772f3e1c6c6e9",
}
FLAT_COLOURS = ["white", "black", "grey", "yellow", "blue"]


def test_every_model_is_unchanged_and_has_a_card_and_kept_containers():
    names = {card.name for card in cards()}
    files = {path.stem: path.read_bytes() for path in MODELS.glob("*.safetensors")}
    assert {name: hashlib.sha256(files[name]).hexdigest()[:16] for name in files} == DIGESTS
    assert {name.partition("/")[0] for name in PICTURES | TEXTS | MARKS | FILES} == names
    assert {path.stem for path in MODELS.glob("*.md")} == names
    assert {card.weights for card in cards()} == set(files)
    assert max(map(len, files.values())) <= 5_000_000
    assert max(len(files[name]) for name in files if name != "picture-1") <= 2_000_000


@pytest.mark.parametrize("name", PICTURES | AVIF_PICTURES)
def test_a_kept_picture_is_revealed(name):
    key, size, least = (PICTURES | AVIF_PICTURES)[name]
    assert psnr(stego.reveal(Image.open(KEPT / name), key), photo(19, size)) > least


@pytest.mark.parametrize("name", TEXTS | MARKS | LONG_TEXTS)
def test_a_kept_text_is_revealed(name):
    key, text = (TEXTS | MARKS | LONG_TEXTS)[name]
    assert stego.reveal(Image.open(KEPT / name), key) == text


@pytest.mark.parametrize("name", FILES)
def test_a_kept_file_is_revealed(name):
    key, own_name, content = FILES[name]
    revealed = stego.reveal(Image.open(KEPT / name), key)
    assert (revealed, getattr(revealed, "name", "")) == (content, own_name)


@pytest.mark.parametrize(
    ("strength", "container", "secret"),
    [("subtle", 38, 26), ("normal", 33, 27), ("strong", 30, 28)],
)
@pytest.mark.slow
def test_the_picture_model_keeps_its_quality(strength, container, secret):
    result = stego.score(stego.load("picture"), SAMPLE_FILES[:6], "jpeg:80", strength=strength)
    assert result["container"]["worst"]["psnr"] >= container
    assert result["attacks"]["jpeg:80"]["psnr"] >= secret


@pytest.mark.parametrize("colour", FLAT_COLOURS)
@pytest.mark.slow
def test_a_flat_cover_holds_a_picture(colour):
    cover, secret = Image.new("RGB", (256, 256), colour), photo(19, (256, 256))
    container = stego.hide(cover, secret, model="picture")
    assert psnr(container, cover) >= 33
    assert psnr(stego.reveal(reopened(container, "JPEG", quality=80)), secret) > 26


@pytest.mark.slow
def test_the_message_model_keeps_its_quality():
    attacks = ["jpeg:50", "webp:75", "brightness:1.1", "contrast:0.9"]
    result = stego.score(stego.load("message"), SAMPLE_FILES[:6], attacks)
    assert result["container"]["worst"]["psnr"] >= 44
    assert result["attacks"]["jpeg:50"]["bit_accuracy"] >= 0.995
    assert [result["attacks"][spec]["found"] for spec in attacks] == [6] * len(attacks)


@pytest.mark.parametrize(
    ("model", "floor", "colour"),
    [*(("message", 44, x) for x in FLAT_COLOURS), ("mark-2", 40, "white"), ("mark-2", 40, "blue")],
)
@pytest.mark.slow
def test_a_flat_cover_holds_a_text_through_a_chat_app(model, floor, colour):
    cover, text = Image.new("RGB", (768, 512), colour), "é" * 32
    container = stego.hide(cover, text, model=model, survive="chat")
    assert psnr(container, cover) >= floor
    halved = reopened(container, "JPEG", quality=85).resize((384, 256))
    assert stego.reveal(reopened(halved, "JPEG", quality=70), model=model) == text


@pytest.mark.parametrize(
    ("paper", "ink", "font_size"),
    [("white", "black", 18), ("black", "white", 18), ("white", "black", 60)],
)
@pytest.mark.slow
def test_a_screenshot_holds_a_text(paper, ink, font_size):
    cover, text = screenshot(paper=paper, ink=ink, font_size=font_size), "é" * 32
    container = stego.hide(cover, text, model="message", survive="jpeg:80")
    assert psnr(container, cover) >= 44
    for image in (container, reopened(container, "JPEG", quality=80)):
        assert stego.reveal(image, model="message") == text
