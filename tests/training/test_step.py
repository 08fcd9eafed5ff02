import copy

import numpy as np
import pytest
import torch
from torch import nn

import stego
from stego.lab.nets.base import Nets
from stego.lab.nets.blocks import BlockSettings
from stego.lab.tensors import to_tensor
from stego.lab.training import precision as precision_module
from stego.lab.training.precision import Precision
from stego.lab.training.step import Step

from helpers import photo, train_command

CPU = torch.device("cpu")
COVERS = torch.cat([to_tensor(photo(index, (32, 32))) for index in range(4)])
SECRETS = COVERS.roll(1, 0)


def make_step(precision="fp32", norm=nn.BatchNorm2d, **settings):
    torch.manual_seed(0)
    nets = BlockSettings(width=16, depth=1).build()
    nets = Nets(nets.hnet, nn.Sequential(norm(3), nets.rnet))
    return Step(nets, stego.load_settings({"train": settings}), Precision(precision, CPU))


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
    losses = [step(COVERS, SECRETS, (1, 1)).metrics["loss_sum"] for _ in range(60)]
    assert seen == {dtype}
    assert losses[-1] < 0.7 * losses[0]
    assert (step.loss_scale.value > 1) == (precision == "fp16")


def test_attacks_are_drawn_by_weight():
    attacks = [{"kind": "jpeg", "weight": 3}, "none", {"kind": "flip", "weight": 0}]
    objective, settings = make_step().objective, stego.load_settings({"attacks": attacks})
    plans = [objective.draw(COVERS, SECRETS, settings).batch.attack for _ in range(1000)]
    assert np.mean([len(x.image.operations) for x in plans]) == pytest.approx(0.75, abs=0.04)
    assert all(x.warp[0, 0] == 1 for x in plans)


def gradient(step):
    step(COVERS, SECRETS, (1, 1))
    return torch.cat([p.grad.flatten() for p in step.nets.parameters()])


@pytest.mark.parametrize("scale", ["dynamic", 128])
def test_fp16_gradients_are_unscaled_and_then_clipped(scale):
    true_norm = gradient(make_step(clip_norm=None)).norm().item()
    for clip_norm, expected in [(10 * true_norm, true_norm), (true_norm / 4, true_norm / 4)]:
        step = make_step("fp16", clip_norm=clip_norm, loss_scale=scale)
        assert gradient(step).norm().item() == pytest.approx(expected, rel=0.1)


def test_accumulated_batches_give_the_gradient_of_one_large_batch():
    whole, halves = (gradient(make_step(norm=nn.Identity, accumulate=n)) for n in (1, 2))
    assert (whole - halves).norm() < 1e-3 * whole.norm()


def overflow_backward(net):
    return next(net.parameters()).register_hook(lambda grad: grad + torch.inf)


def overflow_forward(net):
    layer = next(module for module in net.modules() if isinstance(module, nn.Linear))
    return layer.register_forward_hook(lambda _, __, output: output * 1e30 * 1e30)


def whole_state(step):
    averages = step.average.nets.state_dict(prefix="average.")
    return copy.deepcopy({**step.nets.state_dict(), **step.optimizers.tensors(), **averages})


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
@pytest.mark.parametrize("net", ["hnet", "rnet"])
@pytest.mark.parametrize("inject", [overflow_forward, overflow_backward])
@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_an_overflow_in_one_net_changes_nothing_in_either(precision, net, inject, optimizer):
    step = make_step(precision, optimizer=optimizer, average=0.9, accumulate=2)
    assert not step(COVERS, SECRETS, (1, 1)).skipped
    before, scale = whole_state(step), step.loss_scale.value
    hook = inject(getattr(step.nets, net))
    assert step(COVERS, SECRETS, (1, 1)).skipped
    torch.testing.assert_close(whole_state(step), before, rtol=0, atol=0)
    halved = precision == "fp16" and inject is overflow_backward
    assert step.loss_scale.value == (scale / 2 if halved else scale)
    hook.remove()
    assert not step(COVERS, SECRETS, (1, 1)).skipped
    assert {name[:4] for name in changed(step.nets, before)} == {"hnet", "rnet"}


def test_statistics_that_overflow_under_a_finite_loss_skip_the_step():
    step = make_step()
    step.nets.rnet[0].register_forward_pre_hook(lambda _, images: images[0].detach() * 1e25)
    result = step(COVERS, SECRETS, (1, 1))
    assert result.skipped
    assert result.metrics["loss_sum"] < 1
    assert step.nets.rnet[0].running_var.isfinite().all()


def test_a_dynamic_scale_grows_and_has_a_floor_and_a_fixed_one_stays():
    dynamic, fixed = (
        precision_module.LossScale.for_precision("fp16", each) for each in ("dynamic", 64)
    )
    for scale in (dynamic, fixed):
        for overflowed in [True] * 100 + [False] * precision_module.STEPS_TO_GROW:
            scale.update(overflowed)
    assert (dynamic.value, fixed.value) == (2, 64)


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
    rows = result.rows
    error = (rows.containers - stego.JPEG()(COVERS, 20)).square().mean().item()
    assert result.metrics["loss_h"] == pytest.approx(error)
    assert torch.equal(rows.covers, COVERS)
    assert torch.equal(rows.attacked, stego.JPEG()(rows.containers, 80))


@pytest.mark.parametrize(("native", "name"), [(True, "bf16"), (False, "fp32")])
def test_auto_picks_bf16_only_where_it_is_native(monkeypatch, native, name):
    monkeypatch.setattr("stego.lab.devices._cpu_has_bf16", lambda: native)
    assert Precision("auto", CPU).name == name


@pytest.mark.parametrize(
    ("precision", "is_native", "has_remark"),
    [("fp16", False, True), ("fp16", True, False), ("fp32", False, False), ("auto", False, False)],
)
def test_a_precision_that_the_cpu_only_emulates_gets_a_remark(
    cli, photos, monkeypatch, precision, is_native, has_remark
):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr("stego.lab.devices._cpu_has_bf16", lambda: False)
    monkeypatch.setattr(
        torch.ops.mkldnn, "_is_mkldnn_fp16_supported", lambda: is_native, raising=False
    )
    status, _, err = cli(*train_command(photos, {"precision": precision}), "--dry-run")
    assert (status, f"only emulates {precision} on this CPU" in err) == (0, has_remark)


def test_a_gpu_that_only_emulates_bf16_is_refused(monkeypatch):
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation
    )
    with pytest.raises(stego.InputError, match="no bf16 of its own"):
        Precision("bf16", torch.device("cuda"))
