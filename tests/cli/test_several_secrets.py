"""Covers that hold a secret already, and `reveal --json`."""

import json
from itertools import product
from pathlib import Path

import pytest
from PIL import Image

import stego
from stego.catalog import cards

from helpers import photo, psnr

COVER = photo(3, (320, 256))
NEWEST = {card.family: card.name for card in cards()}.values()
PAIRS = [
    *product(NEWEST, repeat=2),
    ("mark-1", "mark-1"),
    ("mark-1", "mark-2"),
    ("file-1", "file-2"),
]
# Those that are no close call.
OUTLASTS = {
    **{(name, name): False for name, _ in PAIRS},
    **dict.fromkeys([("picture-1", "message-1"), ("picture-1", "mark-2")], True),
    **dict.fromkeys([("mark-2", "message-1"), ("mark-2", "file-2"), ("mark-1", "mark-2")], True),
}
PICTURES = {"old": photo(19, (96, 64)), "new": photo(7, (96, 64))}


def hide(cli, model, cover, age, *flags):
    PICTURES[age].save("secret.png")
    secret = ["--secret", "secret.png"] if model.startswith("picture") else ["--text", age]
    status, _, err = cli("hide", cover, *secret, "--model", model, "-o", f"{age}.png", *flags)
    assert status == 0, err
    return err


def ages(found):
    """Names each secret that is recognisably one of the two, with its model."""
    return {
        (each.model, age)
        for each, (age, picture) in product(found, PICTURES.items())
        if each.secret == age or (each.kind == "picture" and psnr(each.secret, picture) > 17)
    }


@pytest.mark.parametrize(("old", "new"), PAIRS)
@pytest.mark.slow
def test_hide_says_what_was_there_and_reveal_gives_all_that_is_left(cli, old, new):
    COVER.save("cover.png")
    assert "already" not in hide(cli, old, "cover.png", "old")
    [said] = (line for line in hide(cli, new, "old.png", "new").splitlines() if "already" in line)
    assert f"({old})" in said
    is_left = said.endswith("can still be read, without a key")
    assert is_left or said.endswith("can no longer be read")
    if (old, new) in OUTLASTS:
        assert is_left == OUTLASTS[old, new]
    # In a close call either fate is right, but the remark must agree with what `reveal` finds.
    assert ages(stego.reveal_all(Image.open("new.png"))) == {
        (new, "new"),
        *[(old, "old")] * is_left,
    }


@pytest.mark.slow
def test_a_keyed_picture_over_an_open_one_says_whether_that_is_still_open(cli):
    COVER.save("cover.png")
    hide(cli, "picture-1", "cover.png", "old")
    said = hide(cli, "picture-1", "old.png", "new", "--key", "k", "--strength", "subtle")
    is_open = ("picture-1", "old") in ages(stego.reveal_all(Image.open("new.png")))
    assert ("can still be read, without a key" if is_open else "can no longer be read") in said


@pytest.fixture
def both():
    """A text over a picture."""
    stego.hide(stego.hide(COVER, PICTURES["old"], model="picture"), "noon").save("both.png")
    return Path("both.png")


@pytest.mark.slow
def test_the_text_is_printed_and_the_picture_written(cli, both):
    assert cli("reveal", both, "-o", "out.png")[:2] == (0, "noon")
    assert psnr(Image.open("out.png"), PICTURES["old"]) > 22
    assert "holds a picture too" in cli("reveal", both).err
    assert cli("reveal", both, "-o", "folder/")[:2] == (0, "")
    assert sorted(path.name for path in Path("folder").iterdir()) == ["both.png", "both.txt"]
    with pytest.warns(UserWarning, match="holds a text and a picture"):
        assert stego.reveal(Image.open(both)) == "noon"


@pytest.mark.slow
def test_json_has_an_entry_for_every_input_in_order(cli, both):
    COVER.save("plain.png")
    stego.load("mark").hide(COVER, "ANN-0042").save("marked.png")
    stego.hide(COVER, "noon", key="k", model="message").save("locked.png")
    Path("bad.png").write_text("no")
    names = ["marked.png", "gone.png", "plain.png", "locked.png", "bad.png", "both.png"]
    status, out, _ = cli("reveal", *names, "--json", "-")
    saved = json.loads(out)
    assert (status, saved["version"]) == (2, 1)
    statuses = ["found", "error", "nothing", "locked", "error", "found"]
    assert [(x["file"], x["status"]) for x in saved["files"]] == [
        *zip(names, statuses, strict=True)
    ]
    where = {"box": [0, 0, *COVER.size], "origin": None, "p_value": None, "changed": []}
    assert saved["files"][0]["secrets"] == [
        {"kind": "mark", "model": "mark-2", "text": "ANN-0042", **where}
    ]
    assert [each["kind"] for each in saved["files"][-1]["secrets"]] == ["text", "picture"]
    assert cli("reveal", "marked.png", "--json", "r.json")[:2] == (0, "ANN-0042")
    assert json.loads(Path("r.json").read_text())["files"] == saved["files"][:1]


@pytest.mark.slow
def test_python_tells_nothing_from_locked():
    assert stego.reveal_all(COVER) == []
    with pytest.raises(stego.Locked):
        stego.reveal(stego.hide(COVER, "noon", key="k", model="message"), key="other")
    assert issubclass(stego.Locked, stego.NothingFound)


def test_a_terminal_gets_each_texts_file_and_a_pipe_only_the_texts(cli, monkeypatch):
    for name in "ab":
        stego.hide(photo(0, (160, 128)), name.upper(), model="message").save(f"{name}.png")
    command = ["reveal", "a.png", "b.png", "--model", "message"]
    assert cli(*command).out == "A\nB\n"
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert cli(*command).out == "a.png: A\nb.png: B\n"
