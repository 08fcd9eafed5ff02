"""Outputs that meet inputs."""

import os
import stat
import sys
from pathlib import Path

import pytest
from PIL import Image

import stego

from helpers import files_in, photo, write_photos

SIZE = (160, 128)


@pytest.mark.parametrize("inputs", [["f"], ["f/00.png", "f/01.png", "f/out"]], ids=["f", "f/*"])
def test_the_output_folder_is_no_input(cli, inputs):
    write_photos(Path("f"), 2, SIZE)
    assert cli("hide", "f", "--text", "one", "-o", "f/out").status == 0
    assert cli("hide", *inputs, "--text", "two", "-o", "f/out", "--force").status == 0
    containers = sorted(Path("f/out").rglob("*"))
    assert containers == [Path("f/out/00.png"), Path("f/out/01.png")]
    assert [stego.load("message").reveal(Image.open(x)) for x in containers] == ["two", "two"]


@pytest.mark.parametrize(
    "command",
    [
        ["reveal", "r", "-o", "r"],
        ["reveal", "r/c.png", "-o", "r/c.png"],
        ["reveal", "r/c.png", "-o", "link.png"],
        ["reveal", "r/c.png", "--json", "r/c.png"],
        ["hide", "r/c.png", "--secret", "s.png", "-o", "s.png"],
        ["hide", "r/c.png", "--text-file", "text.png", "-o", "text.png"],
        ["evaluate", "--checkpoint", "picture", "--images", "r", "s.png", "--json", "s.png"],
    ],
    ids=" ".join,
)
def test_no_input_is_replaced_even_by_force(cli, command, tmp_path):
    Path("r").mkdir()
    photo(1).save("s.png")
    Path("text.png").write_text("noon")
    stego.hide(photo(0, SIZE), photo(1)).save("r/c.png")
    os.link("r/c.png", "link.png")
    before = files_in(tmp_path)
    status, _, err = cli(*command, *["--force"] * (command[0] != "evaluate"))
    assert (status, "one of this command's own files" in err) == (2, True)
    assert files_in(tmp_path) == before


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
def test_a_cover_is_marked_in_place_and_keeps_its_mode(cli):
    photo(0, SIZE).save("c.png")
    os.chmod("c.png", 0o600)
    assert cli("hide", "c.png", "--text", "noon", "-o", "c.png", "--force").status == 0
    assert stego.load("message").reveal(Image.open("c.png")) == "noon"
    assert stat.S_IMODE(os.stat("c.png").st_mode) == 0o600


def test_an_older_secret_under_the_outputs_name_is_pointed_out(cli):
    stego.hide(photo(0, SIZE), "noon").save("c.png")
    photo(1).save("out.png")
    err = cli("reveal", "c.png", "-o", "out.png", "--force").err
    assert "out.png is not written, and still has what it had before" in err
