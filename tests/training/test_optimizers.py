import copy

import pytest
import torch
from torch import nn

from stego.lab.devices import use_channels_last
from stego.lab.nets.base import Nets
from stego.lab.runtime.weights import snapshot
from stego.lab.training.optim.ema import EMA
from stego.lab.training.optim.muon import Muon
from stego.lab.training.optim.optimizers import (
    AdamSettings,
    AdamWSettings,
    MuonSettings,
    Optimizers,
)


def small_nets():
    torch.manual_seed(0)
    nets = Nets(nn.Conv2d(4, 6, 3), nn.Linear(5, 7))
    use_channels_last(nets)
    return nets


def step(nets, optimizers, seed):
    random = torch.Generator().manual_seed(seed)
    for weight in nets.parameters():
        weight.grad = torch.empty_like(weight).copy_(torch.randn(weight.shape, generator=random))
    optimizers.step((0.1, 0.1, 0.1))


@pytest.mark.parametrize(
    "shapes",
    [
        [(16, 40), (16, 40)],
        [(40, 16), (64, 9), (130, 16)],
        [(16, 5, 3, 3), (12, 60), (60, 64), (64, 33)],
    ],
    ids=["equal", "tall", "padded to share a batch"],
)
def test_muon_moves_weights_as_torchs_does(shapes):
    torch.manual_seed(0)
    ours = [nn.Parameter(torch.zeros(shape)) for shape in shapes]
    theirs = [nn.Parameter(weight.detach().flatten(1).clone()) for weight in ours]
    muon = Muon(ours, momentum=0.9, weight_decay=0.5, dtype=torch.float32)
    muon.param_groups[0]["lr"] = 0.1
    reference = torch.optim.Muon(theirs, 0.1, 0.5, 0.9, adjust_lr_fn="match_rms_adamw")
    for _ in range(4):
        for weight, twin in zip(ours, theirs, strict=True):
            weight.grad = torch.randn(weight.shape)
            twin.grad = weight.grad.flatten(1).clone()
        muon.step()
        reference.step()
    for weight, twin in zip(ours, theirs, strict=True):
        assert (weight.flatten(1) - twin).norm() < 0.03 * twin.norm()  # torch's is in bf16.


def test_adamw_decays_matrices_alone():
    nets = small_nets()
    before = copy.deepcopy(nets.state_dict())
    for weight in nets.parameters():
        weight.grad = torch.zeros_like(weight)
    Optimizers(nets, AdamWSettings(weight_decay=0.5), torch.float32).step((0.1, 0.1, 0.1))
    for name, weight in nets.state_dict().items():
        torch.testing.assert_close(weight, before[name] * (1 if "bias" in name else 0.95))


@pytest.mark.parametrize("settings", [AdamSettings(), AdamWSettings(), MuonSettings()], ids=str)
def test_stored_state_goes_on_exactly_on_channels_last_weights(settings):
    nets = small_nets()
    optimizers = Optimizers(nets, settings, torch.float32)
    step(nets, optimizers, 0)
    twin = copy.deepcopy(nets)
    restored = Optimizers(twin, settings, torch.float32)
    restored.load(snapshot(optimizers.tensors()))
    step(nets, optimizers, 1)
    step(twin, restored, 1)
    assert not nets.hnet.weight.is_contiguous()
    torch.testing.assert_close(twin.state_dict(), nets.state_dict(), rtol=0, atol=0)


def test_the_average_forgets_its_start_and_then_keeps_to_its_decay():
    nets = small_nets().requires_grad_(False)
    average = EMA(nets, 0.9)
    for value, updates in [(5, 100), (6, 1)]:
        nets.rnet.bias.fill_(value)
        for _ in range(updates):
            average.update()
    assert average.nets.rnet.bias.tolist() == pytest.approx([5.1] * 7)
