import json
import subprocess
import sys
from pathlib import Path

import pytest

import stego
from stego import registry

import toy_family
from helpers import TINY, metric_lines, set_flags, train_command


@pytest.fixture
def toy(unregister):
    toy_family.register()


@pytest.mark.slow
def test_a_family_from_outside_trains_scores_and_exports(toy, cli, refused, photos):
    settings = {
        **{"secret.kind": "bits", "attacks": "[none]", "train.val_attack": "none", "seed": 1},
        **{"train.lr": 0.01, "train.max_steps": 150, "train.steps_per_epoch": 150},
        **{"train.schedule.warmup_steps": 1, "out_dir": "run"},
    }
    common = {key: value for key, value in TINY.items() if not key.startswith("model.")}
    model = {"model.kind": "toy", "model.stripes": 8, "data.train": photos}
    train = ["train", "--config", "blocks", *set_flags(common | settings | model)]
    assert cli(*train).status == 0
    steps = metric_lines("run", "train")
    assert steps[0]["loss_gain"] == pytest.approx(0.02**2)
    assert steps[-1]["loss_r"] < steps[0]["loss_r"] / 2

    assert cli("export", "onnx", "--checkpoint", "run", "-o", "onnx").status == 0
    assert Path("onnx/stages/write.onnx").is_file()
    results = {}
    for strength in ("subtle", "normal"):
        flags = ["--images", photos, "--size", 32, "--attack", "none", "--strength", strength]
        assert cli("evaluate", "--checkpoint", "run", "onnx", *flags, "--json", "r.json")[0] == 0
        results[strength] = json.loads(Path("r.json").read_text())["models"]
    for name in ("run", "onnx"):
        subtle, normal = (results[strength][name] for strength in results)
        assert (normal["bits"], normal["attacks"]["none"]["bit_accuracy"]) == (8, 1)
        assert subtle["container"]["psnr"] > normal["container"]["psnr"] + 4
    assert "did you mean model.stripes?" in refused(*train, "--set", "model.stripe=2")


def test_a_model_of_a_family_that_is_not_registered_is_refused(refused, photos):
    message = refused(*train_command(photos, {"model.kind": "toy"}))
    assert "model.kind should be one of 'lattice'" in message


def test_two_parts_cannot_share_a_name(toy):
    with pytest.raises(stego.InputError, match="already a model 'toy'"):
        toy_family.register()


@pytest.mark.parametrize("parts", [registry.MODELS, registry.ATTACKS, registry.SAMPLERS])
def test_each_built_in_part_is_of_the_kind_that_names_it(parts):
    assert [each.model_fields["kind"].default for each in parts.values()] == list(parts)


@pytest.mark.slow
def test_a_model_imports_only_its_own_family():
    program = "import sys, stego; stego.load('message').rnet; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "stego.lab.nets.message.nets" in modules
    others = {
        "stego.formats.picture",
        "stego.lab.nets.unet",
        "stego.lab.attacks",
        "torchvision",
        "kornia",
    }
    assert not others & set(modules)
