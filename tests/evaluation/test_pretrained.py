"""`lpips` and `vae`, on small or random weights from a folder."""

import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision
from safetensors.torch import save_file

import stego
from stego.attacks.chain import parse_attack
from stego.lab.attacks.differentiable import on_batch
from stego.lab.tensors import to_images, to_tensor

from helpers import after, photo, psnr, python, same_pixels

pytestmark = pytest.mark.slow


def test_lpips_is_the_packages_own(monkeypatch, tmp_path):
    import lpips

    features = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"])
    for layer in (each for each in features if isinstance(each, torch.nn.Conv2d)):
        torch.nn.init.kaiming_normal_(layer.weight)
    vgg = torch.nn.ModuleDict({"features": features})
    save_file(vgg.state_dict(), "model.safetensors")
    monkeypatch.setenv("STEGO_LPIPS", str(tmp_path))
    photo(0).save("a.png")
    result = stego.score(stego.load("lsb"), "a.png", "none", size=0, metrics="lpips")

    monkeypatch.setattr("torchvision.models.vgg16", lambda **_: vgg)
    with warnings.catch_warnings(action="ignore"):
        theirs = lpips.LPIPS(net="vgg", verbose=False)
    pair = stego.load("lsb").hide(photo(0), photo(0)), photo(0)
    expected = theirs(*(lpips.im2tensor(np.asarray(each)) for each in pair)).item()
    assert expected > 1e-4
    assert result["container"]["lpips"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("has_bf16", "nearness"), [(False, 60), (True, 40)])
def test_vae_redraws_a_picture_of_any_size_and_trains(monkeypatch, tmp_path, has_bf16, nearness):
    from diffusers import AutoencoderKL

    blocks = {
        "down_block_types": ["DownEncoderBlock2D"] * 2,
        "up_block_types": ["UpDecoderBlock2D"] * 2,
    }
    vae = AutoencoderKL(**blocks, block_out_channels=[8, 8], norm_num_groups=2).eval()
    vae.save_pretrained(tmp_path)
    monkeypatch.setenv("STEGO_VAE", str(tmp_path))
    monkeypatch.setattr("stego.lab.pretrained.pick_device", lambda _: torch.device("cpu"))
    monkeypatch.setattr("stego.lab.devices._cpu_has_bf16", lambda: has_bf16)
    [expected] = to_images(vae(2 * to_tensor(photo(0)) - 1).sample.detach() / 2 + 0.5)
    assert psnr(after("vae", photo(0)), expected) > nearness
    assert after("vae+jpeg:80", photo(0, (37, 21))).size == (37, 21)
    images = to_tensor(photo(0)).requires_grad_()
    attacked = on_batch(parse_attack("vae"), images, images).image
    attacked.sum().backward()
    assert same_pixels(to_images(attacked.detach())[0], after("vae", photo(0)))
    assert images.grad.min() == 1


def test_a_folder_without_the_weights_is_named(refused, photos, monkeypatch):
    Path("empty").mkdir()
    monkeypatch.setenv("STEGO_VAE", "empty")
    message = refused("evaluate", "--checkpoint", "lsb", "--images", photos, "--attack", "vae")
    assert "cannot load its weights from empty" in message


def test_offline_it_says_what_to_fetch(monkeypatch, tmp_path, photos):
    for name, value in {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    program = f"""
import stego
for options in ({{"metrics": "lpips"}}, {{"attacks": "vae"}}):
    try:
        stego.score(stego.load("lsb"), {str(photos)!r}, **options)
    except stego.InputError as error:
        print(error)
"""
    first, second = python("-c", program).stdout.splitlines()
    assert "hf download timm/vgg16.tv_in1k model.safetensors" in first
    assert "STEGO_VAE=FOLDER" in second
