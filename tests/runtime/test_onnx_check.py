"""An export is tried at other sizes than the one that was traced."""

from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn.functional import avg_pool2d, interpolate

import stego
from stego.lab.nets.base import Nets

from helpers import model_of, photo

pytestmark = pytest.mark.slow


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def export(rnet):
    hnet = Function(lambda covers, secrets: 0.9 * covers + 0.1 * secrets)
    stego.export_onnx(model_of(Nets(hnet, Function(rnet))), "out")


def area_that_gives_other_values(images):
    return interpolate(interpolate(images, (32, 32), mode="area"), images.shape[-2:])


def area_that_fails(images):
    small = interpolate(images, (32, 32), mode="area")
    return images * (small.flatten(2) @ torch.full((1024, 1), 1 / 1024))[..., None]


def branch_on_the_size(images):
    return 1 - images if images.shape[-2] > 512 else 0.5 * images


@pytest.mark.parametrize(
    "rnet", [area_that_gives_other_values, area_that_fails, branch_on_the_size]
)
def test_a_graph_that_holds_only_at_the_traced_size_is_refused(rnet):
    with pytest.raises(stego.StegoError, match=r"cannot be exported: .*rnet\.onnx.*mode area"):
        export(rnet)
    assert not list(Path().iterdir())


def test_a_net_that_is_random_and_takes_only_some_sizes_is_exported():
    def rnet(images):
        return images - interpolate(avg_pool2d(images, 2), scale_factor=2) * torch.rand_like(images)

    export(rnet)
    assert stego.load("out").reveal(photo(0, (40, 30))).size == (40, 30)
