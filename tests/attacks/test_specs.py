"""The real forms, as `--attack` names them."""

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter

import stego
from stego.attacks.chain import parse_attack

from helpers import photo, reopened, same_pixels


@pytest.mark.parametrize(
    ("spec", "by_hand"),
    [
        ("none", lambda image: image),
        ("jpeg:80", lambda image: reopened(image, "JPEG", quality=80)),
        ("jpeg:80:444", lambda image: reopened(image, "JPEG", quality=80, subsampling=0)),
        ("JPEG:80:4:2:2", lambda image: reopened(image, "JPEG", quality=80, subsampling=1)),
        ("webp:80", lambda image: reopened(image, "WEBP", quality=80)),
        ("resize:2:lanczos", lambda image: image.resize((128, 128), Image.Resampling.LANCZOS)),
        ("blur:1.5", lambda image: image.filter(ImageFilter.GaussianBlur(1.5))),
        ("brightness:1.1", lambda image: ImageEnhance.Brightness(image).enhance(1.1)),
        ("contrast:0.9", lambda image: ImageEnhance.Contrast(image).enhance(0.9)),
        ("resize:0.5+jpeg:70", lambda image: reopened(image.resize((32, 32)), "JPEG", quality=70)),
    ],
)
def test_a_spec_is_the_real_operation(spec, by_hand):
    assert same_pixels(parse_attack(spec).on_image(photo(), photo(1)).image, by_hand(photo()))


def test_a_crop_keeps_its_share_of_the_area_and_records_where():
    container = photo(0, (80, 40))
    cropped = parse_attack("crop:0.25").on_image(container, photo(1, (80, 40)))
    left, top, right, bottom = cropped.margins
    assert cropped.image.size == (40, 20)
    assert same_pixels(cropped.image, container.crop((left, top, 80 - right, 40 - bottom)))


def test_cropout_has_the_cover_around_one_box():
    white, black = (Image.new("RGB", (80, 40), colour) for colour in ("white", "black"))
    patched = parse_attack("cropout:0.25").on_image(white, black).image
    left, top, right, bottom = patched.getbbox()
    assert (patched.size, right - left, bottom - top) == ((80, 40), 40, 20)
    assert np.mean(patched) == 255 / 4


def test_chance_follows_the_cover_alone():
    def margins(container, cover):
        return parse_attack("crop:0.3").on_image(photo(container), photo(cover)).margins

    assert margins(0, 2) == margins(1, 2) != margins(0, 3)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("jpg:80", "no attack 'jpg'; choose from none, jpeg:QUALITY[:SUBSAMPLING], webp:QUALITY"),
        ("jpeg", "write it as jpeg:QUALITY"),
        ("none:1", "write it as none"),
        ("jpeg:0", "quality should be a whole number from 1 to 100, not '0'"),
        ("webp:80.5", "quality should be a whole number from 1 to 100, not '80.5'"),
        ("jpeg:80:411", "'4:2:0', '4:2:2' or '4:4:4', not '411'"),
        ("resize:nan", "scale should be a number from 0.01 to 4"),
        ("resize:0.5:sharp", "bicubic"),
        ("crop:50", "keep should be a number from 0.01 to 1"),
        ("noise:10", "sigma should be a number from 0 to 0.5"),
        ("jpeg:80+", "no attack ''"),
        ("resize:4+resize:4", "may enlarge 4 times in all, not 16"),
        ("+".join(["none"] * 9), "from 1 to 8 steps"),
    ],
)
def test_a_wrong_spec_lists_what_is_allowed(spec, message):
    with pytest.raises(stego.InputError) as error:
        parse_attack(spec)
    assert str(error.value).startswith(f"attack {spec!r}: ")
    assert message in str(error.value)
