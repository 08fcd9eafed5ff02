"""`Attacked.warp` says where the container went."""

import numpy as np
import pytest
import torch

from stego.attacks.base import Attacked
from stego.attacks.chain import parse_attack


def centre_of(light):
    rows, columns = np.indices(light.shape) + 0.5
    return np.average(columns, weights=light), np.average(rows, weights=light)


@pytest.mark.parametrize(
    "spec", ["blur:1", "resize:0.7", "crop:0.7", "rotate:25", "crop:0.8+rotate:-70+resize:1.5"]
)
def test_the_warp_follows_a_bright_dot(spec):
    dots = torch.zeros(3, 3, 60, 90)
    dots[..., 22:26, 34:38] = 1
    batch = parse_attack(spec).differentiable(Attacked(dots, dots), np.random.default_rng(0))
    points = np.broadcast_to(batch.warp @ (36, 24, 1), (3, 3))
    for image, (x, y, depth) in zip(batch.image, points, strict=True):
        assert centre_of(image[0].numpy()) == pytest.approx((x / depth, y / depth), abs=0.05)
