import pytest
import torch
from PIL import Image

import stego
from stego.attacks.jpeg.settings import JpegAttack
from stego.attacks.lossless import NoAttack
from stego.attacks.mix import draw_attack
from stego.attacks.specs import parse_attack
from stego.tensors import to_tensor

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
        ("resize:0.5+jpeg:70", lambda image: reopened(image.resize((32, 32)), "JPEG", quality=70)),
    ],
)
def test_a_spec_is_the_real_operation(spec, by_hand):
    assert same_pixels(parse_attack(spec)(photo()), by_hand(photo()))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("jpg:80", "no attack 'jpg'; choose from none, jpeg"),
        ("jpeg", "write it as jpeg:QUALITY"),
        ("jpeg:0", "from 1 to 100"),
        ("jpeg:80:411", "4:2:0, 4:2:2, 4:4:4"),
        ("resize:nan", "above 0"),
        ("resize:0.5:sharp", "bicubic"),
        ("jpeg:80+", "no attack ''"),
    ],
)
def test_a_wrong_spec_lists_what_is_allowed(spec, message):
    with pytest.raises(stego.InputError, match=message):
        parse_attack(spec)


def test_a_ranged_quality_covers_both_ends_within_a_batch():
    torch.manual_seed(0)
    image = to_tensor(photo(size=(16, 16)))
    expected = {quality: stego.JPEG()(image, quality)[0] for quality in range(10, 16)}
    drawn = {
        quality
        for result in JpegAttack(quality=[11, 13])(image.expand(30, -1, -1, -1))
        for quality, picture in expected.items()
        if torch.equal(result, picture)
    }
    assert drawn == {11, 12, 13}


def test_attacks_are_drawn_by_weight():
    torch.manual_seed(0)
    attacks = [JpegAttack(weight=3), NoAttack()]
    share = sum(draw_attack(attacks).kind == "jpeg" for _ in range(2000)) / 2000
    assert share == pytest.approx(0.75, abs=0.03)


def test_no_attack_still_rounds_to_8_bits():
    images = torch.full((1, 3, 2, 2), 100.4 / 255, requires_grad=True)
    result = NoAttack()(images)
    result.sum().backward()
    assert (result == torch.tensor(100.0) / 255).all()
    assert (images.grad == 1).all()
