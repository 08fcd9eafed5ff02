import copy

import pytest
import torch
from torch import nn

import stego
from stego.attacks.jpeg.attack import JpegAttack
from stego.models.blocks import BlockSettings
from stego.models.nets import Nets
from stego.tensors import to_tensor
from stego.training import precision as precision_module
from stego.training.precision import Precision
from stego.training.settings import TrainSettings
from stego.training.step import Step

from helpers import photo

CPU = torch.device("cpu")
COVERS = torch.cat([to_tensor(photo(index, (32, 32))) for index in range(4)])
SECRETS = COVERS.roll(1, 0)


def make_step(precision="fp32", **settings):
    torch.manual_seed(0)
    nets = BlockSettings(width=16, depth=1).build()
    nets = Nets(nets.hnet, nn.Sequential(nn.BatchNorm2d(3), nets.rnet))
    return Step(nets, [JpegAttack()], TrainSettings(**settings), Precision(precision, CPU))


def changed(net, before):
    return [name for name, value in net.state_dict().items() if not value.equal(before[name])]


@pytest.mark.parametrize(
    ("precision", "dtype"),
    [("fp32", torch.float32), ("bf16", torch.bfloat16), ("fp16", torch.float16)],
)
def test_every_precision_computes_in_its_type_and_learns(precision, dtype):
    step = make_step(precision)
    seen = set()
    for module in step.nets.modules():
        if isinstance(module, nn.Linear):
            module.register_forward_hook(lambda _, __, output: seen.add(output.dtype))
    losses = [step(COVERS, SECRETS, (1, 1)).loss_sum for _ in range(60)]
    assert seen == {dtype}
    assert losses[-1] < 0.7 * losses[0]
    assert step.precision.scaler.is_enabled() == (precision == "fp16")


def test_fp16_gradients_are_unscaled_before_they_are_used():
    def gradient(precision):
        step = make_step(precision, clip_norm=None)
        step(COVERS, SECRETS, (1, 1))
        return torch.cat([p.grad.flatten() for p in step.nets.parameters()])

    assert gradient("fp16").norm().item() == pytest.approx(gradient("fp32").norm().item(), rel=0.1)


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
@pytest.mark.parametrize("net", ["hnet", "rnet"])
def test_an_overflow_in_one_net_skips_the_step_for_both(precision, net):
    step = make_step(precision)
    before, scale = copy.deepcopy(step.nets.state_dict()), step.precision.scaler.get_scale()
    hook = next(getattr(step.nets, net).parameters()).register_hook(lambda grad: grad + torch.inf)
    assert step(COVERS, SECRETS, (1, 1)).skipped
    assert changed(step.nets, before) == []
    assert step.precision.scaler.get_scale() == (scale / 2 if precision == "fp16" else 1)
    hook.remove()
    assert not step(COVERS, SECRETS, (1, 1)).skipped
    assert {name[:4] for name in changed(step.nets, before)} == {"hnet", "rnet"}


def test_each_net_has_its_own_rate():
    step = make_step(lr=1e-3, rnet_lr=1e-2)
    before = copy.deepcopy(step.nets)
    step(COVERS, SECRETS, (1, 0.5))
    # Adam's first step moves each weight by the rate.
    for net, rate in [("hnet", 1e-3), ("rnet", 5e-3)]:
        pairs = zip(*(getattr(nets, net).parameters() for nets in (before, step.nets)), strict=True)
        assert max((a - b).abs().max().item() for a, b in pairs) == pytest.approx(rate, rel=0.01)


def test_with_cover_jpeg_the_container_is_held_to_the_compressed_cover():
    result = make_step(cover_jpeg=True, cover_quality=20)(COVERS, SECRETS, (1, 1))
    stages = result.stages
    error = (stages.containers - stego.JPEG()(COVERS, 20)).square().mean().item()
    assert result.loss_h == pytest.approx(error)
    assert torch.equal(stages.covers, COVERS)
    assert torch.equal(stages.attacked, stego.JPEG()(stages.containers, 80))


@pytest.mark.parametrize(("native", "name"), [(True, "bf16"), (False, "fp32")])
def test_auto_picks_bf16_only_where_it_is_native(monkeypatch, native, name):
    monkeypatch.setattr(precision_module, "_cpu_has_bf16", lambda: native)
    assert Precision("auto", CPU).name == name
