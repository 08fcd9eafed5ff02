"""What `hide` says that a secret outlasts is true, and so is what it says that it does not."""

import random
import re
import warnings

import numpy as np
import pytest
from PIL import Image, ImageOps

import stego
from stego import catalog
from stego.formats import requirements
from stego.formats.mark.v2.trials import Trial
from stego.formats.requirements import Destination, resolve_requirements
from stego.hiding import Hiding, PreparedCover, Verified, attempt
from stego.secrets import File, Mark, Text

from helpers import after, photo, psnr, screenshot

MARK = "ANN-0042"
SKY = ImageOps.colorize(Image.linear_gradient("L").resize((400, 300)), "steelblue", "white")


@pytest.fixture(scope="module")
def marks():
    return stego.load("mark")


def with_grain(image, deviation, box=None):
    """Returns a cover that is as busy as gravel, in a box or all over."""
    noise = np.random.default_rng(0).normal(0, deviation, image.size[::-1])[..., None]
    busy, result = Image.fromarray((image + noise).clip(0, 255).astype("B")), image.copy()
    result.paste(busy.crop(box), box)
    return result


def said_by(hide, *arguments, **options):
    """Returns the container, and the specs that `hide` says it does not outlast."""
    with warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always")
        container = hide(*arguments, **options)
    lists = re.findall("cannot be made to outlast (.*)", "\n".join(str(x.message) for x in remarks))
    return container, [spec for each in lists for spec in each.split(" or ")]


def is_read(image, secret):
    return secret in [each.secret for each in stego.reveal_all(image, model="mark-2")]


def trims(image):
    """Yields it without a twentieth of each side, and of all four."""
    width, height = image.size
    x, y = width // 20, height // 20
    for cuts in [(x, 0, 0, 0), (0, y, 0, 0), (0, 0, x, y), (x, y, x, y)]:
        yield after("jpeg:80", ImageOps.crop(image, cuts))


def test_a_mark_that_a_trim_would_lose_comes_with_a_remark(cli):
    with_grain(photo(3, (144, 128)), 10).save("cover.png")
    status, _, err = cli("hide", "cover.png", "--mark", MARK, "-o", "c.png")
    assert status == 0
    assert f"the mark cannot be made to outlast {requirements.TRIM} or {requirements.HALF}" in err
    assert requirements.THUMBNAIL not in err
    assert not all(is_read(each, MARK) for each in trims(Image.open("c.png")))


@pytest.mark.slow
def test_an_ordinary_photos_mark_has_no_remark_and_takes_one_more_reading(marks, monkeypatch):
    cover, moved, survives = photo(3, (720, 540)), [], Trial.survives_edit
    monkeypatch.setattr(
        Trial,
        "survives_edit",
        lambda trial, arrival, has_moved: (
            moved.append(has_moved) or survives(trial, arrival, has_moved)
        ),
    )
    containers, said = said_by(marks.hide_many, [cover] * 3, ["a", "b", "c"])
    assert (said, moved.count(True)) == ([], 1)
    assert is_read(after("jpeg:80", containers[2].crop((360, 0, 720, 540))), "c")


@pytest.mark.parametrize(("needed", "is_saved"), [(1, True), (20, False)])
def test_a_mark_is_raised_only_as_far_as_saves_a_trim(marks, monkeypatch, needed, is_saved):
    """Here an edit is outlasted if the mark is `needed` decibels stronger than by default."""
    cover = SKY.resize((160, 128))
    monkeypatch.setattr(Trial, "survives_edit", lambda *_, **__: True)
    usual = psnr(marks.hide(cover, MARK), cover)
    monkeypatch.setattr(
        Trial,
        "survives_edit",
        lambda trial, *_, **__: psnr(trial.container, cover) < usual - needed,
    )
    container, said = said_by(marks.hide, cover, MARK)
    assert (requirements.TRIM not in said) == is_saved
    assert usual - psnr(container, cover) == pytest.approx(1.5 if is_saved else 0, abs=0.5)


@pytest.mark.slow
def test_each_copy_of_a_batch_has_its_own_true_remark():
    cover = PreparedCover(Destination(with_grain(photo(3, (400, 300)), 70, (200, 0, 400, 300))))
    for text in ("client 1", "client 2", "client 3"):
        hidden = Hiding.checked(Mark(text), "normal", None, None).into(cover)
        assert requirements.HALF in hidden.recovery.missed_attacks
        assert requirements.TRIM not in hidden.recovery.missed_attacks
        assert not is_read(after("jpeg:80", hidden.saved.image.crop((200, 0, 400, 300))), text)


@pytest.mark.parametrize("cover", [SKY, screenshot((400, 300), font_size=11)], ids=["sky", "page"])
@pytest.mark.slow
def test_a_short_text_outlasts_webp_or_hide_says_that_it_does_not(cover):
    text = random.Random(0).randbytes(32).hex()
    hidden = Hiding.checked(Text(text), "normal", None, None).into(
        PreparedCover(Destination(cover))
    )
    found = stego.reveal_all(after("webp:75", hidden.saved.image), model=hidden.scheme.name)
    assert [x.secret for x in found] == [text] or "webp:75" in hidden.recovery.missed_attacks
    assert cover is not SKY or found


@pytest.mark.slow
def test_a_small_file_that_needs_the_file_model_is_said_not_to_outlast_a_trim():
    container, said = said_by(stego.hide, photo(3, (320, 256)), random.Random(0).randbytes(700))
    assert [each.model for each in stego.reveal_all(container)] == ["file-2"]
    assert said == [requirements.TRIM, requirements.SCREENSHOT]


@pytest.mark.slow
def test_a_crop_that_is_promised_holds_on_the_covers_worst_half(marks):
    cover = with_grain(photo(3, (400, 300)), 20, (0, 0, 200, 300))
    container = marks.hide(cover, MARK, "strong", survive="crop:0.5+jpeg:80")
    assert is_read(after("jpeg:80", container.crop((0, 0, 200, 300))), MARK)
    hopeless = with_grain(cover, 120, (0, 0, 200, 300))
    with pytest.raises(stego.StegoError, match=r"does not outlast crop:0\.5"):
        marks.hide(hopeless, MARK, "strong", survive="crop:0.5+jpeg:80")


@pytest.mark.slow
def test_the_room_is_steady_and_near_what_fits_in_a_screenshot():
    cover, scheme = screenshot((480, 320), font_size=14), next(catalog.writers("file", "cpu"))

    [required] = resolve_requirements(File(b""), Destination(cover), "jpeg:70")

    def fits(length):
        secret = File(random.Random(0).randbytes(length))
        return isinstance(attempt(scheme, scheme.writer(required, "normal", "k"), secret), Verified)

    room, again = (scheme.writer(required, "normal", "k").estimated_room() for _ in range(2))
    assert again == room
    assert fits(int(0.8 * room))
    assert not fits(int(1.3 * room))
