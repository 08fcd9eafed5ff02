from pathlib import Path

import pytest
from PIL import Image

import stego

from helpers import TINY_LATTICE, photo, psnr, tiny_settings


@pytest.fixture
def hide(trained):
    photo(0, (150, 101)).save("cover.png")
    photo(6, (150, 101)).save("secret.png")
    return ["hide", "--secret", "secret.png", "--model", trained]


@pytest.mark.parametrize(
    ("name", "kind"), [("c.JPG", "JPEG"), ("c.png", "PNG"), ("c.webp", "WEBP")]
)
def test_a_secret_comes_back_from_the_saved_file(cli, hide, trained, name, kind):
    status, out, err = cli(*hide, "cover.png", "-o", name)
    assert (status, out) == (0, "")
    assert cli("reveal", name, "-o", "revealed.png", "--model", trained)[:2] == (0, "")
    container, revealed = Image.open(name), Image.open("revealed.png")
    assert (container.format, container.size) == (kind, (150, 101))
    secret_psnr = psnr(revealed, Image.open("secret.png"))
    container_psnr = psnr(container, Image.open("cover.png"))
    assert secret_psnr > 18
    assert f"container {container_psnr:.1f} dB, secret {secret_psnr:.1f} dB" in err


def test_a_file_is_replaced_only_with_force(cli, refused, hide):
    Path("out.png").write_text("precious")
    assert "--force" in refused(*hide, "cover.png", "-o", "out.png")
    assert Path("out.png").read_text() == "precious"
    assert cli(*hide, "cover.png", "-o", "out.png", "--force").status == 0
    assert Image.open("out.png").size == (150, 101)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--key", "k"], "takes no key"),
        (["--strength", "subtle"], "one strength"),
        (["--quality", "101"], "from 1 to 100"),
        (["--quality", "80"], "PNG is lossless"),
        (["-o", "out.xyz"], "must end in one of"),
        (["--secret", "nowhere.png"], "cannot read nowhere.png"),
        (["--model", "cover.png"], "is not a stego model"),
    ],
)
def test_a_mistake_gets_one_message(refused, hide, arguments, message):
    assert message in refused(*hide, "cover.png", "-o", "out.png", *arguments)


def test_a_key_from_the_environment_is_not_ignored(refused, hide, trained, monkeypatch):
    monkeypatch.setenv("STEGO_KEY", "k")
    assert "STEGO_KEY" in refused(*hide, "cover.png", "-o", "out.png")
    assert "STEGO_KEY" in refused("reveal", "cover.png", "-o", "out.png", "--model", trained)


def test_a_wrong_key_finds_nothing_and_writes_nothing(cli, hide, trained_lattice, monkeypatch):
    photo(0, (160, 128)).save("cover.png")
    lattice = ["--model", trained_lattice]
    assert cli(*hide, *lattice, "cover.png", "-o", "c.jpg", "--key", "right").status == 0
    status, out, err = cli("reveal", "c.jpg", "-o", "out.png", *lattice, "--key", "wrong")
    assert (status, out, Path("out.png").exists()) == (1, "", False)
    assert "c.jpg: nothing found" in err
    monkeypatch.setenv("STEGO_KEY", "right")
    assert cli("reveal", "c.jpg", "-o", "out.png", *lattice).status == 0
    assert psnr(Image.open("out.png"), Image.open("secret.png")) > 19


def test_a_file_that_would_not_reveal_is_not_written(cli, hide, trained_lattice):
    photo(0, (160, 128)).save("cover.png")
    flags = ["--model", trained_lattice, "--quality", 5]
    status, _, err = cli(*hide, "cover.png", "-o", "c.jpg", *flags)
    assert (status, Path("c.jpg").exists()) == (3, False)
    assert "a higher --quality" in err


def test_nor_is_one_whose_secret_could_not_be_recognised(cli, hide, photos):
    untrained = stego.fit(tiny_settings(photos, "run", TINY_LATTICE))
    photo(0, (160, 128)).save("cover.png")
    status, _, err = cli(*hide, "cover.png", "-o", "c.png", "--model", untrained)
    assert (status, Path("c.png").exists()) == (3, False)
    assert "this model cannot read the secret back" in err
