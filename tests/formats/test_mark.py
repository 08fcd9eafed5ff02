"""Hiding and revealing with mark-1."""

import numpy as np
import pytest
from PIL import Image

import stego
from stego.attacks.app_chains import CHAT_CHAINS
from stego.attacks.chain import parse_attack
from stego.formats.mark.survey import Survey
from stego.formats.mark.v1.format import layout

from helpers import after, photo, psnr, reopened, screenshot

TEXT = "Grüße, ANN-042"
FLOORS = {"subtle": 45, "normal": 42, "strong": 39}


@pytest.fixture(scope="module")
def marks():
    return stego.load("mark-1", device="cpu")


@pytest.fixture(scope="module")
def cover():
    return photo(3, (600, 400))


@pytest.fixture(scope="module")
def container(marks, cover):
    return marks.hide(cover, TEXT)


@pytest.mark.parametrize(
    "spec",
    [
        *["jpeg:50", "webp:75", "grey+gamma:0.7+flip", "rotate:143+jpeg:80", "resize:0.6+jpeg:70"],
        *["rotate:3+crop:0.6+resize:0.7+jpeg:70", "crop:0.3:2+jpeg:80", "resize:2.5", "border:40"],
        *["page:0.8:1000x700", "stretch:1.1+jpeg:80", "perspective:0.02+jpeg:80", "caption:0.3"],
    ],
)
@pytest.mark.slow
def test_a_mark_outlasts_an_edit(marks, cover, container, spec):
    assert marks.reveal(parse_attack(spec).on_image(container, cover).image) == TEXT


def test_a_mark_is_found_among_other_photos(marks, container):
    collage = photo(7, (900, 700))
    collage.paste(container.resize((480, 320)), (401, 333))
    assert marks.reveal(collage) == TEXT


def test_each_strength_is_stronger_than_the_last_and_keeps_its_floor(marks):
    cover = photo(0, (320, 256))
    psnrs = [psnr(marks.hide(cover, "a", strength), cover) for strength in FLOORS]
    assert (np.diff(psnrs) < -2).all()
    assert all(ours >= floor for ours, floor in zip(psnrs, FLOORS.values(), strict=True))


@pytest.mark.parametrize("strength", [36, 43.5])
def test_a_number_is_the_containers_psnr(marks, strength):
    cover = photo(0, (321, 257))
    assert strength <= psnr(marks.hide(cover, "a", strength), cover) < strength + 0.1


def test_a_smooth_cover_gets_a_fainter_mark_than_a_busy_one(marks):
    sky = Image.linear_gradient("L").resize((512, 384)).point(lambda x: 150 + x // 5).convert("RGB")
    gravel = Image.fromarray(np.random.default_rng(0).integers(90, 190, (96, 128), "B"))
    gravel = gravel.resize(sky.size).convert("RGB")
    assert psnr(marks.hide(sky, TEXT), sky) > psnr(marks.hide(gravel, TEXT), gravel) + 3


@pytest.mark.parametrize("colour", ["white", "black", "grey", "blue", "page"])
@pytest.mark.slow
def test_a_flat_cover_or_a_screenshot_holds_a_mark_through_jpeg(marks, colour):
    size = (512, 384)
    cover = screenshot(size) if colour == "page" else Image.new("RGB", size, colour)
    container = marks.hide(cover, TEXT)
    assert psnr(container, cover) >= FLOORS["normal"]
    assert marks.reveal(reopened(container, "JPEG", quality=80)) == TEXT


def test_a_mark_too_faint_for_the_search_is_read_where_it_was_put(marks):
    container = marks.hide(photo(1, (256, 256)), "A-42", "subtle")
    assert marks.reveal(reopened(container, "JPEG", quality=80)) == "A-42"


@pytest.mark.parametrize(("levels", "remedy"), [(48, r"--strength \d+"), (256, "another cover")])
@pytest.mark.slow
def test_a_cover_that_cannot_hold_it_says_so(marks, levels, remedy):
    noise = np.random.default_rng(0).integers(levels, size=(256, 256, 3), dtype="B")
    with pytest.raises(stego.StegoError, match=f"cannot read the secret back .* {remedy}"):
        marks.hide(Image.fromarray(noise), "x" * 32, 55)


@pytest.mark.slow
def test_a_large_photo_is_marked_as_a_screen_shows_it(marks):
    cover = photo(3, (2600, 1700))
    square = marks.hide(cover, TEXT).crop((700, 0, 2400, 1700))
    assert marks.reveal(square) == TEXT
    assert marks.reveal(reopened(square.resize((600, 600)), "JPEG", quality=70)) == TEXT


def test_a_panorama_holds_a_mark(marks):
    assert marks.reveal(marks.hide(photo(3, (2400, 256)), TEXT).crop((900, 0, 1500, 256))) == TEXT


@pytest.mark.slow
def test_plain_filters_tell_a_marked_cover_so_that_its_mark_is_taken_off(marks):
    covers = [photo(index, (640, 480)) for index in range(28)]
    assert sum(Survey(each).may_be_unmoved(layout().pilots) for each in covers) <= 5
    old = after("jpeg:50", marks.hide(covers[3], "the old one", "subtle"))
    assert Survey(old).may_be_unmoved(layout().pilots)
    both = marks.hide(old, "new", "subtle")
    assert [each.secret for each in stego.reveal_all(both, model=marks)] == ["new"]


@pytest.mark.parametrize("ground", ["photo", "page", "sky"])
@pytest.mark.slow
def test_the_finer_jpegs_that_hide_does_not_read_leave_the_mark_too(marks, ground):
    size = (400, 300)
    covers = {"photo": photo(9, size), "page": screenshot(size)}
    cover = covers.get(ground) or Image.linear_gradient("L").resize(size).convert("RGB")
    container = marks.hide(cover, "ANN-0042", survive="chat")
    assert {marks.reveal(after(name, container)) for name in CHAT_CHAINS} == {"ANN-0042"}


def test_a_keyed_mark_is_only_replaced_with_its_key(marks):
    old = marks.hide(photo(3, (320, 256)), "old", key="k")
    for key in (None, "clé"):
        with pytest.raises(stego.InputError, match="a keyed mark of this model"):
            marks.hide(old, "new", key=key)
    assert marks.reveal(marks.hide(old, "new", key="k"), "k") == "new"


def test_a_small_cover_is_refused(marks):
    with pytest.raises(stego.InputError, match="needs 256 pixels"):
        marks.hide(photo(0, (400, 255)), TEXT)


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (64, 64), (65, 700), (300, 300)])
def test_an_unmarked_picture_of_any_size_holds_nothing(marks, size):
    for picture in (photo(0, size), Image.new("RGB", size)):
        with pytest.raises(stego.NothingFound):
            marks.reveal(picture)
