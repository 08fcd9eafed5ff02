import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import stego
from stego.lab.tensors import to_tensor

from helpers import photo, reopened

SUBSAMPLINGS = ["4:2:0", "4:2:2", "4:4:4"]
GRADIENTS = ["straight", "cubic", "noise", "mask", "drop"]
LAYERS = [
    *({"gradient": gradient} for gradient in GRADIENTS),
    {"backend": "tensor"},
    {"backend": "imitation", "gradient": "cubic"},
    {"backend": "kornia"},
]

YCBCR = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])
DCT = np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8) / 2
DCT[0] /= np.sqrt(2)


def unrounded_jpeg(rgb, subsampling):
    """JPEG on one float64 (3, H, W), from its definition and apart from the package."""

    def through_blocks(plane):
        padded = np.pad(plane, [(0, -side % 8) for side in plane.shape], "edge")
        down, across = (np.kron(np.eye(side // 8), DCT) for side in padded.shape)
        coefficients = down @ padded @ across.T
        return (down.T @ coefficients @ across)[: len(plane), : plane.shape[1]]

    def halved(plane):
        plane = np.pad(plane, [(0, len(plane) % 2), (0, 0)], "edge")
        return (plane[::2] + plane[1::2]) / 2

    def doubled(plane, length):
        if width <= 4:
            return plane.repeat(2, 0)[:length]
        at, known = np.arange(length), 2 * np.arange(len(plane)) + 0.5
        return np.stack([np.interp(at, known, column) for column in plane.T], 1)

    height, width = rgb.shape[1:]
    luma, *chroma = np.tensordot(YCBCR, rgb, 1)
    planes = [through_blocks(luma)]
    for plane in chroma:
        plane = halved(plane.T).T if subsampling != "4:4:4" else plane
        plane = through_blocks(halved(plane) if subsampling == "4:2:0" else plane)
        plane = doubled(plane, height) if subsampling == "4:2:0" else plane
        planes.append(doubled(plane.T, width).T if subsampling != "4:4:4" else plane)
    return np.tensordot(np.linalg.inv(YCBCR), planes, 1)


def gradient_of(layer, images, quality, weights):
    images = images.clone().requires_grad_()
    return torch.autograd.grad(layer(images, quality), images, weights)[0]


def wave(vertical, horizontal, channel=0):
    """One block that holds one coefficient of Y, Cb or Cr, of one grey level."""
    rgb = np.linalg.inv(YCBCR)[:, channel, None, None] * np.outer(DCT[vertical], DCT[horizontal])
    return torch.tensor(rgb[None] / 255, dtype=torch.float32)


@pytest.mark.parametrize("subsampling", SUBSAMPLINGS)
@pytest.mark.parametrize("size", [(33, 47), (32, 48), (9, 4), (9, 5)])
def test_the_reference_is_the_real_codec_less_its_rounding(subsampling, size):
    images = 0.3 + 0.4 * torch.rand(1, 3, *size, generator=torch.Generator().manual_seed(0))
    real = stego.JPEG(subsampling)(images, 100)[0].numpy()
    assert np.std(real - unrounded_jpeg(images[0].double().numpy(), subsampling)) < 1 / 255


@pytest.mark.parametrize("backend", ["libjpeg", "tensor", "imitation"])
@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from(SUBSAMPLINGS), st.integers(1, 100))
def test_the_default_is_the_true_gradient_of_unrounded_jpeg(
    backend, height, width, subsampling, quality
):
    random = torch.Generator().manual_seed(height * width)
    images, weights, *changes = torch.rand(5, 1, 3, height, width, generator=random) - 0.5
    gradient = gradient_of(stego.JPEG(subsampling, backend=backend), images + 0.5, quality, weights)
    corner = torch.zeros_like(images)
    corner[0, 2, -1, -1] = 1
    for change in [*changes, corner]:
        # The function is linear, so this is its exact derivative along `change`.
        slope = unrounded_jpeg(change[0].double().numpy(), subsampling) * weights[0].numpy()
        assert (gradient * change).sum().item() == pytest.approx(slope.sum(), abs=2e-3)


def test_a_large_batch_has_the_gradients_of_its_images():
    images, weights = torch.rand(2, 5, 3, 400, 400, generator=torch.Generator().manual_seed(0))
    each = [gradient_of(stego.JPEG(), images[[n]], 80, weights[[n]]) for n in range(5)]
    torch.testing.assert_close(gradient_of(stego.JPEG(), images, 80, weights), torch.cat(each))


@pytest.mark.parametrize("offset", [0, 0.25, -0.4])
def test_the_cubics_slope_is_three_times_the_squared_rounding_error(offset):
    step = 12  # Of the first vertical frequency, at quality 50. The horizontal one's is 11.
    images = 128 / 255 + (3 + offset) * step * wave(1, 0)
    gradient = gradient_of(stego.JPEG(gradient="cubic"), images, 50, wave(1, 0))
    slope = (gradient * wave(1, 0)).sum() / wave(1, 0).square().sum()
    assert slope.item() == pytest.approx(3 * offset**2, abs=1e-3)


@pytest.mark.parametrize(
    ("coefficient", "kept"),
    [((4, 4, 0), 1), ((5, 0, 0), 0), ((0, 5, 0), 0), ((2, 2, 1), 1), ((3, 0, 2), 0)],
)
def test_the_mask_keeps_only_low_frequencies(coefficient, kept):
    layer = stego.JPEG("4:4:4", backend="imitation", gradient="mask")
    result = layer(0.5 + 100 * wave(*coefficient), 80)
    torch.testing.assert_close(result, 0.5 + kept * 100 * wave(*coefficient), rtol=0, atol=1e-3)


@pytest.mark.parametrize(("frequency", "chance"), [(0, 0), (1, 12 / 256), (7, 99 / 256)])
def test_drop_is_likelier_for_coarser_steps(frequency, chance):
    torch.manual_seed(0)
    weights = 255 * wave(frequency, frequency).repeat(1, 1, 60, 60)
    gradient = gradient_of(stego.JPEG(gradient="drop"), torch.rand(weights.shape), 50, weights)
    passed = (gradient * weights).sum() / weights.square().sum()
    assert passed.item() == pytest.approx(1 - chance, abs=0.025)


def test_noise_is_as_large_as_roundings_own_error():
    torch.manual_seed(0)
    steps = np.array(reopened(photo(), "JPEG", quality=70).quantization[0])
    result = stego.JPEG(gradient="noise")(torch.full((1, 3, 256, 256), 0.5), 70)
    luma = 255 * np.tensordot(YCBCR[0], result[0].numpy(), 1)
    assert luma.var() == pytest.approx(np.mean(steps**2) / 12, rel=0.03)


@pytest.mark.parametrize("options", LAYERS, ids=str)
@pytest.mark.parametrize("content", ["black", "white", "photo"])
def test_every_gradient_is_finite_at_every_quality(options, content):
    image = to_tensor(photo(size=(19, 17)))
    image = {"black": 0 * image, "white": 0 * image + 1, "photo": image}[content]
    images = image.repeat(100, 1, 1, 1).requires_grad_()
    result = stego.JPEG(**options)(images, range(1, 101))
    (result - 0.5).square().sum().backward()
    assert result.min() >= 0
    assert result.max() <= 1
    assert images.grad.isfinite().all()
    if content == "photo" or options == {"gradient": "straight"}:
        assert images.grad.flatten(1).any(1).all()


@pytest.mark.parametrize("options", LAYERS[:-1], ids=str)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_changes_neither_result_nor_gradient(options, dtype):
    def run(enabled):
        torch.manual_seed(0)
        images = to_tensor(photo(size=(37, 30))).requires_grad_()
        with torch.autocast("cpu", dtype, enabled=enabled):
            result = stego.JPEG(**options)(images, 80)
            result.square().sum().backward()
        return result, images.grad

    torch.testing.assert_close(run(True), run(False), rtol=0, atol=0)


@pytest.mark.parametrize("gradient", GRADIENTS)
def test_a_gradient_penalty_can_be_differentiated(gradient):
    images = to_tensor(photo(size=(17, 16))).requires_grad_()
    loss = stego.JPEG(gradient=gradient)(images, 80).square().sum()
    torch.autograd.grad(loss, images, create_graph=True)[0].square().sum().backward()
    assert 0 < images.grad.norm() < torch.inf
