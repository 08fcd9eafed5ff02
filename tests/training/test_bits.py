import csv
import json
from pathlib import Path

import pytest
import torch
from PIL import Image
from torch import nn

import stego
from stego.lab.adversaries import adversarial_losses
from stego.lab.nets.hidden import Adversary

from helpers import (
    SAMPLE_FILES,
    metric_lines,
    photo,
    same_weights,
    stored_tensors,
    tiny_settings,
    train_command,
)


def run_of(recipe, photos, out_dir, overrides):
    common = {"device": "cpu", "precision": "fp32", "data.train": photos, "out_dir": out_dir}
    return stego.fit(stego.load_settings(recipe, {**common, **overrides}))


def hidden_run_of(steps, photos, folder):
    overrides = {
        "model.bits": 8,
        "data.image_size": 16,
        "data.val_size": 16,
        "attacks": [{"kind": "none"}],
        "train.val_attack": "none",
        "train.adversarial": 0,
        "train.beta": 100,
        "train.lr": 3e-3,
        "data.batch_size": 8,
        "train.max_steps": steps,
        "train.steps_per_epoch": steps,
    }
    return run_of("hidden", photos, folder, overrides)


@pytest.fixture(scope="module")
def hidden_run(photos, tmp_path_factory):
    return hidden_run_of(2, photos, tmp_path_factory.mktemp("hidden"))


@pytest.mark.slow
def test_hiddens_nets_learn_and_the_logs_say_so(photos):
    hidden_run = hidden_run_of(160, photos, "run")
    # 224 bits, of which chance gets 60% right less than once in 500 times.
    scores = stego.score(stego.load(hidden_run), SAMPLE_FILES, ["none"], size=16)
    assert scores["attacks"]["none"]["bit_accuracy"] > 0.6
    accuracies = [line["bit_accuracy"] for line in metric_lines(hidden_run, "train")]
    assert sum(accuracies[:5]) / 5 < 0.58
    assert sum(accuracies[-20:]) / 20 > 0.58
    assert list((hidden_run / "pictures").glob("ResultPics_*.png"))


def test_too_few_bits_for_a_text_are_scored_but_hide_none(hidden_run, cli, refused, photos):
    flags = ["--images", photos, "--size", 16, "--attack", "none", "--json", "r.json"]
    status, out, _ = cli("evaluate", "--checkpoint", hidden_run, *flags, "--csv", "r.csv")
    result = json.loads(Path("r.json").read_text())
    assert (status, result["bits"], "8 bits cannot be detected" in out) == (0, 8, True)
    assert result["attacks"]["none"].keys() == {
        "bit_accuracy",
        "exact",
        "tpr",
        "found",
        "intervals",
        "worst",
    }
    assert result["attacks"]["none"]["found"] is None
    with open("r.csv", encoding="utf-8-sig") as file:
        assert {row["found"] for row in csv.DictReader(file)} == {""}
    hide = ["hide", SAMPLE_FILES[0], "--text", "a", "-o", "c.png", "--model", hidden_run]
    assert "a text needs at least 240" in refused(*hide)


@pytest.mark.slow
def test_the_papers_recipe_trains(photos):
    overrides = {"data.image_size": 32, "data.val_size": 32, "data.batch_size": 2}
    run = run_of("hidden", photos, "run", {**overrides, "train.max_steps": 12})
    lines = metric_lines(run, "train")
    assert not any(line["skipped"] for line in lines)
    assert sum(line["loss_h"] for line in lines[-3:]) / 3 < lines[0]["loss_h"] / 2
    first, last = map(stored_tensors, sorted((run / "checkpoints").iterdir()))
    weights = [name for name in first if name.endswith(".weight")]
    assert {name.partition(".")[0] for name in weights} == {"hnet", "rnet", "adversary"}
    assert not any(torch.equal(first[name], last[name]) for name in weights)


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
@pytest.mark.slow
def test_the_message_recipe_trains_a_model_that_hides_a_text(photos, precision):
    overrides = {
        "precision": precision,
        "data.image_size": 256,
        "data.batch_size": 1,
        "model.width": 16,
        "train.max_steps": 4,
    }
    run = run_of("message", photos, "run", overrides)
    assert not any(line["skipped"] for line in metric_lines(run, "train"))
    assert metric_lines(run, "val")[-1]["secret"]["exact_texts"] == 1
    model = stego.load(run)
    assert model.reveal(model.hide(photo(0, (300, 200)), "Grüße")) == "Grüße"


@pytest.mark.parametrize(
    ("config", "setting", "message"),
    [
        ("blocks", "secret.kind=bits", "set model.kind to message, hidden or mbrs"),
        ("message", "secret.kind=batch", "set secret.kind to bits"),
        ("message", "data.image_size=64", "should be at least 128"),
    ],
)
def test_settings_that_do_not_suit_the_nets_are_refused(refused, photos, config, setting, message):
    assert message in refused("train", "--config", config, "--set", f"data.train={photos}", setting)


class Stripes(nn.Module):
    """Brightens the left half for a 1, and the right half for a 0."""

    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.tensor(0.5))

    def forward(self, covers, bits):
        sides = 1 - 2 * (torch.arange(covers.shape[-1]) >= covers.shape[-1] // 2)
        return 0.5 + self.gain * (bits.view(-1, 1, 1, 1) - 0.5) * sides + 0 * covers


class Comparing(nn.Module):
    bits = 1

    def forward(self, images):
        left, right = images.chunk(2, dim=-1)
        return (left - right).mean((1, 2, 3))[:, None]


def test_nets_of_ones_own_can_hide_bits(photos):
    settings = tiny_settings(photos, "run", {"secret.kind": "bits"})
    run = stego.fit(settings, Stripes(), Comparing())
    model = stego.load(run, hnet=Stripes(), rnet=Comparing())
    figures = stego.score(model, photos, ["jpeg:80", "rotate:180"], size=32)["attacks"]
    assert [each["bit_accuracy"] for each in figures.values()] == [1, 0]


def test_each_adversarial_loss_reaches_only_its_own_net():
    torch.manual_seed(0)
    adversary, containers = Adversary(), torch.rand(2, 3, 8, 8, requires_grad=True)
    fooling, telling = adversarial_losses(adversary, torch.rand(2, 3, 8, 8), containers)
    fooling.backward()
    assert containers.grad.any()
    assert all(weight.grad is None for weight in adversary.parameters())
    containers.grad = None
    telling.backward()
    assert containers.grad is None
    assert adversary.head.weight.grad.any()


@pytest.mark.slow
def test_a_picture_model_takes_an_adversary_and_resumes_with_it(cli, photos):
    def train(name, overrides):
        constant = {"train.schedule": "constant", "out_dir": name}
        assert cli(*train_command(photos, {**constant, **overrides})).status == 0

    train("plain", {})
    train("whole", {"train.adversarial": 0.1})
    train("halves", {"train.adversarial": 0.1, "train.max_steps": 3})
    assert cli("train", "--resume", "halves", "--set", "train.max_steps=6").status == 0
    assert same_weights("whole", "halves")
    assert not same_weights("whole", "plain")
    assert stored_tensors("whole/last.safetensors").keys() == (
        stored_tensors("plain/last.safetensors").keys()
    )
    assert metric_lines("whole", "train")[-1]["loss_adversary"] > 0


def test_a_training_grid_draws_bits_as_tiles(hidden_run):
    grid = Image.open(max((hidden_run / "pictures").glob("ResultPics_*.png")))
    secrets = grid.crop((0, grid.height * 3 // 5 + 2, grid.width, grid.height * 4 // 5 - 2))
    assert len(secrets.getcolors(2**16)) <= 4
