"""How far `reveal` searches, and what the search finds in small photos and a camera's view."""

from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageOps

import stego
from stego.formats.mark.pilots import VIEW_TO_TILES
from stego.formats.mark.v1.reader import Mark1Reader
from stego.formats.mark.v2 import synchronisation
from stego.formats.mark.v2.format import pattern_of
from stego.images.arrays import image_of_levels
from stego.images.homographies import UNIT_SQUARE, corners_moved, shift, warped
from stego.images.outlines import outlines

from helpers import after, photo, screenshot

KEY, MARK, TEXT = "k", "ANN-0042-abc", "Meet me at the north gate at nine."

pytestmark = pytest.mark.filterwarnings("ignore:in this cover")


def secrets_in(image, **options):
    return {each.secret for each in stego.reveal_all(image, KEY, **options)}


@pytest.fixture(scope="module")
def container():
    return stego.hide(photo(3, (576, 384)), MARK, key=KEY, model="mark")


@pytest.fixture
def searches(monkeypatch):
    spy = Mock(wraps=synchronisation.find_tiles)
    monkeypatch.setattr(synchronisation, "find_tiles", spy)
    return spy


@pytest.mark.parametrize("spec", ["none", "chat", "crop:0.8+jpeg:80"])
def test_a_secret_that_accounts_for_the_picture_ends_the_search(container, searches, spec):
    arrival = after(spec, container)
    assert secrets_in(arrival) == {MARK}
    assert not searches.called
    assert secrets_in(arrival, thorough=True) == {MARK}
    assert searches.called


def test_the_command_can_be_thorough_too(container, searches, cli):
    container.save("marked.png")
    for flags in ([], ["--thorough"]):
        assert cli("reveal", "marked.png", "--key", KEY, *flags).out.strip() == MARK
        assert searches.called == bool(flags)


@pytest.mark.slow
def test_a_photo_that_is_pasted_into_a_marked_one_is_found_too():
    whole = stego.hide(photo(3, (900, 600)), MARK, key=KEY, model="mark")
    whole.paste(stego.hide(photo(12, (240, 200)), "inset", key=KEY, model="mark"), (333, 205))
    assert secrets_in(whole) == {MARK, "inset"}


@pytest.mark.slow
def test_a_retired_mark_is_found_where_a_newer_secret_lies():
    old = stego.hide(photo(3, (576, 384)), "old", key=KEY, model="mark-1")
    both = stego.hide(old, TEXT, key=KEY)
    assert secrets_in(both) == {"old", TEXT}
    assert secrets_in(both.crop((37, 21, 560, 380))) == {"old", TEXT}


def test_the_retired_net_is_not_run_on_a_photo_without_its_pilots(monkeypatch):
    runs = []
    evidence = Mark1Reader._evidence
    monkeypatch.setattr(Mark1Reader, "_evidence", lambda *x: runs.append(1) or evidence(*x))
    assert not any(secrets_in(photo(number, (320, 240))) for number in range(4))
    # Chance passes the quick tests now and then. Without them, each photo takes two runs or more.
    assert len(runs) <= 2


def test_every_shift_is_scored_as_it_would_be_alone():
    pilots = pattern_of(KEY).pilots
    noise = np.random.default_rng(0).normal(0, 12, (150, 170)).astype("f")
    plane = np.tile(pilots.tile, (2, 2))[31:181, 107:277] + noise
    z_scores = pilots.z_scores_by_shift(plane)
    assert np.unravel_index(z_scores.argmax(), z_scores.shape) == (31, 107)
    assert pilots.z_score(plane, VIEW_TO_TILES @ shift(107, 31)) > 5


@pytest.mark.slow
@pytest.mark.parametrize("number", [0, 3, 7, 12])
def test_a_mark_is_found_in_a_small_photo_after_a_trim_and_webp(number):
    marked = stego.hide(photo(number, (200, 180)), MARK, key=KEY, model="mark")
    assert secrets_in(after("webp:80", ImageOps.crop(marked, (10, 9, 10, 9)))) == {MARK}


def seen_from_the_side(picture, corners, ground):
    view = corners_moved(np.divide(corners, picture.size) - UNIT_SQUARE, picture.size)
    layer = warped(picture.convert("RGBA"), np.linalg.inv(view), ground.size)
    scene = Image.alpha_composite(ground.convert("RGBA"), layer).convert("RGB")
    levels = np.asarray(scene.filter(ImageFilter.GaussianBlur(1.1)), float)
    return image_of_levels(levels + np.random.default_rng(0).normal(0, 2, levels.shape))


CORNERS = np.array([[260, 150], [1010, 270], [1000, 700], [240, 800]])
GROUNDS = {
    "dark": lambda: Image.new("RGB", (1280, 960), (14, 14, 14)),
    "cluttered": lambda: photo(19, (1280, 960)),
}


@pytest.mark.parametrize("ground", GROUNDS)
def test_an_outline_gives_a_pictures_corners(ground):
    scene = seen_from_the_side(photo(3, (576, 384)), CORNERS, GROUNDS[ground]())
    assert min(np.abs(each - CORNERS).max() for each in outlines(scene, 5)) < 8


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (900, 2), (64, 64)])
def test_a_plain_or_a_tiny_picture_has_no_outline(size):
    assert outlines(Image.new("RGB", size, "grey"), 5) == []


@pytest.mark.slow
@pytest.mark.parametrize("ground", GROUNDS)
def test_a_mark_is_found_by_its_outline_in_a_cameras_view(ground, monkeypatch):
    marked = stego.hide(photo(3, (1280, 853)), MARK, key=KEY, model="mark")
    scene = after("jpeg:90", seen_from_the_side(marked, CORNERS, GROUNDS[ground]()))
    monkeypatch.setattr(synchronisation, "find_tiles", lambda *_: [])
    monkeypatch.setattr(synchronisation, "find_slanted_tiles", lambda *_: [])
    assert secrets_in(scene) == {MARK}


@pytest.mark.slow
@pytest.mark.parametrize("colour", ["white", (110, 170, 230)], ids=["white", "sky"])
def test_a_text_leaves_flat_colour_clean_and_is_read_without_a_search(colour, searches):
    cover = photo(3, (480, 400))
    cover.paste(colour, (0, 0, 480, 130))
    hidden = stego.hide(cover, TEXT, key=KEY)
    assert hidden.crop((0, 0, 480, 112)).getcolors() == cover.crop((0, 0, 480, 112)).getcolors()
    searches.reset_mock()
    assert secrets_in(after("chat", hidden)) == {TEXT}
    assert not searches.called


@pytest.mark.slow
def test_a_text_takes_flat_colour_too_where_the_rest_would_not_hold_it():
    cover = Image.new("RGB", (600, 400), (200, 200, 200))
    cover.paste(screenshot((120, 70)), (40, 40))
    assert secrets_in(after("jpeg:50", stego.hide(cover, TEXT, key=KEY))) == {TEXT}
