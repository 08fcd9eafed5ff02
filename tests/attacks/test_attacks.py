"""The differentiable forms, against the real ones."""

import numpy as np
import pytest
import torch
from PIL import Image

import stego
from stego.attacks.base import Attacked
from stego.attacks.chain import parse_attack
from stego.lab.tensors import to_images, to_tensor
from stego.registry import ATTACKS

from helpers import ATTACK_SPECS, in_training, photo, psnr

FILTERS = ["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"]


def attacks(*entries):
    return stego.load_settings({"data": {"train": "photos"}, "attacks": entries}).attacks


def both_forms(spec, container, cover):
    attack = parse_attack(spec)
    real = attack.real(Attacked(container, cover), np.random.default_rng(0))
    return real, in_training(attack, to_tensor(container), to_tensor(cover), seed=0)


@pytest.mark.parametrize(
    ("spec", "levels"),
    [
        *((spec, 0) for spec in ["none", "jpeg:70:422", "webp:70", "crop:0.4", "cropout:0.4"]),
        *((spec, 0) for spec in ["h264:30", "h265:30"]),
        *((f"resize:{scale}:{name}", 1) for scale in (0.37, 0.5, 1.6) for name in FILTERS),
        *((f"{kind}:{factor}", 1) for kind in ("brightness", "contrast") for factor in (0.7, 1.3)),
        *((spec, 0) for spec in ["crop:0.4:2", "flip", "border:7", "border:3..9:black"]),
        *((spec, 0) for spec in ["median:3", "median:5..9", "gamma:0.5", "gamma:1.8", "fit:80"]),
        *((spec, 1) for spec in ["fit:40", "stretch:0.7..1.3", "page:0.8", "page:2:100x90"]),
        *((spec, 1) for spec in ["perspective:0.1", "caption:0.3", "grey", "saturation:0.3"]),
        *((spec, 1) for spec in ["sharpen:0.5", "sharpen:2", "saturation:1.8"]),
        # Pillow's HSV has 8 bits.
        *((spec, 6) for spec in ["hue:-40", "hue:120"]),
        *((spec, 1) for spec in ["app-halve:30", "app-halve:16", "app-boxes:40", "app-feed:50"]),
        *((spec, 1) for spec in ["app-sample:50", "app-sample:50:each", "app-sample:99"]),
        ("blur:0", 0),
        ("border:9+crop:0.6:2+flip+page:1:99x77+cropout:0.5", 0),
        ("crop:0.8+resize:0.6+crop:0.5+cropout:0.5", 1),
    ],
)
def test_training_meets_the_real_operation(spec, levels):
    real, batch = both_forms(spec, photo(0, (75, 53)), photo(1, (75, 53)))
    assert (255 * (batch.image - to_tensor(real.image)).abs()).max().round() <= levels
    assert batch.margins == real.margins


@pytest.mark.parametrize("sigma", [0.3, 0.5, 1, 2, 5])
def test_the_blur_is_close_to_pillows(sigma):
    real, batch = both_forms(f"blur:{sigma}", photo(), photo())
    assert psnr(to_images(batch.image)[0], real.image) > 40


@pytest.mark.parametrize("degrees", [-10, 2, 180])
def test_a_rotation_is_pillows_away_from_the_edges(degrees):
    real, batch = both_forms(f"rotate:{degrees}", photo(0, (75, 53)), photo(1, (75, 53)))
    inner = (10, 10, 65, 43)
    assert psnr(to_images(batch.image)[0].crop(inner), real.image.crop(inner)) > 48


@pytest.mark.parametrize(
    ("spec", "mean", "deviation"), [("noise:0.1", 128, 25.5), ("dropout:0.25", 32, 55.4)]
)
def test_both_random_forms_have_the_stated_strength(spec, mean, deviation):
    torch.manual_seed(0)
    grey, black = (Image.new("RGB", (200, 150), (level,) * 3) for level in (128, 0))
    real, batch = both_forms(spec, grey, black)
    for pixels in map(np.asarray, [real.image, *to_images(batch.image)]):
        assert (pixels.mean(), pixels.std()) == pytest.approx((mean, deviation), rel=0.03)


@pytest.mark.parametrize(
    "spec", ["jpeg:100", "webp:100", "resize:0.7", "blur:0.6", "brightness:0.8", "contrast:1.3"]
)
def test_the_gradient_predicts_what_the_real_operation_does_to_a_change(spec):
    torch.manual_seed(0)
    attack, grey = parse_attack(spec), torch.full((1, 3, 48, 64), 128 / 255, requires_grad=True)
    before = in_training(attack, grey, grey).image
    weights = torch.randn(before.shape)
    [gradient] = torch.autograd.grad(before, grey, weights)
    change = 20 / 255 * gradient.sign()
    [changed] = to_images(grey + change)
    after = to_tensor(attack.on_image(changed, changed).image)
    expected = ((after - before) * weights).sum().item()
    # Pillow's blur is made of box filters, so a narrow one is not quite a Gaussian.
    tolerance = 0.1 if spec.startswith("blur") else 0.05
    assert (gradient * change).sum().item() == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize(
    "spec",
    [
        *["stretch:1.3", "flip", "perspective:0.05", "border:5", "page:0.8:96x72", "caption:0.5"],
        *["sharpen:2", "gamma:0.7", "saturation:1.5", "hue:24", "grey"],
    ],
)
def test_the_gradient_predicts_the_real_operation_on_a_colour(spec):
    torch.manual_seed(0)
    attack, colour = parse_attack(spec), Image.new("RGB", (64, 48), (170, 110, 70))
    start = to_tensor(colour).requires_grad_()
    result = in_training(attack, start, start, seed=0).image
    weights = torch.randn(result.shape)
    [gradient] = torch.autograd.grad(result, start, weights)
    change = 8 / 255 * gradient.sign()
    more, less = (
        to_tensor(attack.real(Attacked(each, colour), np.random.default_rng(0)).image)
        for each in to_images(torch.cat([start + change, start - change]))
    )
    expected = ((more - less) * weights).sum().item() / 2
    assert (gradient * change).sum().item() == pytest.approx(expected, rel=0.03)


def test_pixels_that_tie_for_the_median_share_its_gradient():
    levels = torch.tensor([[0, 9, 5], [5, 1, 8], [2, 5, 7]])
    image = (levels / 255).expand(1, 3, 3, 3).clone().requires_grad_()
    in_training(parse_attack("median:3"), image, image).image[0, 0, 1, 1].backward()
    assert image.grad[0, 0].allclose((levels == 5) / 3)


@pytest.mark.parametrize("spec", ["gamma:0.1", "hue:30", "saturation:4"])
def test_black_has_a_bounded_gradient(spec):
    black = torch.zeros(1, 3, 2, 2, requires_grad=True)
    in_training(parse_attack(spec), black, black).image.sum().backward()
    assert 0 < black.grad.abs().max() < 20


def test_the_listed_specs_hold_every_kind():
    listed = {step.kind for spec in ATTACK_SPECS for step in parse_attack(spec).steps}
    # `vae` needs weights, and has tests of its own.
    assert listed == set(ATTACKS) - {"chain", "vae"}


@pytest.mark.parametrize("spec", ATTACK_SPECS)
def test_every_attack_is_saved_and_loaded_as_a_setting(spec):
    attack = parse_attack(spec)
    assert attacks(attack.model_dump(mode="json")) == (attack,)


@pytest.mark.parametrize("spec", ATTACK_SPECS)
@pytest.mark.parametrize("size", [(1, 1), (2, 40), (40, 2)])
def test_both_forms_give_a_sliver_the_same_size(spec, size):
    real, batch = both_forms(spec, photo(0, size), photo(1, size))
    assert (real.image.mode, real.size, real.cover.size) == ("RGB", batch.size, batch.size)


@pytest.mark.parametrize("spec", ATTACK_SPECS)
@pytest.mark.parametrize("size", [(24, 31), (1, 1)])
def test_every_attack_gives_8_bits_and_a_gradient(spec, size):
    torch.manual_seed(0)
    containers = (1.2 * torch.rand(4, 3, *size) - 0.1).requires_grad_()
    result = in_training(parse_attack(spec), containers, torch.rand(4, 3, *size)).image
    result.square().sum().backward()
    assert result.equal((result.clamp(0, 1) * 255).round() / 255)
    assert 0 < containers.grad.norm() < torch.inf


@pytest.mark.parametrize("spec", [spec for spec in ATTACK_SPECS if spec[:3] not in ("web", "h26")])
def test_off_the_cpu_nothing_is_read_back(spec):
    containers = torch.empty(2, 3, 32, 32, device="meta", requires_grad=True)
    in_training(parse_attack(spec), containers, containers.detach()).image.sum().backward()
    assert containers.grad.is_meta


def test_a_ranged_quality_covers_both_ends_within_a_batch():
    torch.manual_seed(0)
    images = to_tensor(photo(size=(16, 16))).expand(30, -1, -1, -1)
    [attack] = attacks({"quality": [11, 13]})
    results = in_training(attack, images, images).image
    drawn = {
        q for q in range(10, 16) if (results == stego.JPEG()(images, q)).flatten(1).all(1).any()
    }
    assert drawn == {11, 12, 13}


def test_a_ranged_strength_is_drawn_for_each_image():
    torch.manual_seed(0)
    images = torch.full((200, 3, 2, 2), 0.4)
    [attack] = attacks({"kind": "brightness", "factor": [0.5, 1.5]})
    means = in_training(attack, images, images).image.mean((1, 2, 3))
    assert means.quantile(torch.tensor([0, 0.5, 1])).tolist() == pytest.approx(
        [0.2, 0.4, 0.6], abs=0.03
    )


def test_a_resize_draws_its_scale_and_its_filter_for_each_batch():
    torch.manual_seed(0)
    stripes = (torch.arange(20.0) % 2).expand(1, 3, 20, 20)
    [attack] = attacks({"kind": "resize", "scale": [0.5, 0.6], "filter": ["nearest", "bilinear"]})
    results = [in_training(attack, stripes, stripes).image for _ in range(60)]
    assert {result.shape[-1] for result in results} == {10, 11, 12}
    assert {bool(result.frac().any()) for result in results} == {True, False}


def test_the_layers_options_are_settings():
    images = to_tensor(photo())
    options = {"subsampling": "444", "backend": "imitation", "gradient": "mask"}
    [attack] = attacks(options)
    expected = stego.JPEG(**options)(images, 80)
    assert in_training(attack, images, images).image.equal(expected)
