"""`lpips` and `vae`, on small or random weights from a folder."""

import os
import threading
import warnings
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch

import stego
from stego.attacks.chain import parse_attack
from stego.lab import pretrained
from stego.lab.tensors import to_images, to_tensor

from helpers import after, in_training, photo, psnr, python, random_vgg, same_pixels

pytestmark = pytest.mark.slow


def test_lpips_is_the_packages_own(monkeypatch, tmp_path):
    import lpips

    vgg = random_vgg(tmp_path, monkeypatch)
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
    attacked = in_training(parse_attack("vae"), images, images).image
    attacked.sum().backward()
    assert same_pixels(to_images(attacked.detach())[0], after("vae", photo(0)))
    assert images.grad.min() == 1


def test_a_folder_without_the_weights_is_named(refused, photos, monkeypatch):
    Path("empty").mkdir()
    monkeypatch.setenv("STEGO_VAE", "empty")
    message = refused("evaluate", "--checkpoint", "lsb", "--images", photos, "--attack", "vae")
    assert "cannot load its weights from empty" in message


@pytest.fixture
def refusing_proxy():
    """Gives the address of a proxy on loopback, and the list of what it was asked for."""
    asked = []

    class Refusal(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            asked.append(self.path)
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Refusal) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", asked
        server.shutdown()


@pytest.mark.parametrize("obstacle", ["offline", "proxy"])
def test_without_the_hub_it_says_what_to_fetch(tmp_path, photos, refusing_proxy, obstacle):
    address, asked = refusing_proxy
    env = {name: x for name, x in os.environ.items() if not name.lower().endswith("_proxy")}
    env |= {
        "HF_HOME": str(tmp_path),
        "HF_HUB_CACHE": str(tmp_path),
        "HF_HUB_OFFLINE": str(obstacle == "offline"),
        "HF_ENDPOINT": f"https://{address}",
        "https_proxy": f"http://{address}",
    }
    program = f"""
import stego
for options in ({{"metrics": "lpips"}}, {{"attacks": "vae"}}):
    try:
        stego.score(stego.load("lsb"), {str(photos)!r}, **options)
    except stego.InputError as error:
        print(error)
"""
    first, second = python("-c", program, env=env).stdout.splitlines()
    assert "hf download timm/vgg16.tv_in1k model.safetensors --revision b8d8aa2" in first
    assert "STEGO_VAE=FOLDER" in second
    assert set(asked) == ({address} if obstacle == "proxy" else set())


@pytest.mark.parametrize(
    ("repository", "revision"),
    [("", "31f26fdeee1355a5c34592e401dd41e45d25a493"), ("someone/else", None)],
)
def test_only_the_default_weights_are_of_a_fixed_commit(monkeypatch, repository, revision):
    asked = []

    def download(name, file, revision):
        asked.append(revision)
        raise OSError("no network")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setenv("STEGO_VAE", repository)
    pretrained._autoencoder.cache_clear()
    with pytest.raises(stego.InputError, match="no network"):
        after("vae", photo(0))
    assert asked == [revision]
