"""People keep containers for years, so the files in containers/ are added to and never remade."""

import hashlib

import pytest
from PIL import Image

import stego
from stego.bundled import MODELS

from helpers import ROOT, SAMPLE_FILES, photo, psnr, reopened

KEPT = ROOT / "tests" / "containers"
DIGESTS = {"picture-1": "1ca6f4e9e902d406"}
# Each container's key, its secret's size, and the PSNR that it gave when it was made, less 0.1.
CONTAINERS = {
    "picture-1/subtle.jpg": (None, (40, 30), 30.1),
    "picture-1/normal.jpg": (None, (90, 160), 28.4),
    "picture-1/strong-keyed.jpg": ("clé", (176, 176), 27.1),
    "picture-1/small-secret.jpg": (None, (20, 16), 35.0),
}


def test_every_model_is_unchanged_and_has_a_card_and_kept_containers():
    files = {path.stem: path.read_bytes() for path in MODELS.glob("*.safetensors")}
    assert {name: hashlib.sha256(files[name]).hexdigest()[:16] for name in files} == DIGESTS
    assert {name.partition("/")[0] for name in CONTAINERS} == set(files)
    assert {path.stem for path in MODELS.glob("*.md")} == set(files)
    assert max(map(len, files.values())) <= 5_000_000


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_kept_container_is_revealed(name):
    key, size, least = CONTAINERS[name]
    assert psnr(stego.reveal(Image.open(KEPT / name), key), photo(19, size)) > least


@pytest.mark.parametrize(
    ("strength", "container", "secret"),
    [("subtle", 38, 26), ("normal", 33, 27), ("strong", 30, 28)],
)
def test_the_picture_model_keeps_its_quality(strength, container, secret):
    result = stego.score(stego.load("picture"), SAMPLE_FILES[:6], "jpeg:80", strength=strength)
    assert result["container"]["worst"]["psnr"] >= container
    assert result["attacks"]["jpeg:80"]["psnr"] >= secret


@pytest.mark.parametrize("colour", ["white", "black", "grey", "yellow", "blue"])
def test_a_flat_cover_holds_a_picture(colour):
    cover, secret = Image.new("RGB", (256, 256), colour), photo(19, (256, 256))
    container = stego.hide(cover, secret)
    assert psnr(container, cover) >= 33
    assert psnr(stego.reveal(reopened(container, "JPEG", quality=80)), secret) > 26
