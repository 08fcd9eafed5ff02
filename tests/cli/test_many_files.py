import sys
from pathlib import Path

import pytest
from PIL import Image

import stego.containers

from helpers import files_in, photo, psnr

SECRET = photo(6, (48, 48))
HIDE = ["hide", "--secret", "secret.png", "--model", "picture"]


@pytest.fixture(autouse=True)
def _album(_own_folder):
    SECRET.save("secret.png")
    Path("album/trip").mkdir(parents=True)
    for index, name in enumerate(["a.JPG", "a.gif", "a.png", "trip/b.webp"]):
        photo(index, (128, 136)).save(f"album/{name}")


def names_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in files_in(Path(folder)))


@pytest.mark.slow
def test_a_folder_keeps_its_layout_and_formats_and_no_name_is_lost(cli):
    assert cli(*HIDE, "album", "-o", "out").status == 0
    assert names_in("out") == ["a-2.png", "a.JPG", "a.png", "trip/b.webp"]
    assert cli("reveal", "out", "-o", "secrets").status == 0
    assert names_in("secrets") == ["a-2.png", "a-3.png", "a.png", "trip/b.png"]
    assert all(psnr(Image.open(path), SECRET) > 25 for path in files_in(Path("secrets")))


def test_a_quality_turns_lossless_formats_into_jpeg(cli):
    assert cli(*HIDE, "album/a.png", "album/trip", "-o", "out", "--quality", 90).status == 0
    assert names_in("out") == ["a.jpg", "b.webp"]


def test_in_place_no_cover_is_replaced_by_anothers_container(cli):
    assert cli(*HIDE, "album", "-o", "album", "--force").status == 0
    assert psnr(Image.open("album/a.png"), photo(2, (128, 136))) >= 33
    assert psnr(Image.open("album/a.gif.png"), Image.open("album/a.gif").convert("RGB")) >= 33


@pytest.mark.slow
def test_no_kind_of_bad_file_stops_the_rest(cli):
    Path("out").mkdir()
    Path("out/a.JPG").write_text("precious")
    Path("broken.jpg").touch()
    Path("notes.txt").write_text("shopping")
    bad = ["missing.jpg", "broken.jpg", "notes.txt", "secret.png"]
    status, _, err = cli(*HIDE, *bad, "album/a.JPG", "album/a.png", "-o", "out")
    assert status == 2
    assert all(name in err for name in [*bad, "a.JPG already exists", "Wrote 1 of 6 files"])
    assert (names_in("out"), Path("out/a.JPG").read_text()) == (["a.JPG", "a.png"], "precious")
    status, _, err = cli("reveal", "album/a.gif", "out/a.png", "-o", "secrets")
    assert (status, len(names_in("secrets"))) == (1, 1)


def test_running_out_of_memory_on_one_photo_does_not_stop_the_rest(cli, monkeypatch):
    hide, calls = stego.containers.psnr, []

    def failing_once(*arguments):
        calls.append(None)
        return hide(*arguments) if len(calls) > 1 else bytearray(2**62)

    monkeypatch.setattr(stego.containers, "psnr", failing_once)
    status, _, err = cli(*HIDE, "album", "-o", "out")
    assert (status, len(names_in("out"))) == (3, 3)
    assert "a.JPG: not enough memory" in err


def test_a_last_slash_asks_for_a_folder(cli):
    assert cli(*HIDE, "album/a.png", "-o", "out/").status == 0
    assert names_in("out") == ["a.png"]


def test_several_inputs_need_a_folder(refused):
    assert "-o takes a folder" in refused(*HIDE, "album", "-o", "out.jpg")


def test_a_bad_model_is_named_once(refused):
    assert "model nowhere does not exist" in refused(
        *HIDE, "album", "-o", "out", "--model", "nowhere"
    )


def test_a_terminal_gets_a_progress_bar(cli, monkeypatch):
    monkeypatch.setattr(type(sys.stderr), "isatty", lambda _: True, raising=False)
    assert "0/4" in cli(*HIDE, "album", "-o", "out").err
