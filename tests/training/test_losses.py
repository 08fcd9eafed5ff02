import pytest
import torch
from PIL import Image

import stego
from stego.lab.losses import Masked, MsSsim, Ssim, YCbCr
from stego.lab.metrics import compare
from stego.lab.tensors import to_tensor
from stego.registry import LOSSES

from helpers import (
    metric_lines,
    photo,
    reopened,
    same_weights,
    tiny_settings,
    train_command,
)

FOR_PICTURES = [kind for kind, loss in LOSSES.items() if "pictures" in (loss.tasks or ["pictures"])]


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("kind", FOR_PICTURES)
def test_a_loss_is_zero_for_its_target_and_its_gradient_leads_there(kind):
    loss, target = LOSSES[kind](), to_tensor(photo())
    output = (target + 0.05 * noise(*target.shape)).requires_grad_()
    loss(output, target).backward()
    assert float(loss(target, target)) == pytest.approx(0, abs=1e-5)
    assert (output.grad * (output - target)).sum() > 0


def test_the_ssim_loss_is_the_metrics():
    original, saved = photo(), reopened(photo(), "JPEG", quality=20).convert("RGB")
    loss = Ssim()(to_tensor(saved), to_tensor(original))
    assert 1 - float(loss) == pytest.approx(compare(saved, original).ssim, abs=1e-4)


def test_ms_ssim_minds_fine_grain_less_than_ssim_does():
    target = to_tensor(photo(0, (192, 192)))
    output = target + 0.03 * noise(*target.shape)
    assert 0 < MsSsim()(output, target) < Ssim()(output, target) / 2


def test_the_ycbcr_loss_weighs_luma_and_chroma_apart():
    grey = torch.full((1, 3, 8, 8), 0.5)
    assert float(YCbCr(luma=2)(grey + 0.1, grey)) == pytest.approx(0.02, rel=1e-3)
    assert float(YCbCr(luma=0)(grey + 0.1, grey)) == pytest.approx(0, abs=1e-8)
    blue = grey + torch.tensor([0, 0, 0.1])[:, None, None]
    expected = 0.05**2 + 0.00813**2
    assert float(YCbCr(luma=0, chroma=1)(blue, grey)) == pytest.approx(expected, rel=1e-2)


def test_texture_masks_an_error():
    flat = to_tensor(Image.new("RGB", (32, 32), "grey"))
    rough = flat + 0.1 * noise(1, 1, 32, 32)
    assert float(Masked()(flat + 0.1, flat)) == pytest.approx(0.01, rel=1e-3)
    assert Masked()(rough + 0.1, rough) < 0.002


def test_listing_the_default_losses_changes_no_bit(photos):
    listed = {"train.container_loss": ["mse"], "train.secret_loss": ["mse"]}
    runs = [stego.fit(tiny_settings(photos, *each)) for each in [("a",), ("b", listed)]]
    assert same_weights(*runs)


def test_each_term_is_logged_and_validation_uses_their_sum(photos):
    losses = {
        "train.container_loss": [{"kind": "l1", "weight": 0}, {"kind": "mse", "weight": 0}],
        "train.secret_loss": [{"kind": "ssim", "weight": 3}],
    }
    run = stego.fit(tiny_settings(photos, "run", losses))
    step, val = metric_lines(run, "train")[-1], metric_lines(run, "val")[-1]
    assert step["loss_h"] == 0 < step["loss_h_mse"] < step["loss_h_l1"]
    assert step["loss_r"] == pytest.approx(3 * step["loss_r_ssim"])
    assert val["val_loss"] == pytest.approx(0.75 * 3 * (1 - val["secret"]["ssim"]), abs=1e-3)


def test_a_loss_for_another_kind_of_secret_is_refused(refused, photos):
    message = refused(*train_command(photos, {"train.secret_loss": "[cross_entropy]"}))
    assert "compares pictures, which cross_entropy cannot" in message
