from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from stego import InputError
from stego.images import formats
from stego.images.reading import MAX_PIXELS, looks_like_image, read_image, read_image_file

from helpers import photo, psnr, same_pixels
from image_files import BGR, LINEAR_GREY, SRGB, exif_with, png, saved, variants

VARIANTS = variants((264, 256))
WHITE = [255] * 3


def written(name, content):
    Path(name).write_bytes(content)
    return Path(name)


@pytest.mark.parametrize("name", VARIANTS)
def test_a_file_is_read_as_the_picture_that_it_shows(name, capsys):
    content, shown, is_exact = VARIANTS[name]
    file = read_image_file(written(name, content))
    image = file.image
    assert (image.mode, image.size) == (shown.mode, shown.size)
    assert psnr(image, shown) >= (100 if is_exact else 33)
    assert ("only the first" in str(file.remarks)) == name.startswith("animated")
    assert read_image_file(content, name=name) == file._replace(path=None)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("name", VARIANTS)
def test_a_truncated_file_is_refused_by_name(name):
    content = VARIANTS[name][0]
    with pytest.raises(InputError, match=f"cannot read {name}: .*damaged"):
        read_image(written(name, content[: len(content) // 4]))


@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (2, [[2, 1], [4, 3]]),
        (3, [[4, 3], [2, 1]]),
        (4, [[3, 4], [1, 2]]),
        (5, [[1, 3], [2, 4]]),
        (6, [[2, 4], [1, 3]]),
        (7, [[4, 2], [3, 1]]),
        (8, [[3, 1], [4, 2]]),
        (0, [[1, 2], [3, 4]]),
    ],
)
def test_every_orientation_is_set_upright(orientation, stored):
    Image.fromarray(np.uint8(stored)).save("turned.png", exif=exif_with(orientation))
    assert np.asarray(read_image(Path("turned.png")))[..., 0].tolist() == [[1, 2], [3, 4]]


def test_transparency_is_laid_on_white():
    path = written("logo.png", png(np.array([[[0, 0, 0, alpha] for alpha in (255, 55, 0)]]), 8))
    assert np.asarray(read_image(path)).tolist() == [[[0] * 3, [200] * 3, WHITE]]


@pytest.mark.parametrize(
    ("depth", "clear"), [(1, 0), (2, 1), (4, 5), (8, 9), (16, 999), (8, [1, 2, 3]), (16, [999] * 3)]
)
def test_a_transparent_colour_is_found_at_every_depth(depth, clear):
    other = np.full_like(clear, depth == 1)
    image = read_image_file(written("a.png", png(np.array([[clear, other]]), depth, clear=clear)))
    assert np.asarray(image.image)[0, :, 3].tolist() == [0, 255]


@pytest.mark.parametrize(
    ("mode", "colour", "profile", "shown"),
    [
        ("RGB", (200, 100, 0), BGR, (0, 100, 200)),
        ("RGB", (200, 100, 0), SRGB, (200, 100, 0)),
        ("RGB", (200, 100, 0), BGR[:200], (200, 100, 0)),
        ("RGB", (200, 100, 0), LINEAR_GREY, (200, 100, 0)),
        ("L", 128, LINEAR_GREY, (188, 188, 188)),
        ("LA", (128, 255), LINEAR_GREY, (188, 188, 188)),
    ],
    ids=["other primaries", "srgb", "damaged", "of another mode", "grey", "grey and alpha"],
)
def test_colours_follow_the_profile(mode, colour, profile, shown):
    Image.new(mode, (1, 1), colour).save("a.png", icc_profile=profile)
    image = read_image(Path("a.png"))
    assert image.getpixel((0, 0)) == pytest.approx(shown, abs=1)
    assert image.info == {}


@pytest.mark.parametrize("side", [15_812, 2**20])
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_an_image_over_the_limit_is_refused_from_its_header(side):
    assert side**2 > MAX_PIXELS
    path = written("huge", png(np.zeros((1, 1)), 8, size=(side, side)))
    assert looks_like_image(path)
    with pytest.raises(InputError, match=r"cannot read huge: .* limit of 250 megapixels"):
        read_image(path)


def test_pillows_own_limit_neither_applies_nor_changes(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert same_pixels(read_image(written("a.tif", VARIANTS["lzw.tif"][0])), VARIANTS["lzw.tif"][1])
    assert Image.MAX_IMAGE_PIXELS == 100


@pytest.mark.parametrize("content", [b"", b"<html>", saved(photo(), "EPS")], ids=len)
def test_a_file_that_is_no_image_is_refused_by_name(content):
    with pytest.raises(InputError, match=r"cannot read a\.jpg: it is not a JPEG"):
        read_image(written("a.jpg", content))


def test_heic_without_its_extra_gives_the_install_command(monkeypatch):
    others = tuple(name for name in formats.installed() if name != "HEIF")
    monkeypatch.setattr(formats, "installed", lambda: others)
    with pytest.raises(InputError, match=r"pip install '\.\[heic\]'"):
        read_image(written("a.jpg", VARIANTS["turned.HEIC"][0]))
