"""Hiding and revealing with mark-2."""

import random

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

import stego
from stego.attacks.chain import parse_attack
from stego.formats.base import ReceivedPhoto

from helpers import after, photo, psnr, recording, reopened, screenshot

TEXT, KEY = "Grüße, ANN-042", "k"
FLOORS = {"subtle": 44, "normal": 40, "strong": 35}
SIZE = (576, 384)


@pytest.fixture(scope="module")
def marks():
    return stego.load("mark-2")


@pytest.fixture(scope="module")
def cover():
    return photo(3, SIZE)


@pytest.fixture(scope="module")
def copies(marks, cover):
    return marks.hide_many([cover] * 4, [TEXT, "client 1", "client 2", "client 3"], KEY)


@pytest.fixture(scope="module", params=[(3, SIZE), (0, (640, 480)), (12, (480, 640))], ids=str)
def any_cover(request, marks):
    """A busy photo, one that is mostly sky, and an upright one, each with its container."""
    cover = photo(*request.param)
    return cover, marks.hide(cover, TEXT, key=KEY)


def found_in(marks, image, **options):
    return {x.secret: x for x in stego.reveal_all(image, KEY, model=marks, **options)}


def image_of(levels):
    return Image.fromarray(np.rint(levels).clip(0, 255).astype("B"))


@pytest.mark.parametrize(
    "spec",
    [
        *["jpeg:50", "grey+gamma:0.7+flip+webp:75", "rotate:143+jpeg:80", "resize:0.6+jpeg:70"],
        *["rotate:3+crop:0.6+resize:0.7+jpeg:70", "page:0.8:640x480", "stretch:1.1+caption:0.3"],
        *["perspective:0.05+jpeg:80", "camera:25", "stretch:1.4"],
    ],
)
@pytest.mark.slow
def test_a_mark_outlasts_an_edit_and_is_still_of_this_photo(marks, any_cover, spec):
    cover, container = any_cover
    found = found_in(marks, parse_attack(spec).on_image(container, cover).image)
    assert {text: each.origin for text, each in found.items()} == {TEXT: "this photo"}


def test_a_photo_whose_fine_detail_was_redrawn_is_read_without_it(marks, copies):
    def through(image, size):
        lanczos = Image.Resampling.LANCZOS
        return np.asarray(image.resize(size, lanczos).resize(SIZE, lanczos), float)

    noise = image_of(np.random.default_rng(0).normal(128, 35, SIZE[::-1])).convert("RGB")
    detail = through(noise, (360, 240)) - through(noise, (230, 154))
    assert marks.reveal(image_of(through(copies[0], (230, 154)) + detail), KEY) == TEXT


def test_an_untouched_container_has_its_whole_box_and_no_change(marks, copies):
    found = found_in(marks, copies[0])[TEXT]
    assert (found.kind, found.box, found.changed, found.p_value) == (
        "mark",
        (0, 0, *SIZE),
        (),
        None,
    )


def test_a_mark_among_other_photos_gives_its_box(marks, copies):
    collage = photo(7, (704, 512))
    collage.paste(copies[0].resize((432, 288)), (201, 133))
    found = found_in(marks, collage)[TEXT]
    assert found.box == pytest.approx((201, 133, 633, 421), abs=26)
    assert found.is_partial
    assert not found_in(marks, copies[0])[TEXT].is_partial


def test_a_changed_part_is_shown(marks, copies):
    edited = copies[0].copy()
    edited.paste(photo(9, (144, 128)), (240, 160))
    [box] = found_in(marks, reopened(edited, "JPEG", quality=90))[TEXT].changed
    assert box == pytest.approx((240, 160, 384, 288), abs=33)


def test_a_mark_that_is_moved_to_another_photo_is_called_copied(marks, cover, copies):
    forged = image_of(np.asarray(photo(9, SIZE), float) + copies[0] - np.asarray(cover))
    with pytest.raises(stego.Copied):
        marks.reveal(forged, KEY)
    assert found_in(marks, forged, among=[TEXT]) == {}
    assert issubclass(stego.Copied, stego.NothingFound)


@pytest.mark.slow
@pytest.mark.parametrize("gain", [1.2, 1.5])
def test_one_clients_copy_cannot_be_made_to_name_another(marks, copies, gain):
    other = photo(9, SIZE)
    change = np.asarray(marks.hide(other, "client 2", key=KEY), float) - other
    forged = image_of(copies[1] + gain * change)
    assert list(found_in(marks, forged, among=["client 1", "client 2"])) == ["client 1"]
    # The forged mark is strong enough to be read, and is withheld because it is known as a copy.
    with pytest.warns(UserWarning, match="mark that was copied from another photo"):
        assert marks.reveal(forged, KEY) == "client 1"


@pytest.mark.slow
def test_a_splice_of_four_copies_gives_all_four(marks, copies):
    spliced, corners = copies[0].copy(), [(0, 0), (288, 0), (0, 192), (288, 192)]
    boxes = [(x, y, x + 288, y + 192) for x, y in corners]
    for copy, box in zip(copies, boxes, strict=True):
        spliced.paste(copy.crop(box), box)
    found = found_in(marks, reopened(spliced, "JPEG", quality=90))
    assert found.keys() == {TEXT, "client 1", "client 2", "client 3"}
    assert found["client 3"].box == pytest.approx(boxes[3], abs=33)


@pytest.mark.slow
def test_a_grid_of_four_photos_gives_all_four(marks):
    grid, texts = Image.new("RGB", (640, 640)), ["a", "b", "c", "d"]
    containers = marks.hide_many([photo(n, (320, 320)) for n in (0, 3, 7, 9)], texts, KEY)
    for number, each in enumerate(containers):
        grid.paste(each, (320 * (number % 2), 320 * (number // 2)))
    assert sorted(found_in(marks, reopened(grid, "JPEG", quality=90))) == texts


def test_the_mean_of_three_copies_names_them_and_no_one_else(marks, copies):
    mean = reopened(image_of(np.mean(copies[1:], axis=0)), "JPEG", quality=80)
    found = found_in(marks, mean, among=[f"client {n}" for n in range(10_000)])
    assert found.keys() == {"client 1", "client 2", "client 3"}
    assert all(0 < each.p_value < 1e-6 for each in found.values())


@pytest.mark.slow
def test_a_mark_too_faint_to_decode_is_named_among_known_ones(marks, cover, copies):
    change = np.asarray(copies[1], float) - cover
    faded = (after("jpeg:70", image_of(0.85**n * change + cover)) for n in range(6, 20))
    faint = next(each for each in faded if not found_in(marks, each))
    assert list(found_in(marks, faint, among=["client 2", "client 1"])) == ["client 1"]
    assert found_in(marks, cover, among=["client 2", "client 1"]) == {}


@pytest.mark.slow
def test_a_new_mark_replaces_only_one_of_its_own_key(marks, copies):
    assert list(found_in(marks, marks.hide(copies[0], "new", key=KEY))) == ["new"]
    for key in (None, "clé"):
        assert list(found_in(marks, marks.hide(copies[0], "x", "strong", key))) == [TEXT]


@pytest.mark.slow
def test_each_strength_is_stronger_than_the_last_and_keeps_its_floor(marks):
    cover = photo(0, (320, 256))
    psnrs = [psnr(marks.hide(cover, "a", strength), cover) for strength in FLOORS]
    assert (np.diff(psnrs) < -2).all()
    assert all(ours >= floor for ours, floor in zip(psnrs, FLOORS.values(), strict=True))


@pytest.mark.parametrize("colour", ["white", "black", "grey", "page"])
@pytest.mark.slow
def test_a_flat_cover_or_a_screenshot_holds_a_mark_through_jpeg(marks, colour):
    size = (384, 288)
    cover = screenshot(size) if colour == "page" else Image.new("RGB", size, colour)
    container = marks.hide(cover, TEXT, key=KEY)
    assert psnr(container, cover) >= FLOORS["normal"]
    assert marks.reveal(reopened(container, "JPEG", quality=80), KEY) == TEXT


@pytest.mark.slow
def test_a_large_photos_mark_outlasts_a_thumbnail_and_a_crop(marks):
    container = marks.hide(photo(3, (1500, 1000)), TEXT, key=KEY, survive="none")
    assert marks.reveal(after("fit:400+jpeg:75", container), KEY) == TEXT
    assert marks.reveal(container.crop((600, 300, 1100, 800)), KEY) == TEXT


@pytest.mark.slow
def test_a_file_outlasts_a_trim_and_a_turn(marks, cover):
    content = random.Random(0).randbytes(300)
    container = marks.hide(cover, content, key=KEY)
    assert marks.reveal(after("crop:0.8+rotate:20+jpeg:80", container), KEY) == content


@pytest.mark.slow
def test_the_smallest_cover_is_read_after_any_turn_and_inside_a_border(marks):
    container = marks.hide(photo(3, (136, 128)), "noon")
    for image in (
        *map(container.transpose, Image.Transpose),
        ImageOps.expand(container, 13, "white"),
    ):
        assert marks.reveal(reopened(image, "JPEG", quality=90)) == "noon"
    with pytest.raises(stego.InputError, match="needs 128 pixels"):
        marks.hide(photo(0, (400, 127)), TEXT)


def test_a_text_too_long_for_a_mark_is_hidden_as_a_text(marks):
    [found] = stego.reveal_all(marks.hide(photo(3, (320, 256)), TEXT * 3), model=marks)
    assert (found.kind, found.secret, found.box) == ("text", TEXT * 3, None)


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (64, 64), (65, 700)])
def test_an_unmarked_picture_of_any_size_holds_nothing(marks, size):
    for picture in (photo(0, size), Image.new("RGB", size)):
        assert found_in(marks, picture, among=["a"]) == {}


@pytest.mark.slow
def test_many_covers_come_back_as_the_type_that_went_in(marks):
    images = [photo(n, (160, 128)) for n in (0, 3)]
    as_list, pixels = marks.hide_many(images, "a"), np.stack(images)
    as_array = marks.hide_many(pixels, ["a", "a"])
    as_tensor = marks.hide_many(torch.tensor(pixels).permute(0, 3, 1, 2).double() / 255, "a")
    assert [marks.reveal(each) for each in as_list] == ["a", "a"]
    assert (as_array.dtype, as_tensor.dtype) == (np.uint8, torch.float64)
    assert np.array_equal(as_array, as_list)
    assert np.allclose(255 * as_tensor.permute(0, 2, 3, 1).numpy(), as_array, atol=1e-3)


@pytest.mark.parametrize(
    ("covers", "secrets", "message"),
    [
        ([photo()] * 2, ["a"], "1 secret for 2 covers"),
        (photo(), "a", "not a Image"),
        (np.zeros((1, 128, 128, 3)), "a", "not float64"),
        (torch.full((1, 3, 128, 128), 255.0), "a", "from 0 to 1"),
        ([photo()], [7], "not as a int"),
        ([photo()], {"client": "a"}, "a dict does not say which secret"),
        ([photo()] * 2, {"a", "b"}, "a set does not say which secret"),
    ],
)
def test_a_wrong_batch_is_refused(marks, covers, secrets, message):
    with pytest.raises(stego.InputError, match=message):
        marks.hide_many(covers, secrets)


@pytest.mark.slow
def test_a_cover_is_analysed_once_for_all_its_copies():
    marks, stages = recording("mark-2")
    marks.hide_many([photo(3, (256, 256))], "a")
    first = stages.count("masks"), stages.count("visibility")
    marks.hide_many([photo(3, (256, 256)) for _ in "abc"], [*"abc"])
    assert (stages.count("masks"), stages.count("visibility")) == (2 * first[0], 2 * first[1])


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_a_full_text_outlasts_half_size_on_a_middle_view_and_is_replaced_there(marks):
    cover, text = (
        photo(7, (768, 512)),
        "".join(map(chr, np.random.default_rng(0).integers(33, 127, 94))),
    )
    container = marks.hide(cover, text)
    assert marks.reveal(after("resize:0.5+jpeg:70", container)) == text
    assert marks.scheme.visibility(container, cover) < 3
    assert (
        next(marks.scheme.reader.read(ReceivedPhoto(container), None, is_quick=True)).value == text
    )
    assert stego.reveal(stego.hide(container, "noon")) == "noon"
