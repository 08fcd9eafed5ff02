"""Both back ends against Pillow's save and reopen."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import stego
from stego.lab.tensors import to_tensor

from helpers import photo, reopened

SUBSAMPLINGS = ["4:2:0", "4:2:2", "4:4:4"]
BACKENDS = ["libjpeg", "tensor"]
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available(), *["mps"] * torch.mps.is_available()]
PHOTOS = [np.asarray(photo(index, (160, 160))) for index in range(4)]


def patches(random, height, width):
    side = random.integers(2, 10)
    colours = 255 * random.integers(0, 2, (height, width, 3))
    return colours.repeat(side, 0).repeat(side, 1)[:height, :width]


CONTENTS = {
    "photo": lambda random, height, width: PHOTOS[random.integers(4)][-height:, -width:],
    "noise": lambda random, *size: random.integers(0, 256, (*size, 3)),
    "flat": lambda random, *size: np.full((*size, 3), random.integers(0, 256, 3)),
    "flat saturated": lambda random, *size: np.full((*size, 3), 255 * random.integers(0, 2, 3)),
    "saturated noise": lambda random, *size: 255 * random.integers(0, 2, (*size, 3)),
    "black and white": lambda random, *size: 255 * random.integers(0, 2, (*size, 1)).repeat(3, 2),
    "saturated patches": patches,
}


def pictures(height, width, seed):
    random = np.random.default_rng(seed)
    return [Image.fromarray(np.uint8(make(random, height, width))) for make in CONTENTS.values()]


def assert_equals_pillow(originals, qualities, subsampling, backend, device="cpu", **options):
    images = torch.cat([to_tensor(picture) for picture in originals]).to(device).requires_grad_()
    results = stego.JPEG(subsampling, backend=backend, **options)(images, qualities)
    expected = [
        to_tensor(reopened(picture, "JPEG", quality=quality, subsampling=subsampling))
        for picture, quality in zip(originals, qualities, strict=True)
    ]
    # A GPU's division by 255 may differ in the float's last bit.
    tolerance = 0 if device == "cpu" else 1e-6
    torch.testing.assert_close(results.cpu(), torch.cat(expected), rtol=0, atol=tolerance)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("backend", BACKENDS)
@settings(max_examples=200)
@given(
    height=st.integers(1, 160),
    width=st.integers(1, 160),
    qualities=st.lists(st.integers(1, 100), min_size=len(CONTENTS), max_size=len(CONTENTS)),
    subsampling=st.sampled_from(SUBSAMPLINGS),
    seed=st.integers(0, 2**32),
)
@pytest.mark.slow
def test_no_value_differs(backend, device, height, width, qualities, subsampling, seed):
    assert_equals_pillow(pictures(height, width, seed), qualities, subsampling, backend, device)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("subsampling", SUBSAMPLINGS)
def test_every_quality(backend, subsampling):
    for picture in pictures(22, 27, seed=0):
        assert_equals_pillow([picture] * 100, range(1, 101), subsampling, backend)


@pytest.mark.parametrize("subsampling", SUBSAMPLINGS)
@pytest.mark.slow
def test_every_way_that_an_edge_can_cut_a_block(subsampling):
    for height in range(1, 19):
        for width in range(1, 19):
            assert_equals_pillow(pictures(height, width, 0)[:2], [90, 97], subsampling, "tensor")


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_batch_that_is_split_among_threads_or_chunks_keeps_its_order(backend, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    originals = [photo(index, (401, 350)) for index in range(7)]
    assert_equals_pillow(originals, range(10, 80, 10), "4:2:0", backend)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("gradient", ["cubic", "mask", "drop"])
def test_the_gradient_does_not_change_the_result(backend, gradient):
    assert_equals_pillow(pictures(21, 35, 0), range(30, 37), "4:2:0", backend, gradient=gradient)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_floats_are_clipped_and_rounded_first(backend, layout, dtype):
    random = torch.Generator().manual_seed(0)
    images = (torch.randint(-60, 570, (2, 3, 24, 24), generator=random) / 510).to(dtype)
    images[0, :, 0, 0] = torch.tensor([torch.inf, -torch.inf, torch.nan])
    images = images.contiguous(memory_format=layout)
    before = images.clone()
    levels = np.rint(np.nan_to_num(images.float().numpy().clip(0, 1) * 255, nan=128))
    result = stego.JPEG("4:4:4", backend=backend)(images, 100)
    for got, planes in zip(result, levels, strict=True):
        picture = Image.fromarray(np.uint8(planes.transpose(1, 2, 0)))
        assert got.equal(to_tensor(reopened(picture, "JPEG", quality=100, subsampling=0))[0])
    torch.testing.assert_close(images, before, rtol=0, atol=0, equal_nan=True)
