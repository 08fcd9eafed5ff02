import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import stego
from stego.attacks.jpeg.unrounded import unrounded_jpeg
from stego.tensors import to_images, to_tensor

from helpers import photo, psnr, reopened, same_pixels

SUBSAMPLINGS = ["4:2:0", "4:2:2", "4:4:4"]


def saved_and_reopened(image, quality, subsampling):
    return reopened(image, "JPEG", quality=quality, subsampling=subsampling)


@given(
    st.tuples(st.integers(1, 70), st.integers(1, 70)),
    st.lists(st.integers(1, 100), min_size=1, max_size=3),
    st.sampled_from(SUBSAMPLINGS),
)
def test_forward_is_pillows_save_and_reopen(size, qualities, subsampling):
    pictures = [photo(index, size) for index in range(len(qualities))]
    images = torch.cat([to_tensor(picture) for picture in pictures]).requires_grad_()
    results = stego.JPEG(subsampling)(images, torch.tensor(qualities))
    for result, picture, quality in zip(results, pictures, qualities, strict=True):
        assert torch.equal(result, to_tensor(saved_and_reopened(picture, quality, subsampling))[0])


@pytest.mark.parametrize("subsampling", SUBSAMPLINGS)
def test_the_gradient_predicts_what_the_real_codec_does_to_a_change(subsampling):
    random = torch.Generator().manual_seed(0)
    images = torch.full((1, 3, 33, 47), 128 / 255, requires_grad=True)
    weights = torch.randn(images.shape, generator=random)
    change = 20 / 255 * weights.sign()
    layer = stego.JPEG(subsampling)
    before = (layer(images, 100) * weights).sum()
    after = (layer(images + change, 100) * weights).sum()
    before.backward()
    assert (images.grad * change).sum().item() == pytest.approx((after - before).item(), rel=0.03)


@pytest.mark.parametrize("subsampling", SUBSAMPLINGS)
def test_jpeg_without_rounding_is_close_to_quality_100(subsampling):
    picture = photo(3, (75, 53))
    smooth = to_images(unrounded_jpeg(to_tensor(picture), subsampling))[0]
    assert psnr(smooth, saved_and_reopened(picture, 100, subsampling)) > 46


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_changes_neither_result_nor_gradient(dtype):
    def run(enabled):
        images = to_tensor(photo()).requires_grad_()
        with torch.autocast("cpu", dtype, enabled=enabled):
            result = stego.JPEG()(images, 80)
        result.square().sum().backward()
        return result, images.grad

    assert all(map(torch.equal, run(True), run(False)))


def test_values_out_of_range_are_clipped_not_wrapped():
    result = stego.JPEG()(torch.tensor([1.2, -0.2]).view(2, 1, 1, 1).expand(2, 3, 8, 8), 90)
    assert result.mean((1, 2, 3)).tolist() == [1, 0]


@pytest.mark.parametrize("quality", [np.int64(80), 80.0, [80], torch.tensor(80)])
def test_a_quality_may_be_any_kind_of_whole_number(quality):
    result = to_images(stego.JPEG()(to_tensor(photo()), quality))[0]
    assert same_pixels(result, saved_and_reopened(photo(), 80, "4:2:0"))


@pytest.mark.parametrize(
    ("images", "quality", "message"),
    [
        (torch.zeros(2, 3, 8, 8), 0, "from 1 to 100, not 0"),
        (torch.zeros(2, 3, 8, 8), [50, 101], "from 1 to 100, not 101"),
        (torch.zeros(2, 3, 8, 8), 0.8, "from 1 to 100, not 0.8"),
        (torch.zeros(2, 3, 8, 8), [1, 2, 3], "3 qualities for 2 images"),
        (torch.zeros(3, 8, 8), 80, r"\(N, 3, H, W\), not \(3, 8, 8\)"),
        (torch.zeros(1, 3, 8, 8, dtype=torch.uint8), 80, "not torch.uint8"),
    ],
)
def test_wrong_input_is_named(images, quality, message):
    with pytest.raises(stego.InputError, match=message):
        stego.JPEG()(images, quality)
