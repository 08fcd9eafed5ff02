import numpy as np
import pytest
import torch
from kornia.enhance import jpeg_codec_differentiable

import stego
from stego.lab.attacks.jpeg import layer as layer_module
from stego.lab.tensors import to_tensor

from helpers import photo, reopened


@pytest.mark.parametrize("gradient", ["straight", "cubic", "noise", "mask", "drop"])
def test_off_the_cpu_nothing_is_read_back(gradient):
    # Meta tensors have no values, so a copy to the host or a branch on one raises.
    images = torch.empty(2, 3, 33, 47, device="meta", requires_grad=True)
    result = stego.JPEG(gradient=gradient)(images, [50, 90])
    result.sum().backward()
    assert result.is_meta
    assert result.shape == images.grad.shape == images.shape


def test_on_the_cpu_the_default_is_libjpeg(monkeypatch):
    monkeypatch.setattr(layer_module, "pillow_jpeg", lambda images, **_: -images)
    assert (stego.JPEG()(torch.ones(1, 3, 8, 8), 80) == -1).all()
    assert (stego.JPEG(backend="tensor")(torch.ones(1, 3, 8, 8), 80) == 1).all()


def test_kornias_layer_can_be_chosen():
    images = to_tensor(photo())
    expected = jpeg_codec_differentiable(images, torch.tensor([60.0]))
    assert stego.JPEG(backend="kornia")(images, 60).equal(expected)


@pytest.mark.parametrize("backend", ["libjpeg", "tensor"])
def test_the_result_is_an_ordinary_tensor(backend):
    layer, images = stego.JPEG(backend=backend), torch.rand(2, 3, 15, 17, requires_grad=True)
    with torch.inference_mode():
        layer(images, 80)
    layer(images, 80).mul_(2).view(2, -1).sum().backward()
    assert images.grad.mean().item() == pytest.approx(2)


def test_a_failure_in_another_thread_is_raised():
    with pytest.raises(stego.InputError, match="cannot save a 70000x1 picture as JPEG"):
        stego.JPEG()(torch.zeros(4, 3, 1, 70000), 80)


@pytest.mark.parametrize(
    "quality",
    [np.int64(80), 80.0, [80], np.array([80]), torch.tensor(80), [torch.tensor(80.0)]],
)
def test_a_quality_may_be_any_kind_of_whole_number(quality):
    expected = to_tensor(reopened(photo(), "JPEG", quality=80))
    assert stego.JPEG()(to_tensor(photo()), quality).equal(expected)


@pytest.mark.parametrize(
    ("images", "quality", "message"),
    [
        (torch.zeros(2, 3, 8, 8), 0, "from 1 to 100, not 0"),
        (torch.zeros(2, 3, 8, 8), [50, 101], "from 1 to 100, not 101"),
        (torch.zeros(2, 3, 8, 8), 0.8, "from 1 to 100, not 0.8"),
        (torch.zeros(2, 3, 8, 8), [50, True], "from 1 to 100, not True"),
        (torch.zeros(2, 3, 8, 8), [50, [1, 2]], r"from 1 to 100, not \[1, 2\]"),
        (torch.zeros(2, 3, 8, 8), "80", "from 1 to 100, not '80'"),
        (torch.zeros(2, 3, 8, 8), torch.nan, "from 1 to 100, not nan"),
        (torch.zeros(2, 3, 8, 8), [1, 2, 3], "3 qualities for 2 images"),
        (torch.zeros(3, 8, 8), 80, r"\(N, 3, H, W\), not \(3, 8, 8\)"),
        (torch.zeros(1, 8, 8, 3), 80, r"\(N, 3, H, W\), not \(1, 8, 8, 3\)"),
        (torch.zeros(1, 3, 8, 8, dtype=torch.uint8), 80, "not torch.uint8"),
    ],
)
def test_wrong_input_is_named(images, quality, message):
    with pytest.raises(stego.InputError, match=message):
        stego.JPEG()(images, quality)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subsampling": "4:1:1"}, "4:2:0, 4:2:2, 4:4:4, not '4:1:1'"),
        ({"backend": "cuda"}, "auto, libjpeg, tensor, imitation, kornia, not 'cuda'"),
        ({"gradient": "ste"}, "straight, cubic, noise, mask, drop, not 'ste'"),
        ({"backend": "kornia", "subsampling": "444"}, "4:2:0 only"),
        ({"backend": "kornia", "gradient": "cubic"}, "its own gradient"),
        ({"backend": "libjpeg", "gradient": "noise"}, "takes backend auto or imitation"),
    ],
)
def test_a_wrong_option_lists_what_is_allowed(options, message):
    with pytest.raises(stego.InputError, match=message):
        stego.JPEG(**options)


@pytest.mark.filterwarnings("ignore")
def test_the_layer_works_inside_a_compiled_function():
    images, layer = torch.rand(2, 3, 24, 40, requires_grad=True), stego.JPEG()
    results = []
    for function in (layer, torch.compile(layer, backend="eager")):
        attacked = function(images, 80)
        results.append((attacked, *torch.autograd.grad(attacked.square().sum(), images)))
    torch.compiler.reset()
    torch.testing.assert_close(*results, rtol=0, atol=0)
