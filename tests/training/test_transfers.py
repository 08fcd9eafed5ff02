"""What crosses between the host and the device in a step. torch's meta device stands for a GPU."""

from collections import Counter
from contextlib import nullcontext

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

import stego
from stego.attacks.chain import parse_attack
from stego.lab.training.precision import Precision
from stego.lab.training.step import Step
from stego.registry import MODELS

from helpers import ATTACK_SPECS, ROOT

META = torch.device("meta")
# Each kind's recipe, and the least side that it takes.
RECIPES = {
    "mark-2": ("mark", 128),
    "file-2": ("file", 256),
    "lattice": ("quickstart", 128),
    "message": ("message", 128),
    "mark": ("mark", 256),
    "file": ("file", 256),
    "blocks": ("blocks", 32),
    "unet": ("reference", 128),
    "hidden": ("hidden", 32),
    "hinet": ("hinet", 32),
    "mbrs": ("mbrs", 128),
}
aten = torch.ops.aten


class Transfers(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter(copies=0, reads=0)

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if operation is aten._local_scalar_dense.default and args[0].is_meta:
            self.counts["reads"] += 1
            return torch.ones((), dtype=args[0].dtype).item()
        if operation is aten._to_copy.default and kwargs.get("device") not in (
            None,
            args[0].device,
        ):
            self.counts["reads" if args[0].is_meta else "copies"] += 1
            if args[0].is_meta:
                return torch.ones(args[0].shape, dtype=args[0].dtype)
        if operation is aten.copy_.default and args[0].is_meta and not args[1].is_meta:
            self.counts["copies"] += 1
        return operation(*args, **kwargs)


class Literals(TorchFunctionMode):
    """A meta tensor that is made from a list skips the copy that a GPU would get."""

    def __init__(self, counts):
        super().__init__()
        self.counts = counts

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if function.__name__ in ("tensor", "as_tensor", "new_tensor") and result.is_meta:
            self.counts["copies"] += result is not args[-1]
        return result


@pytest.fixture(autouse=True)
def _meta_as_a_gpu(monkeypatch):
    monkeypatch.setattr(Precision, "autocast", lambda _: nullcontext())
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda *_: False)
    # Fused Adam has no meta kernel. It is one call, on tensors that are all on the device.
    monkeypatch.setattr(torch.optim.AdamW, "step", lambda _: None)


def transfers(recipe, side, spec, **overrides):
    """Returns the copies and the reads of a step that is not the first."""
    settings = stego.load_settings(recipe, {**overrides, "attacks": [parse_attack(spec)]})
    with META:
        covers = torch.empty(2, 3, side, side)
    nets = settings.model.build().to(META)
    step = Step(nets, settings, Precision("fp32", META))
    secrets = covers.new_empty(2, *step.objective.task.secret_shapes(side)[0])
    for _ in range(2):
        with Transfers() as mode, Literals(mode.counts):
            step(covers, secrets, (1, 1))
    return mode.counts["copies"], mode.counts["reads"]


# These plans have a ground, a frame or a crop to send as well.
MORE_COPIES = {"border:5": 5, "app-feed:20": 5, "page:0.8:96x72": 7, "camera": 10}


def test_every_kind_is_counted():
    assert set(RECIPES) == set(MODELS) - {"custom"}


@pytest.mark.slow
@pytest.mark.parametrize("kind", RECIPES)
def test_the_manual_gives_each_kinds_copies_and_reads(kind):
    copies, reads = transfers(*RECIPES[kind], "jpeg:80", **{"model.kind": kind})
    rows = (ROOT / "docs/devices.md").read_text().splitlines()
    [row] = (row for row in rows if row.startswith("|") and f"`{kind}`" in row)
    assert row.endswith(f"| {copies} | {reads} |")


@pytest.mark.parametrize("spec", [each for each in ATTACK_SPECS if "+" not in each])
@pytest.mark.slow
def test_only_a_codec_on_the_host_adds_a_read(spec):
    tiny = {"model.width": 16, "model.depth": 1, "train.average": 0.9, "train.accumulate": 1}
    copies, reads = transfers("blocks", 32, spec, **tiny)
    assert reads == 1 + spec.startswith(("webp", "h26"))
    assert copies <= MORE_COPIES.get(spec, 4)
