"""`Attacked.warp` says where the container went."""

import numpy as np
import pytest
import torch

from stego.attacks.base import Attacked
from stego.attacks.chain import parse_attack
from stego.lab.tensors import to_images, to_tensor

from helpers import in_training, photo, same_pixels

SPECS = [
    *["blur:1", "resize:0.7", "fit:50", "stretch:1.3", "crop:0.7", "crop:0.7:2", "flip"],
    *["rotate:25", "rotate:-180..180", "perspective:0.1", "border:7", "page:0.8:150x120"],
    "crop:0.8+rotate:-70+resize:1.5",
    "flip+border:3..9:black+perspective:0.05+crop:0.8:2+stretch:1.2+rotate:-30..30+page:1:200x99",
]
DARK = torch.zeros(3, 3, 60, 90)
DOTS = DARK.clone()
DOTS[..., 22:26, 34:38] = 1


def centre_of(light):
    rows, columns = np.indices(light.shape) + 0.5
    return np.average(columns, weights=light), np.average(rows, weights=light)


def as_tensors(attack, images):
    batch = in_training(attack, images, images, seed=0)
    return batch.image, batch.warp


def for_real(attack, images):
    random = np.random.default_rng(0)
    results = [attack.real(Attacked(image, image), random) for image in to_images(images)]
    return [to_tensor(each.image)[0] for each in results], np.stack([each.warp for each in results])


@pytest.mark.parametrize("form", [as_tensors, for_real])
@pytest.mark.parametrize("spec", SPECS)
def test_the_warp_follows_a_bright_dot(spec, form):
    # The difference leaves out borders and pages.
    (lit, warp), (unlit, _) = (form(parse_attack(spec), each) for each in (DOTS, DARK))
    points = np.broadcast_to(warp @ (36, 24, 1), (3, 3))
    for image, ground, (x, y, depth) in zip(lit, unlit, points, strict=True):
        centre = centre_of((image - ground)[0].numpy())
        assert centre == pytest.approx((x / depth, y / depth), abs=0.05)


@pytest.mark.parametrize("spec", SPECS[1:])
def test_the_cover_is_moved_with_the_container(spec):
    picture = photo(0, (90, 60))
    result = parse_attack(spec).real(Attacked(picture, picture), np.random.default_rng(0))
    assert same_pixels(result.cover, result.image)


@pytest.mark.parametrize("spec", ["perspective:0.05", "rotate:-30..30"])
def test_each_image_of_a_batch_gets_its_own_warp(spec):
    _, warp = as_tensors(parse_attack(spec), DOTS)
    assert len(np.unique(warp, axis=0)) == 3
