"""A refusal gives the largest room, and only ways out that work."""

import random
import re
from pathlib import Path

import pytest

import stego
from stego.formats.base import Writer
from stego.formats.file import File2Scheme
from stego.formats.requirements import Destination
from stego.hiding import Hiding, PreparedCover
from stego.secrets import File, Text

from helpers import photo

COVER = photo(3, (256, 256))
LARGE_FILE = File(random.Random(0).randbytes(5000))


class FullWriter(Writer):
    """Has no container for any secret, and says that so many bytes would fit."""

    room = 0

    def candidates(self, secret):
        return []

    def proven_room(self, too_large, to_beat=0):
        return self.room


class FullScheme(File2Scheme):
    def __init__(self, room):
        super().__init__(stego.load("file").scheme.runtime, "file-2")
        self.room = room

    def writer(self, requirements, strength, key):
        writer = FullWriter(self.runtime, requirements, strength, key)
        writer.room = self.room
        return writer


def refusal(cover, secret, rooms, hiding_class=Hiding):
    """Returns the message for a secret that two default models refuse, each with its room."""
    hiding = hiding_class(secret, "normal", None, None, [*map(FullScheme, rooms)], False, "cpu")
    with pytest.raises(stego.InputError) as error:
        hiding.into(PreparedCover(Destination(cover)))
    return str(error.value)


@pytest.mark.parametrize("rooms", [(2092, 916), (916, 2092)])
def test_the_room_is_the_largest_of_any_model(rooms):
    assert refusal(COVER, LARGE_FILE, rooms).endswith("room for 2,090 bytes; try a smaller file")


@pytest.mark.parametrize(("size", "words"), [((640, 300), "enlarged"), ((2000, 700), "shrunk")])
def test_a_cover_is_advised_in_one_size_at_most(size, words):
    class FitsAnyOtherSize(Hiding):
        def is_possible(self, destination):
            return destination.cover.size != size

    message = refusal(COVER.resize(size), LARGE_FILE, (100, 100), FitsAnyOtherSize)
    assert re.findall(r"cover (\w+) to 1,280 pixels", message) == [words]


def test_where_nothing_helps_no_setting_is_advised():
    message = refusal(COVER, Text("a short text"), (0, 0))
    assert message.endswith("does not outlast chat; try another cover")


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
