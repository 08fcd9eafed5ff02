import json
import uuid
from pathlib import Path

import pytest
from PIL import Image

from helpers import photo, psnr, write_photos

HIDE = ["hide", "cover.png", "-o", "c.jpg"]
UUID = str(uuid.UUID(int=3**80))


@pytest.fixture(autouse=True)
def _cover():
    photo(3, (448, 320)).save("cover.png")


@pytest.mark.slow
def test_reveal_finds_a_mark_by_itself_after_a_crop_and_a_turn(cli):
    status, out, err = cli(*HIDE, "--mark", UUID)
    assert (status, out) == (0, "")
    assert "mark exact" in err
    Image.open("c.jpg").rotate(7, Image.Resampling.BICUBIC).crop((30, 9, 400, 300)).save("e.png")
    assert cli("reveal", "e.png") == (0, UUID, "")


@pytest.mark.slow
def test_only_its_key_opens_a_mark(cli):
    assert cli(*HIDE, "--mark", "ANN-0042", "--key", "clé").status == 0
    assert cli("reveal", "c.jpg", "--key", "clé")[:2] == (0, "ANN-0042")
    for flags, cause in [([], "without a key"), (["--key", "cle"], "with this key")]:
        status, out, err = cli("reveal", "c.jpg", *flags)
        assert (status, out) == (1, "")
        assert cause in err


@pytest.mark.slow
def test_a_strength_may_be_a_psnr(cli):
    assert cli("hide", "cover.png", "--mark", "a", "--strength", 38, "-o", "c.png").status == 0
    assert psnr(Image.open("c.png"), Image.open("cover.png")) == pytest.approx(38.05, abs=0.05)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--mark", "é" * 17], "has 34 bytes of UTF-8, and this model holds 32"),
        (["--mark", ""], "empty"),
        (["--mark", "a", "--model", "message"], "hides no marks"),
        (["--mark", "a", "--strength", "99"], "a PSNR from 25 to 60"),
        (["--mark", "a", "--strength", "nan"], "strength"),
        (
            ["--text", "a", "--model", "message", "--strength", "38"],
            "should be subtle, normal, strong",
        ),
    ],
)
def test_a_mistake_is_refused(refused, arguments, message):
    assert message in refused(*HIDE, *arguments)


@pytest.mark.slow
def test_evaluate_scores_marks_by_the_blind_search(cli):
    photos = write_photos(Path("photos"), 2, (384, 320), first=2)
    flags = ["--images", photos, "--size", 0, "--strength", 38, "--json", "r.json"]
    status, out, _ = cli(
        "evaluate", "--checkpoint", "mark", *flags, "--attack", "rotate:30", "blur:9"
    )
    assert status == 0
    assert "at least 38 dB" in out
    attacks = json.loads(Path("r.json").read_text())["attacks"]
    assert [each["exact_texts"] for each in attacks.values()] == [1, 0]
