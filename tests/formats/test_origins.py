"""What a keyed mark says of a picture that was recoloured, flattened, covered or marked again."""

import colorsys
from functools import cache

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

import stego
from stego.formats.base import ReceivedPhoto
from stego.formats.mark.v2 import embedding, erasing
from stego.images.pixels import on_white
from stego.secrets import Mark

from helpers import photo, reopened, screenshot

KEY, MARK, SIZE = "k", "ANN-0042", (448, 320)


def logo(ground):
    chance, image = np.random.default_rng(0), Image.new("RGBA", SIZE, ground)
    for _ in range(14):
        colour = tuple(int(255 * x) for x in colorsys.hsv_to_rgb(chance.random(), 0.9, 0.9))
        corner = chance.integers(20, (260, 160))
        ImageDraw.Draw(image).ellipse([*corner, *corner + chance.integers(70, 160, 2)], colour)
    return image


def cut_out():
    mask, image = Image.new("L", SIZE), Image.new("RGBA", SIZE)
    ImageDraw.Draw(mask).ellipse((80, 30, 370, 290), 255)
    image.paste(photo(3, SIZE), mask=mask)
    return image


def ink():
    """A picture that is all in its transparency."""
    image = Image.new("RGBA", SIZE, "black")
    image.putalpha(photo(3, SIZE).convert("L").point(lambda level: 160 + level // 3))
    return image


COVERS = {
    "photo": lambda: photo(3, SIZE),
    "fog": lambda: ImageEnhance.Contrast(photo(3, SIZE)).enhance(0.1),
    "screenshot": lambda: screenshot(SIZE),
    "logo": lambda: logo("white"),
    "clear logo": lambda: logo((0, 0, 0, 0)),
    "cut-out": cut_out,
    "ink": ink,
}


def hidden(cover, mark=MARK):
    return stego.load("mark-2").hide(cover, mark, key=KEY, survive="none")


@cache
def marked(name):
    return hidden(COVERS[name]())


def finding_in(image):
    return next(stego.load("mark-2").scheme.reader.read(ReceivedPhoto(image), KEY, is_quick=True))


def laid_on(image, colour):
    return Image.alpha_composite(Image.new("RGBA", SIZE, colour), image.convert("RGBA")).convert(
        "RGB"
    )


def with_hue_turned(image, degrees):
    hue, *others = image.convert("HSV").split()
    turned = hue.point(lambda level: (level + degrees * 256 // 360) % 256)
    return Image.merge("HSV", (turned, *others)).convert("RGB")


def on_navy(image):
    pixels = np.array(image)
    pixels[(pixels >= 250).all(axis=-1)] = (0, 0, 128)
    return Image.fromarray(pixels)


def share_changed(sighting, box):
    is_changed = np.zeros(SIZE[::-1], bool)
    for left, top, right, bottom in sighting.changed:
        is_changed[top:bottom, left:right] = True
    left, top, right, bottom = box
    return is_changed[top:bottom, left:right].mean()


RECOLOURINGS = [
    ImageOps.invert,
    ImageOps.equalize,
    ImageOps.autocontrast,
    ImageOps.solarize,
    on_navy,
    lambda image: with_hue_turned(ImageOps.invert(image), 180),
    lambda image: with_hue_turned(image, 90),
    lambda image: with_hue_turned(image, 200).convert("L").convert("RGB"),
    lambda image: image.point(lambda level: 255 * (level / 255) ** 3),
]


@pytest.mark.parametrize("name", COVERS)
@pytest.mark.slow
def test_no_recolouring_or_ground_makes_a_genuine_mark_a_copied_one(name):
    edited = [recolour(laid_on(marked(name), "white")) for recolour in RECOLOURINGS]
    if marked(name).mode == "RGBA":
        edited += [laid_on(marked(name), colour) for colour in ("black", "grey", "red", "yellow")]
    findings = list(map(finding_in, edited))
    assert not any(isinstance(each, stego.Copied) for each in findings)
    assert findings.count(Mark(MARK)) > len(findings) / 2


@pytest.mark.parametrize("name", ["cut-out", "clear logo"])
def test_a_cut_out_is_of_this_photo_as_it_is_and_on_white(name):
    for image in (marked(name), laid_on(marked(name), "white")):
        sighting = finding_in(image).sighting
        assert (sighting.origin, sighting.changed) == ("this photo", ())


@pytest.mark.parametrize("name", ["clear logo", "ink"])
@pytest.mark.slow
def test_a_mark_that_was_bound_to_hidden_colours_is_not_copied(name, monkeypatch):
    """Release 0.3.0 wrote such marks."""
    with monkeypatch.context() as patch:
        patch.setattr(embedding, "on_white", lambda image: image.convert("RGB"))
        container = hidden(COVERS[name]())
    assert finding_in(laid_on(container, "white")) == finding_in(container) == Mark(MARK)


def test_an_inverted_photo_gives_its_mark_even_after_a_crop():
    inverted = ImageOps.invert(marked("photo"))
    for image in (inverted, inverted.crop((37, 21, 430, 300))):
        [found] = stego.reveal_all(image, KEY, "mark-2")
        assert (found.secret, found.origin) == (MARK, "this photo")


def test_a_new_ground_is_shown_as_changed():
    found = finding_in(on_navy(hidden(laid_on(cut_out(), "white"))))
    assert found == Mark(MARK)
    assert share_changed(found.sighting, (0, 0, 64, 320)) > 0.7
    assert share_changed(found.sighting, (160, 100, 290, 220)) == 0


@pytest.mark.parametrize("mark", ["ANN-0042", "BOB-7", "C3"])
@pytest.mark.slow
def test_a_ground_of_four_fifths_is_changed_only_if_it_is_new(mark):
    mask, small = Image.new("L", (512, 512)), Image.new("RGBA", (512, 512))
    ImageDraw.Draw(mask).ellipse((150, 100, 360, 410), 255)
    small.paste(photo(3, small.size), mask=mask)
    as_it_was = finding_in(on_white(hidden(small, mark))).sighting
    assert (as_it_was.origin, as_it_was.changed) == ("this photo", ())
    found = finding_in(on_navy(hidden(on_white(small), mark)))
    assert found == Mark(mark)
    assert share_changed(found.sighting, (0, 0, 128, 320)) > 0.7
    assert share_changed(found.sighting, (210, 180, 300, 320)) == 0


@pytest.mark.parametrize("kind", ["box", "label", "blur", "sky"])
def test_a_large_part_without_the_mark_is_changed(kind):
    box, size, edited = (150, 90, 370, 250), (220, 160), marked("photo").copy()
    sky = np.linspace((90, 140, 220), (190, 210, 240), 160)[:, None].repeat(220, axis=1)
    patches = {
        "box": Image.new("RGB", size, "grey"),
        "label": screenshot(size, font_size=40),
        "blur": edited.filter(ImageFilter.GaussianBlur(8)).crop(box),
        "sky": Image.fromarray(sky.astype("B")),
    }
    edited.paste(patches[kind], box)
    sighting = finding_in(reopened(edited, "JPEG", quality=90).convert("RGB")).sighting
    assert share_changed(sighting, box) > 0.7
    assert share_changed(sighting, (0, 0, 110, 320)) == 0


@pytest.mark.parametrize("name", ["photo", "screenshot", "logo"])
def test_a_jpeg_changes_nothing(name):
    image = reopened(marked(name), "JPEG", quality=80).convert("RGB")
    assert finding_in(image).sighting.changed == ()


@pytest.mark.parametrize(
    "move",
    [
        lambda image: image.resize((269, 192), Image.Resampling.LANCZOS),
        lambda image: image.rotate(8, Image.Resampling.BICUBIC).crop((50, 40, 400, 290)),
    ],
    ids=["resized", "tilted and cropped"],
)
@pytest.mark.slow
def test_a_new_mark_replaces_one_that_has_moved(move):
    container = hidden(move(marked("photo")), "BEN-0043")
    found = stego.reveal_all(container, KEY, "mark-2", [MARK, "BEN-0043"])
    assert [each.secret for each in found] == ["BEN-0043"]


def test_a_mark_that_cannot_be_taken_off_is_named(monkeypatch):
    cover = marked("photo")
    monkeypatch.setattr(erasing, "_without_layer", lambda runtime, cover, *_: cover)
    with pytest.raises(stego.InputError, match=f"already holds the mark '{MARK}'"):
        hidden(cover, "BEN-0043")
