import runpy
from types import SimpleNamespace

import pytest
import torch
from torch import nn

import stego

from helpers import ROOT, metric_lines, photo, tiny_settings

EXAMPLE = SimpleNamespace(**runpy.run_path(str(ROOT / "examples" / "own_nets.py")))


@pytest.mark.slow
def test_the_example_learns_and_its_model_opens_in_python_only(refused):
    run = EXAMPLE.main(400)
    losses = [line["loss_r"] for line in metric_lines(run, "train")]
    assert sum(losses[-10:]) < 0.25 * sum(losses[:10])
    assert list(metric_lines(run, "val")[-1]["labels"]) == ["level", "upright"]
    model = stego.load(run, hnet=EXAMPLE.Hnet(), rnet=EXAMPLE.Rnet())
    assert model.reveal(model.hide(photo(0, (50, 30)), photo(1))).size == (50, 30)
    assert "pass hnet and rnet" in refused("train", "--resume", run)
    with pytest.raises(stego.InputError, match="does not fit these nets"):
        stego.load(run, hnet=EXAMPLE.Hnet(), rnet=nn.Conv2d(3, 3, 1))


def sampler(result):
    return SimpleNamespace(sample=result)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"hnet": EXAMPLE.Hnet()}, "pass both hnet and rnet"),
        ({"hnet": EXAMPLE.Hnet, "rnet": EXAMPLE.Rnet}, "each an instance"),
        ({"hnet": EXAMPLE.Hnet(), "rnet": nn.Conv2d(3, 1, 1)}, "rnet should return a tensor"),
        ({"sampler": object()}, "needs a method sample"),
        ({"sampler": sampler(lambda n: torch.rand(n, 3, 32, 32))}, r"return \(secrets, labels\)"),
        ({"sampler": sampler(lambda n: (torch.rand(n, 3, 9, 9), None))}, "data.image_size asks"),
        ({"sampler": sampler(lambda n: (torch.rand(n, 3, 32, 32), [1]))}, "gave 1 labels"),
    ],
)
def test_parts_that_break_the_contract_are_refused_before_anything_is_written(
    photos, tmp_path, parts, message
):
    with pytest.raises(stego.InputError, match=message):
        stego.fit(tiny_settings(photos, "run"), **parts)
    assert not (tmp_path / "run").exists()
