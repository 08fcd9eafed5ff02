import getpass
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import stego

from helpers import photo, psnr

HIDE = ["hide", "cover.png", "-o", "c.jpg"]
UNRULY = "a\x1b[2Jb\r\n\x00\u202ec\n"


@pytest.fixture(autouse=True)
def _cover():
    photo(0, (320, 256)).save("cover.png")


@pytest.mark.parametrize("text", ["x", " Grüße, 世界 🙂 ", "0", UNRULY])
@pytest.mark.slow
def test_a_text_comes_back_exactly_and_alone(cli, text):
    status, out, err = cli(*HIDE, "--text", text)
    assert (status, out) == (0, "")
    container_psnr = psnr(Image.open("c.jpg"), Image.open("cover.png"))
    assert f"container {container_psnr:.1f} dB, text exact" in err
    assert cli("reveal", "c.jpg") == (0, text, "")


@pytest.mark.slow
def test_on_a_terminal_its_control_characters_are_spelt_out(cli, monkeypatch):
    cli(*HIDE, "--text", UNRULY)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert cli("reveal", "c.jpg").out == "a\\x1b[2Jb\\r\n\\x00\\u202ec\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.slow
def test_a_text_file_is_read_however_it_was_saved(cli, encoding):
    Path("text.txt").write_bytes("Grüße\r\n".encode(encoding))
    assert cli(*HIDE, "--text-file", "text.txt").status == 0
    assert cli("reveal", "c.jpg", "-o", "out.txt")[:2] == (0, "")
    assert Path("out.txt").read_bytes() == "Grüße\r\n".encode()


def test_a_text_file_that_no_encoding_fits_is_refused(refused):
    Path("text.txt").write_bytes("Grüße".encode() + b" \x81")
    assert "text.txt would come out garbled" in refused(*HIDE, "--text-file", "text.txt")


@pytest.mark.slow
def test_a_text_may_come_from_standard_input(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("été\n".encode())))
    assert cli(*HIDE, "--text-file", "-").status == 0
    assert stego.reveal(Image.open("c.jpg")) == "été\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--text", "é" * 500, "--model", "message"], "has 1,000 bytes of UTF-8, and this"),
        (["--text", ""], "the text is empty"),
        (["--text", "a\udcff"], "not valid Unicode at character 2"),
        (["--text-file", "nowhere.txt"], "cannot read nowhere.txt"),
        (["--text-file", "cover.png"], "cover.png"),
        (["--text", "a", "--model", "picture"], "this model hides pictures"),
        (["--secret", "cover.png", "--model", "message"], "this model hides texts"),
        (["--text", "a", "--key", ""], "the key is empty"),
    ],
)
def test_a_mistake_gets_one_message(refused, arguments, message):
    assert message in refused(*HIDE, *arguments)


@pytest.mark.slow
def test_only_the_right_key_reveals(cli, monkeypatch):
    cli(*HIDE, "--text", "secret", "--key", "right")
    for flags, cause in [([], "without a key"), (["--key", "wrong"], "with this key")]:
        status, out, err = cli("reveal", "c.jpg", *flags)
        assert (status, out, cause in err) == (1, "", True)
    monkeypatch.setenv("STEGO_KEY", "right")
    assert cli("reveal", "c.jpg")[:2] == (0, "secret")


@pytest.mark.slow
def test_a_key_that_is_typed_for_hiding_is_typed_twice(cli, refused, monkeypatch):
    typed = iter(["one", "two", "one", "one", "one"])
    monkeypatch.setattr(getpass, "getpass", lambda prompt: next(typed))
    assert "the two keys differ" in refused(*HIDE, "--text", "secret", "--ask-key")
    assert cli(*HIDE, "--text", "secret", "--ask-key").status == 0
    assert cli("reveal", "c.jpg", "--ask-key")[:2] == (0, "secret")


@pytest.mark.skipif(sys.platform == "win32", reason="a Windows process keeps its console")
def test_without_a_terminal_no_key_is_taken_from_the_text():
    command = [sys.executable, "-m", "stego", *HIDE, "--text", "a", "--ask-key"]
    done = subprocess.run(
        command, input="a\na\n", capture_output=True, text=True, start_new_session=True, check=False
    )
    assert (done.returncode, "needs a terminal" in done.stderr) == (2, True)


@pytest.mark.slow
def test_reveal_tells_pictures_from_texts_and_from_nothing(cli):
    cli("hide", "cover.png", "--text", "hello", "-o", "in/text.png")
    cli("hide", "cover.png", "--secret", "cover.png", "-o", "in/picture.png")
    photo(1, (320, 256)).save("in/plain.png")
    assert cli("reveal", "in", "-o", "out")[:2] == (1, "")
    assert {path.name for path in Path("out").iterdir()} == {"text.txt", "picture.png"}
    assert Path("out/text.txt").read_text() == "hello"

    status, out, err = cli("reveal", "in/picture.png")
    assert (status, out, "-o secret.png" in err) == (2, "", True)
    status, out, err = cli("reveal", "in/text.png", "-o", "secret.png")
    assert (status, out, Path("secret.png").exists()) == (0, "hello", False)
    assert cli("reveal", "in/text.png", "in/text.png", "in/plain.png").out.startswith("hello\n")


@pytest.mark.slow
def test_a_text_that_the_file_would_lose_is_not_written(cli):
    status, _, err = cli(*HIDE, "--text", "x" * 64, "--quality", 1)
    assert (status, Path("c.jpg").exists(), "a higher --quality" in err) == (3, False, True)


def test_evaluate_and_export_show_bits_and_texts(cli):
    trial = ["--checkpoint", "message", "--images", "cover.png", "--attack", "jpeg:80", "crop:0.5"]
    status, out, _ = cli("evaluate", *trial, "--json", "result.json")
    result = json.loads(Path("result.json").read_text())
    kept, lost = result["attacks"].values()
    assert (status, result["text_bytes"]) == (0, 64)
    assert f"{100 * lost['raw_bit_accuracy']:.2f}" in out
    assert (kept["exact_texts"], kept["found"], lost["exact_texts"], lost["found"]) == (1, 1, 0, 0)
    assert kept["bit_accuracy"] > 0.99
    assert lost["bit_accuracy"] == pytest.approx(0.5, abs=0.07)

    assert cli("export", "pictures", *trial, "-o", "out").status == 0
    secret = Image.open("out/01_cover/secret.png")
    assert psnr(Image.open("out/01_cover/revealed_jpeg-80.png"), secret) > 25
    assert psnr(Image.open("out/01_cover/revealed_crop-0.5.png"), secret) < 10
