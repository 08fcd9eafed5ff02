"""The real forms, as `--attack` names them."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

import stego
from stego.attacks.base import Attacked
from stego.attacks.chain import parse_attack

from helpers import in_training, photo, reopened, same_pixels


def draws(spec, image, count=40):
    attack, random = parse_attack(spec), np.random.default_rng(0)
    return [attack.real(Attacked(image, image), random) for _ in range(count)]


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
        ("flip", lambda image: np.asarray(image)[:, ::-1]),
        ("border:40", lambda image: ImageOps.expand(image, 40, "white")),
        ("border:3:black", lambda image: ImageOps.expand(image, 3, "black")),
        ("fit:48:lanczos", lambda image: image.resize((48, 48), Image.Resampling.LANCZOS)),
        ("fit:65", lambda image: image),
        ("perspective:0", lambda image: image),
        ("sharpen:2", lambda image: ImageEnhance.Sharpness(image).enhance(2)),
        ("median:5", lambda image: image.filter(ImageFilter.MedianFilter(5))),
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


@pytest.mark.parametrize(
    ("spec", "before", "after"),
    [
        ("gamma:2", (0, 128, 255), (0, 64, 255)),
        ("grey", (200, 100, 0), (119, 119, 119)),
        ("saturation:0.5", (201, 101, 1), (160, 110, 60)),
        ("hue:120", (255, 0, 0), (0, 255, 0)),
        ("hue:-120", (255, 0, 0), (0, 0, 255)),
    ],
)
def test_a_colour_becomes(spec, before, after):
    [result] = draws(spec, Image.new("RGB", (1, 1), before), 1)
    assert result.image.getpixel((0, 0)) == pytest.approx(after, abs=1)


def test_chat_is_a_fit_and_a_jpeg():
    assert parse_attack("flip + Chat") == parse_attack("flip+fit:1280+jpeg:70")
    assert draws("chat", Image.new("RGB", (750, 1500)), 1)[0].size == (640, 1280)


@pytest.mark.parametrize(
    ("spec", "setting", "ends"),
    [
        ("rotate:-180..180", "degrees", (-180, 180)),
        ("resize:0.5..1:box", "scale", (0.5, 1)),
        ("jpeg:50..90:444", "quality", (50, 90)),
    ],
)
def test_a_spec_takes_a_range(spec, setting, ends):
    assert getattr(parse_attack(spec).steps[0], setting) == ends


@pytest.mark.parametrize(
    ("spec", "sizes"),
    [
        ("stretch:1.1", {(66, 40), (60, 44)}),
        ("border:1..3", {(62, 42), (64, 44), (66, 46)}),
        ("fit:29..30", {(29, 19), (30, 20)}),
    ],
)
def test_the_sizes_that_are_drawn(spec, sizes):
    assert {each.size for each in draws(spec, photo(0, (60, 40)))} == sizes


@pytest.mark.parametrize(
    ("size", "keep", "ratios"),
    [
        ((400, 400), 0.5, (0.5, 2)),
        # As far as the picture allows.
        ((600, 400), 0.5, (0.75, 2)),
        ((1200, 200), 0.5, (3, 3)),
        ((600, 400), 1, (1.5, 1.5)),
    ],
)
def test_a_free_crop_keeps_its_area_in_any_proportions(size, keep, ratios):
    crops = draws(f"crop:{keep}:2", Image.new("RGB", size), 200)
    widths, heights = np.transpose([each.size for each in crops])
    assert widths * heights == pytest.approx(keep * np.prod(size), rel=0.005)
    assert (min(widths / heights), max(widths / heights)) == pytest.approx(ratios, rel=0.03)
    assert min(min(each.margins) for each in crops) >= 0


def test_a_perspective_moves_the_corners_up_to_its_share():
    corners = np.array([[0, 200, 200, 0], [0, 0, 100, 100], [1, 1, 1, 1]])
    moved = np.array(
        [each.warp @ corners for each in draws("perspective:0.02", photo(0, (200, 100)))]
    )
    furthest = np.abs(moved / moved[:, 2:] - corners).max((0, 2))[:2]
    assert furthest == pytest.approx([3.95, 1.975], rel=0.0126)


@pytest.mark.parametrize(
    ("spec", "page", "shown"),
    [
        ("page:0.8", (1280, 900), (240, 160)),
        ("page:1:1170x2532", (1170, 2532), (300, 200)),
        ("page:1:150x400", (150, 400), (150, 100)),
    ],
)
def test_a_page_holds_the_whole_picture_among_text(spec, page, shown):
    container = photo(0, (300, 200))
    first, second = draws(spec, container, 2)
    left, top = (-margin for margin in first.whole_margins[:2])
    pixels, place = np.array(first.image), np.s_[top : top + shown[1], left : left + shown[0]]
    assert first.size == page
    assert same_pixels(pixels[place], container.resize(shown))
    assert first.margins != second.margins
    is_around = np.ones(pixels.shape, bool)
    is_around[place] = False
    assert np.mean(pixels[is_around] == 255) > 0.7
    assert np.mean(pixels[is_around] < 128) > 0.03


def test_a_caption_is_white_writing_on_one_darkened_band():
    [result] = draws("caption:0.2", Image.new("RGB", (300, 200), (100,) * 3), 1)
    pixels = np.asarray(result.image)
    rows = np.flatnonzero((pixels != 100).any((1, 2)))
    assert (len(rows), rows[-1] - rows[0]) == (40, 39)
    assert np.median(pixels[rows]) == 40
    assert 0.02 < np.mean(pixels[rows] > 200) < 0.2


def test_a_plain_crop_draws_the_boxes_that_published_scores_met():
    crops = draws("crop:0.5", photo(0, (90, 60)), 2)
    assert [each.margins for each in crops] == [(13, 5, 13, 13), (2, 0, 24, 18)]


@pytest.mark.parametrize("spec", ["resize:4", "stretch:4", "border:1000", "flip+resize:2+resize:2"])
def test_nothing_is_enlarged_past_the_pixel_limit(spec, monkeypatch):
    monkeypatch.setattr("stego.attacks.limits.MAX_PIXELS", 10**6)
    attack, image = parse_attack(spec), Image.new("RGB", (600, 500))
    with pytest.raises(stego.InputError, match=r"picture of \d+x\d+, over the limit of 1 mega"):
        attack.on_image(image, image)
    with pytest.raises(stego.InputError, match="over the limit"):
        in_training(attack, *torch.zeros(2, 1, 3, 500, 600))
    assert parse_attack("fit:200+resize:4").on_image(image, image).size == (800, 668)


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
        ("stretch:4+stretch:0.5+resize:2", "may enlarge 4 times in all, not 8"),
        ("page:4+crop:0.1+page:4", "may enlarge 4 times in all, not 16"),
        ("page:1+resize:4", "4096 pixels a side in all, not 5120"),
        ("border:600+resize:4", "4096 pixels a side in all, not 4800"),
        ("rotate:5..-5", "degrees should be low..high, each a number from -180 to 180"),
        ("rotate:1..2..3", "should be low..high"),
        ("jpeg:50..", "should be low..high, each a whole number from 1 to 100"),
        ("crop:0.5:0.5", "aspect should be greater than or equal to 1"),
        ("perspective:2", "shift should be a number from 0 to 0.2"),
        ("border:40:red", "colour should be 'white' or 'black'"),
        ("page:1:1280", "size should be WIDTHxHEIGHT, each from 16 to 4096"),
        ("page:1:99999x900", "size should be WIDTHxHEIGHT"),
        ("median:4", "window should be odd"),
        ("fit:0.5", "side should be a whole number from 8"),
        ("chat:80", "write it as chat, which stands for fit:1280+jpeg:70"),
        ("+".join(["none"] * 9), "from 1 to 8 steps"),
    ],
)
def test_a_wrong_spec_lists_what_is_allowed(spec, message):
    with pytest.raises(stego.InputError) as error:
        parse_attack(spec)
    assert str(error.value).startswith(f"attack {spec!r}: ")
    assert message in str(error.value)
