"""Outputs that meet inputs."""

import json
import os
import stat
import sys
from pathlib import Path

import pytest
from PIL import Image

import stego
from stego.secrets import NamedBytes

from helpers import files_in, photo, psnr, write_photos

SIZE = (160, 128)


@pytest.mark.parametrize("inputs", [["f"], ["f/00.png", "f/01.png", "f/out"]], ids=["f", "f/*"])
@pytest.mark.slow
def test_the_output_folder_is_no_input(cli, inputs):
    write_photos(Path("f"), 2, SIZE)
    assert cli("hide", "f", "--text", "one", "-o", "f/out").status == 0
    assert cli("hide", *inputs, "--text", "two", "-o", "f/out", "--force").status == 0
    containers = sorted(Path("f/out").rglob("*"))
    assert containers == [Path("f/out/00.png"), Path("f/out/01.png")]
    assert [stego.load("mark-2").reveal(Image.open(x)) for x in containers] == ["two", "two"]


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
    stego.hide(photo(0, SIZE), photo(1), model="picture").save("r/c.png")
    os.link("r/c.png", "link.png")
    before = files_in(tmp_path)
    status, _, err = cli(*command, *["--force"] * (command[0] != "evaluate"))
    assert (status, "one of this command's own files" in err) == (2, True)
    assert files_in(tmp_path) == before


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
@pytest.mark.slow
def test_a_cover_is_marked_in_place_and_keeps_its_mode(cli):
    photo(0, SIZE).save("c.png")
    os.chmod("c.png", 0o600)
    assert cli("hide", "c.png", "--text", "noon", "-o", "c.png", "--force").status == 0
    assert stego.reveal(Image.open("c.png")) == "noon"
    assert stat.S_IMODE(os.stat("c.png").st_mode) == 0o600


def test_an_older_secret_under_the_outputs_name_is_pointed_out(cli):
    stego.hide(photo(0, SIZE), "noon").save("c.png")
    photo(1).save("out.png")
    err = cli("reveal", "c.png", "-o", "out.png", "--force").err
    assert "out.png is not written, and still has what it had before" in err


@pytest.mark.parametrize(
    "command",
    [
        ["reveal", "c.png", "--model", "message", "--json"],
        ["evaluate", "--checkpoint", "lsb", "--images", "c.png", "--attack", "none", "--json"],
        ["evaluate", "--checkpoint", "lsb", "lsb:2", "--images", "c.png", "--json"],
        ["evaluate", "--checkpoint", "lsb", "--images", "c.png", "--attack", "none", "--csv"],
    ],
    ids=" ".join,
)
def test_a_result_replaces_only_an_earlier_one_of_its_kind(cli, refused, command):
    stego.hide(photo(0, SIZE), "noon", model="message").save("c.png")
    photo(1).save("photo.jpg")
    Path("mine.json").write_text('{"version": 1, "files": ["a"], "models": 2}')
    before = files_in(Path())
    for name in ("photo.jpg", "mine.json"):
        assert "pass --force" in refused(*command, name)
    assert files_in(Path()) == before
    assert [cli(*command, "result").status for _ in range(2)] == [0, 0]
    assert cli(*command, "photo.jpg", "--force").status == 0
    assert Path("photo.jpg").read_bytes() == Path("result").read_bytes()


def test_a_benchmark_replaces_no_photo(refused):
    photo(1).save("photo.jpg")
    assert "pass --force" in refused("bench", "--json", "photo.jpg")


def test_a_hidden_file_and_the_listing_of_its_name_are_both_kept(cli, tmp_path):
    secret = NamedBytes(b"mine", "found.json")
    stego.hide(photo(0, (256, 256)), secret, model="file", survive="none").save("c.png")
    flags = ["-o", "d/", "--json", tmp_path / "d/found.json", "--model", "file"]
    assert cli("reveal", "c.png", *flags).status == 0
    [entry] = json.loads(Path("d/found.json").read_text())["files"]
    assert Path(entry["secrets"][0]["output"]).read_bytes() == b"mine"


@pytest.mark.parametrize("has_links", [True, False])
def test_of_two_commands_that_write_one_new_file_the_later_is_refused(cli, monkeypatch, has_links):
    def no_link(*_):
        raise PermissionError

    photo(0, SIZE).save("c.png")
    # The other one ends just as this one's bytes reach the disk.
    monkeypatch.setattr(os, "fsync", lambda _: Path("out.png").write_text("the other's"))
    if not has_links:
        monkeypatch.setattr(os, "link", no_link)
    status, _, err = cli("hide", "c.png", "--text", "a", "--model", "message", "-o", "out.png")
    assert (status, "already exists" in err) == (2, True)
    assert Path("out.png").read_text() == "the other's"


@pytest.mark.slow
def test_writing_among_the_inputs_gives_the_same_files_each_time(cli):
    Path("g").mkdir()
    for number, name in enumerate(["a.gif", "a.png", "b.gif"]):
        photo(number, SIZE).save(f"g/{name}")
    for _ in range(2):
        assert cli("hide", "g", "--text", "a", "--model", "message", "-o", "g", "--force")[0] == 0
        assert sorted(os.listdir("g")) == ["a.gif", "a.gif.png", "a.png", "b.gif", "b.gif.png"]
    assert psnr(Image.open("g/a.png"), photo(1, SIZE)) > 38
