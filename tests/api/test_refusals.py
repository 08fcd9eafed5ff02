"""A refusal gives the largest room, and only ways out that work."""

import random
import re
from pathlib import Path

import pytest
from stego.formats.file.scheme import FileCoder
from stego.formats.mark.v2.scheme import Mark2Coder

import stego
from stego.formats.base import NoRoom
from stego.hiding import Hiding

from helpers import photo

COVER = photo(3, (256, 256))


def without_room(monkeypatch, mark_room, file_room):
    """Makes both default models refuse all secrets at once, each with its room."""
    for scheme, room in ((Mark2Coder, mark_room), (FileCoder, file_room)):

        def write(*_, room=room):
            raise NoRoom(lambda: room)

        monkeypatch.setattr(scheme, "write", write)


@pytest.mark.parametrize("rooms", [(2092, 916), (916, 2092)])
def test_the_room_is_the_largest_of_any_model(monkeypatch, rooms):
    without_room(monkeypatch, *rooms)
    with pytest.raises(stego.InputError, match=r"room for 2,090 bytes; try a smaller file$"):
        stego.hide(COVER, random.Random(0).randbytes(5000))


@pytest.mark.parametrize(("size", "words"), [((640, 300), "enlarged"), ((2000, 700), "shrunk")])
def test_a_cover_is_advised_in_one_size_at_most(monkeypatch, size, words):
    without_room(monkeypatch, 100, 100)
    monkeypatch.setattr(Hiding, "is_possible", lambda _, channel: channel.cover.size != size)
    with pytest.raises(stego.InputError) as error:
        stego.hide(COVER.resize(size), random.Random(0).randbytes(5000))
    assert re.findall(r"cover (\w+) to 1,280 pixels", str(error.value)) == [words]


def test_where_nothing_helps_no_setting_is_advised(monkeypatch):
    without_room(monkeypatch, 0, 0)
    with pytest.raises(stego.InputError, match=r"does not outlast chat; try another cover$"):
        stego.hide(COVER, "a short text")


@pytest.mark.slow
def test_each_way_out_of_a_refusal_works(cli, refused):
    content = random.Random(0).randbytes(900)
    COVER.save("cover.png")
    COVER.resize((512, 512)).save("large.png")
    Path("a").write_bytes(content)
    flags = ["--file", "a", "--model", "mark", "--survive", "jpeg:80", "-o", "c.png", "--force"]
    message = refused("hide", "cover.png", *flags)
    ways = ["a smaller file", "--strength strong", "this cover enlarged to 512 pixels"]
    assert message.strip().endswith(f"; try {', or '.join(ways)}, or the model file-2")
    assert cli("hide", "cover.png", *flags, "--strength", "strong").status == 0
    assert cli("hide", "large.png", *flags).status == 0
    assert cli("hide", "cover.png", *flags, "--model", "file-2").status == 0
    Path("a").write_bytes(content[: int(re.search(r"room for (\d+)", message)[1])])
    assert cli("hide", "cover.png", *flags).status == 0
