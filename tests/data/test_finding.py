import codecs
from pathlib import Path

import pytest

from stego import InputError
from stego.images.finding import find_photos

from helpers import photo


@pytest.fixture
def album(tmp_path):
    for name in ["b.JPG", "a photo.png", "cats/ü.webp", "cats/deep/x.png", "dogs/y.bmp"]:
        (tmp_path / "album" / name).parent.mkdir(parents=True, exist_ok=True)
        photo().save(tmp_path / "album" / name)
    for junk in ["._b.JPG", ".DS_Store", "b.xmp", "Thumbs.db", "notes.txt"]:
        (tmp_path / "album" / junk).write_bytes(b"junk")
    return tmp_path / "album"


def test_a_folder_is_searched_in_order_without_its_junk(album):
    (album / "cats" / "up").symlink_to(album)
    assert [(found.name, found.label) for found in find_photos([album])] == [
        ("a photo.png", "."),
        ("b.JPG", "."),
        ("cats/deep/x.png", "cats"),
        ("cats/ü.webp", "cats"),
        ("dogs/y.bmp", "dogs"),
    ]


@pytest.mark.parametrize(
    "content",
    [
        "dogs/y.bmp\ncats/ü.webp\n".encode(),
        codecs.BOM_UTF8 + "dogs/y.bmp\r\n\r\ncats/ü.webp".encode(),
        "# holiday\n\"dogs/y.bmp\"\n  'cats/ü.webp' \n".encode(),
        "dogs\\y.bmp\r\ncats\\ü.webp\r\n".encode("utf-16"),
    ],
)
def test_a_list_keeps_its_order_and_is_relative_to_its_folder(album, content):
    (album / "list.txt").write_bytes(content)
    found = find_photos([album / "list.txt"])
    assert [item.path for item in found] == [album / "dogs/y.bmp", album / "cats/ü.webp"]
    assert [item.label for item in found] == ["dogs", "cats"]


def test_an_image_is_known_by_its_content():
    photo().save("picture.dat", "PNG")
    assert [found.name for found in find_photos([Path("picture.dat")])] == ["picture.dat"]


def test_a_text_that_lists_no_files_is_refused(album):
    with pytest.raises(InputError, match="neither an image nor a list"):
        find_photos([album / "notes.txt"])


def test_a_folders_photo_needs_no_extension(album):
    photo().save(album / "download", "JPEG")
    photo().save(album / "b.thm", "JPEG")
    (album / "README").write_text("words")
    assert {found.name for found in find_photos([album])} & {"download", "b.thm", "README"} == {
        "download"
    }


@pytest.mark.parametrize("start", [b"\0\0\0 ftypisom", b"a line of a log\n" * 20_000], ids=len)
def test_a_huge_file_of_another_kind_is_refused_from_its_start(start):
    with Path("huge").open("wb") as file:
        file.write(start)
        file.truncate(2**29 + 1)  # Past the limit of a list, which would give another message.
    with pytest.raises(InputError, match="huge is neither an image"):
        find_photos([Path("huge")])


def test_a_long_list_may_be_cut_inside_a_character_when_its_start_is_checked(album):
    for padding in range(2):
        text = " " * padding + "cats/ü.webp\n#" + "ü" * 2**17
        (album / "list.txt").write_text(text, encoding="utf-8")
        assert [found.name for found in find_photos([album / "list.txt"])] == ["ü.webp"]
