"""Losses with weights of their own, and adversaries."""

import pytest
import torch
from torch import nn

import stego
from stego.lab.losses import Lpips
from stego.lab.pretrained import lpips
from stego.lab.tensors import to_tensor

from helpers import (
    metric_lines,
    photo,
    random_vgg,
    same_weights,
    stored_tensors,
    tiny_settings,
    train_command,
)

CONSTANT = {"train.schedule": "constant"}


def test_a_loss_with_weights_is_built_once_and_never_trained(photos, unregister):
    built = []

    @stego.register_loss("features")
    class Features(nn.Module):
        def __init__(self, width: int = 4):
            super().__init__()
            self.net = nn.Sequential(nn.Conv2d(3, width, 3), nn.BatchNorm2d(width))
            built.append((self, {name: x.clone() for name, x in self.state_dict().items()}))

        def forward(self, output, target):
            return (self.net(output) - self.net(target)).square().mean()

    changes = {"train.secret_loss": [{"kind": "features", "width": 5}]}
    changes["phases"] = [{"step": 0, "ramp": 5, "set": {"train.secret_loss.0.weight": 2}}]
    run = stego.fit(tiny_settings(photos, "run", changes))
    [(loss, at_first)] = built
    torch.testing.assert_close(loss.state_dict(), at_first, rtol=0, atol=0)
    assert all(line["loss_r_features"] > 0 for line in metric_lines(run, "train"))


@pytest.mark.slow
def test_the_lpips_loss_is_the_metric_and_moves_the_weights(photos, monkeypatch, tmp_path):
    random_vgg(tmp_path, monkeypatch)
    pair = photo(0), photo(1)
    assert Lpips()(*map(to_tensor, pair)).item() == pytest.approx(lpips(*pair))
    for name, weight in {"logged": 0, "trained": 1}.items():
        losses = [{"kind": "mse"}, {"kind": "lpips", "weight": weight}]
        stego.fit(tiny_settings(photos, name, {"train.secret_loss": losses}))
    assert same_weights("logged", stego.fit(tiny_settings(photos, "without")))
    assert not same_weights("logged", "trained")


@pytest.fixture
def patches(unregister):
    @stego.register_adversary("patches")
    def patches(width: int = 4):
        first = nn.utils.parametrizations.spectral_norm(nn.Conv2d(3, width, 4, 2))
        return nn.Sequential(first, nn.LeakyReLU(), nn.Conv2d(width, 1, 3))


@pytest.mark.parametrize("game", ["logistic", "hinge", "wasserstein"])
def test_an_own_adversary_ramps_in_learns_and_resumes(photos, patches, game):
    changes = {**CONSTANT, "train.adversary": {"kind": "patches"}, "train.adversary_loss": game}
    changes["phases"] = [{"step": 1, "ramp": 4, "set": {"train.adversarial": 0.4}}]
    whole = stego.fit(tiny_settings(photos, "whole", changes))
    for line, weight in zip(metric_lines(whole, "train"), (0, 0, 0.1, 0.2, 0.3, 0.4), strict=True):
        rest = line["loss_h"] + 0.75 * line["loss_r"]
        assert line["loss_sum"] == pytest.approx(rest + weight * line["loss_fooling"], abs=1e-5)
    first, last = (stored_tensors(whole / f"checkpoints/step_{n:08}.safetensors") for n in (0, 6))
    assert not torch.equal(first["adversary.2.weight"], last["adversary.2.weight"])

    stego.fit(tiny_settings(photos, "parts", {**changes, "train.max_steps": 3}))
    stego.fit(tiny_settings(photos, None, changes), resume="parts")
    assert same_weights("parts", whole)


@pytest.mark.parametrize(
    ("adversary", "words"),
    [
        (lambda: "net", "should return a module"),
        (lambda: nn.Sequential(nn.Conv2d(3, 1, 1), nn.Flatten(0)), "scores for each picture"),
    ],
)
def test_a_wrong_adversary_gets_one_message(photos, refused, unregister, adversary, words):
    stego.register_adversary("wrong")(adversary)
    changes = {"train.adversary": "{kind: wrong}", "train.adversarial": 1}
    assert words in refused(*train_command(photos, changes))
