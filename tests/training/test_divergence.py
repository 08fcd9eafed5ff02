import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch import nn

import stego
from stego.lab.nets.blocks import BlockSettings

from helpers import (
    ROOT,
    TINY,
    metric_lines,
    set_flags,
    stored_tensors,
    tiny_settings,
    train_command,
)

SOON = {"train.max_steps": 30, "train.max_skips": 5}


def all_finite(run):
    files = list(Path(run).rglob("*.safetensors"))
    return files and all(t.isfinite().all() for f in files for t in stored_tensors(f).values())


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
@pytest.mark.parametrize("optimizer", ["adam", "adamw", "muon"])
@pytest.mark.slow
def test_an_absurd_rate_stops_the_run_and_a_sound_one_goes_on(photos, cli, precision, optimizer):
    changes = {"precision": precision, "train.optimizer": optimizer, "train.checkpoint_every": 1}
    command = train_command(photos, {**SOON, **changes, "train.lr": "1e9", "out_dir": "run"})
    status, _, err = cli(*command)
    assert status == 3
    assert "The first value that is not finite is in the " in err
    assert "Try a train.lr below 1e+09" in err
    assert all_finite("run")
    assert cli("train", "--resume", "run", "--set", "train.lr=1e-3").status == 0
    assert not metric_lines("run", "train")[-1]["skipped"]


class RootOfZero(nn.Module):
    """Finite going forward, and not going back."""

    def __init__(self):
        super().__init__()
        self.zero = nn.Parameter(torch.zeros(()))

    def forward(self, images):
        return images + self.zero.sqrt()


class Overflow(nn.Module):
    def forward(self, images):
        return images * 1e30 * 1e30


@pytest.mark.parametrize(
    ("layer", "place"),
    [
        (Overflow(), r"the output of rnet\.1 \(Overflow\)"),
        (RootOfZero(), "the gradient of rnet.1.zero"),
    ],
)
def test_the_first_module_that_is_not_finite_is_named(photos, layer, place):
    nets = BlockSettings(width=16, depth=1).build()
    rnet = nn.Sequential(nn.BatchNorm2d(3), layer, nets.rnet)
    with pytest.raises(stego.StegoError, match=f"5 steps in a row.* is in {place}.*up to step 0"):
        stego.fit(tiny_settings(photos, "run", SOON), nets.hnet, rnet)
    assert [line["skipped"] for line in metric_lines("run", "train")] == [True] * 5
    assert rnet[0].num_batches_tracked == 0
    assert all_finite("run")


def test_a_sampler_that_gives_nan_is_named(photos):
    sampler = SimpleNamespace(sample=lambda n: (torch.full((n, 3, 32, 32), torch.nan), None))
    with pytest.raises(stego.StegoError, match="is in the sampler's secrets"):
        stego.fit(tiny_settings(photos, "run", SOON), sampler=sampler)


def test_weights_that_an_update_made_infinite_are_never_saved(photos):
    nets = BlockSettings(width=16, depth=1).build()

    def sample(n):
        if Path("run/train.log").exists():
            nets.rnet.spare.data.fill_(torch.inf)
        return torch.rand(n, 3, 32, 32), None

    nets.rnet.spare = nn.Parameter(torch.zeros(1))
    with pytest.raises(stego.StegoError, match=r"the weight rnet\.spare is not finite"):
        stego.fit(
            tiny_settings(photos, "run"), nets.hnet, nets.rnet, SimpleNamespace(sample=sample)
        )
    assert all_finite("run")


def test_skips_and_the_scale_are_logged_and_shown(photos, cli):
    changes = {"precision": "fp16", "train.beta": 1e4, "train.max_steps": 30, "out_dir": "run"}
    status, out, err = cli(*train_command(photos, changes))
    lines = metric_lines("run", "train")
    skips = sum(line["skipped"] for line in lines)
    assert (status, lines[0]["skipped"], lines[-1]["skipped"]) == (0, True, False)
    assert lines[-1]["loss_scale"] == 2 ** (16 - skips)
    assert f"Skipped {skips} non-finite steps; the loss scale is {2 ** (16 - skips):,}" in err
    assert f"skipping {skips} non-finite steps" in out


def test_a_validation_that_is_not_finite_stops_the_run_in_one_line(photos, cli, unregister):
    changes = {"model": "{kind: twin}", "train.lr": "1e9", "train.steps_per_epoch": 2}
    settings = {key: value for key, value in TINY.items() if not key.startswith("model.")}
    flags = set_flags({**settings, **changes, "data.train": photos, "out_dir": "run"})
    plugin = shutil.copy(ROOT / "examples/plugin.py", "exploding.py")
    status, _, err = cli("train", "--plugin", plugin, "--config", "blocks", *flags)
    assert (status, "the validation loss is not finite" in err.splitlines()[-1]) == (3, True)
