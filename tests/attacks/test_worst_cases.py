"""The cases at which `hide` tries a promise."""

import numpy as np
import pytest

from stego.attacks.app_chains import CHAT_CHAINS
from stego.attacks.chain import parse_attack
from stego.attacks.channel import Channel
from stego.attacks.worst_cases import MOST_CASES, worst_cases

from helpers import ATTACK_SPECS, after, photo

COVER = photo(3, (120, 80))


def tried(spec):
    channel = Channel(COVER, spec)
    return {(x.size, x.tobytes()) for x in channel.arrivals(channel.saved(COVER.copy()))}


def is_tried(image, spec):
    return (image.size, image.tobytes()) in tried(spec)


def boxes(spec):
    """What each case cuts from the left, top, right and bottom."""
    cases = worst_cases(parse_attack(spec), COVER.size)
    return np.array([case.on_image(COVER, COVER).margins for case in cases])


@pytest.mark.parametrize(
    "box",
    [(0, 0, 60, 80), (60, 0, 120, 80), (0, 0, 120, 40), (0, 40, 120, 80), (35, 23, 120, 80)],
)
def test_a_crop_to_half_is_tried_at_each_real_half_and_in_a_corner(box):
    assert is_tried(after("chat", COVER.crop(box)), "crop:0.5+chat")


@pytest.mark.parametrize("spec", ["crop:0.81", "crop:0.5", "crop:0.2..0.9", "crop:0.3:3"])
def test_a_crops_cases_have_its_least_area_and_reach_every_pixel(spec):
    keep, is_reached = parse_attack(spec).steps[0].keep[0], np.zeros((80, 120), bool)
    for left, top, right, bottom in boxes(spec).astype(int):
        assert (120 - left - right) * (80 - top - bottom) / 9600 == pytest.approx(keep, abs=0.02)
        is_reached[top : 80 - bottom, left : 120 - right] = True
    assert is_reached.all()


@pytest.mark.parametrize(
    ("spec", "cases"),
    [
        ("rotate:3", ["rotate:3", "rotate:-3"]),
        ("rotate:-180..180", ["rotate:45", "rotate:-135"]),
        ("hue:30", ["hue:30", "hue:-30"]),
        ("camera:30:10", ["camera:30:10", "camera:-30:-10"]),
        ("resize:0.5..2+jpeg:30..90", ["resize:0.5+jpeg:30", "resize:2+jpeg:30"]),
        ("blur:0..2+gamma:0.5..2", ["blur:2+gamma:0.5", "blur:2+gamma:2"]),
        ("jpeg:40..90+chat", [f"jpeg:40+{name}" for name in CHAT_CHAINS]),
    ],
)
def test_an_angle_is_tried_at_both_signs_and_a_range_at_its_harsh_ends(spec, cases):
    assert all(is_tried(after(case, COVER), spec) for case in cases)


def test_a_stretch_is_tried_on_both_axes_and_a_caption_at_both_edges():
    assert {size for size, _ in tried("stretch:0.5")} == {(60, 80), (120, 40), COVER.size}
    cases = worst_cases(parse_attack("caption:0.25"), COVER.size)
    changed = [np.asarray(x.on_image(COVER, COVER).image) != np.asarray(COVER) for x in cases]
    assert np.any(changed, axis=(0, 2, 3)).all()


@pytest.mark.parametrize("spec", [x for x in ATTACK_SPECS if x != "none"])
def test_the_draw_that_scoring_meets_is_tried_too(spec):
    assert is_tried(after(spec, COVER), spec)


def test_a_long_chain_has_a_bounded_number_of_cases_with_every_box():
    spec = "crop:0.5+rotate:-90..90+stretch:0.8..1.2+perspective:0.02"
    cases = worst_cases(parse_attack(spec), COVER.size)
    assert len(cases) == MOST_CASES
    assert len({case.steps[0] for case in cases}) == len(boxes("crop:0.5"))
