import math
import re

import pytest
import safetensors.torch
import torch
from PIL import Image

import stego

from helpers import SAMPLES, files_in, metric_lines, tiny_settings, write_photos

NUMBER = r"(\d+\.\d{4})"
LOSS_LINE = re.compile(
    rf"\[(\d+)/(\d+)\]\[(\d+)/(\d+)\]\tLoss_H: {NUMBER} Loss_R: {NUMBER} Loss_sum: {NUMBER} "
    rf"\tdatatime: {NUMBER} \tbatchtime: {NUMBER}"
)


def same_weights(run, other):
    ours, theirs = (safetensors.torch.load_file(r / "last.safetensors") for r in (run, other))
    return all(torch.equal(ours[name], theirs[name]) for name in ours)


def test_a_run_folder_holds_what_the_interface_names(photos, capsys):
    every = {"train.log_every": 4, "train.picture_every": 5, "train.checkpoint_every": 1}
    run = stego.fit(tiny_settings(photos, "run", {**every, "train.beta": 0.25}))
    assert sorted(path.relative_to(run).as_posix() for path in files_in(run)) == [
        "best.safetensors",
        *(f"checkpoints/step_0000000{step}.safetensors" for step in (4, 5, 6)),
        "config.yaml",
        "last.safetensors",
        "metrics.jsonl",
        "pictures/ResultPics_epoch001_batch0001.png",
        "pictures/ResultPics_epoch001_batch0002.png",
        "train.log",
        "val.txt",
    ]
    lines = (run / "train.log").read_text().splitlines()
    positions = [tuple(map(int, LOSS_LINE.fullmatch(line).groups()[:4])) for line in lines]
    assert positions == [(epoch, 2, batch, 3) for epoch in range(2) for batch in range(3)]
    shown = [line for line in capsys.readouterr().out.splitlines() if LOSS_LINE.fullmatch(line)]
    assert shown == [lines[3], lines[5]]
    for step, line in enumerate(metric_lines(run, "train"), start=1):
        assert line.keys() >= {"epoch", "lr", "seconds"}
        assert line["step"] == step
        assert line["loss_sum"] == pytest.approx(line["loss_h"] + 0.25 * line["loss_r"])
    assert [line["step"] for line in metric_lines(run, "val")] == [3, 6]
    with Image.open(run / "pictures/ResultPics_epoch001_batch0002.png") as grid:
        assert (grid.width // 36, grid.height // 36) == (4, 5)


def test_a_short_run_learns_to_hide_through_real_jpeg(trained, model):
    result = stego.score(model, trained / "val.txt", "jpeg:80", size=128)
    assert result["container"]["psnr"] > 25
    assert result["attacks"]["jpeg:80"]["psnr"] > 18


def test_validation_gives_the_figures_of_evaluate(trained, model):
    best = [line for line in metric_lines(trained, "val") if line["best"]][-1]
    result = stego.score(model, trained / "val.txt", "jpeg:80", size=64)
    assert best["container"]["psnr"] == pytest.approx(result["container"]["psnr"])
    assert best["secret"]["psnr"] == pytest.approx(result["attacks"]["jpeg:80"]["psnr"])


def test_a_runs_config_repeats_it_and_another_seed_does_not(photos):
    run = stego.fit(tiny_settings(photos, "run"))
    assert same_weights(run, stego.fit(run / "config.yaml"))
    assert not same_weights(run, stego.fit(tiny_settings(photos, "other", {"seed": 1})))


@pytest.mark.parametrize(
    ("limits", "steps"),
    [
        ({"train.epochs": 1}, 3),
        ({"train.epochs": 3, "train.max_steps": None}, 9),
        ({"train.epochs": 2, "train.steps_per_epoch": None}, 4),
        ({"train.max_steps": None, "train.max_minutes": 1e-9}, 1),
    ],
)
def test_the_first_limit_reached_ends_a_run(photos, limits, steps):
    run = stego.fit(tiny_settings(photos, "run", limits))
    assert len(metric_lines(run, "train")) == steps
    assert (run / "best.safetensors").is_file()


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_resumed_run_ends_as_an_unbroken_one(photos, precision):
    changes = {"train.checkpoint_every": 2, "precision": precision, "attacks": ["jpeg", "none"]}
    whole = stego.fit(tiny_settings(photos, "whole", changes))
    broken = stego.fit(tiny_settings(photos, "broken", changes))
    (broken / "checkpoints/step_00000006.safetensors").unlink()
    (broken / "checkpoints/step_00000004.safetensors").write_bytes(b"cut short")
    (broken / "last.safetensors").unlink()
    stego.fit(broken / "config.yaml", resume=broken)
    assert same_weights(whole, broken)
    assert [line["step"] for line in metric_lines(broken, "train")] == [1, 2, 3, 4, 5, 6]
    assert len((broken / "train.log").read_text().splitlines()) == 6


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_run_with_every_attack_repeats_from_its_saved_settings(photos, precision):
    chat_app = [{"kind": "resize", "scale": [0.1, 1.5], "filter": ["box", "lanczos"]}, "jpeg"]
    steps = ["webp", "crop", "cropout", "dropout", "noise", "blur", "brightness", "contrast"]
    changes = {
        "attacks": [{"kind": "chain", "steps": chain} for chain in (chat_app, steps)],
        "precision": precision,
        "train.picture_every": 1,
        "train.val_attack": "crop:0.5+noise:0.02",
    }
    first = stego.fit(tiny_settings(photos, "first", changes))
    second = stego.fit(stego.load_settings(first / "config.yaml", {"out_dir": "second"}))
    assert same_weights(first, second)
    assert [line["skipped"] for line in metric_lines(first, "train")] == [False] * 6
    assert len(list((first / "pictures").iterdir())) == 6


def test_validation_reports_each_label(photos, tmp_path, capsys):
    for index, label in enumerate(["birds", "cats\x1b[2J"]):
        write_photos(tmp_path / "secrets" / label, 4, first=10 + 4 * index)
    secrets = {"secret.kind": "folder", "secret.path": tmp_path / "secrets"}
    last = metric_lines(stego.fit(tiny_settings(photos, "run", secrets)), "val")[-1]
    assert list(last["labels"]) == ["birds", "cats\x1b[2J"]
    figures = [label["psnr"] for label in last["labels"].values()]
    assert figures[0] != figures[1]
    assert sum(figures) / 2 == pytest.approx(last["secret"]["psnr"])
    assert "dB  cats\\x1b[2J" in capsys.readouterr().out


def test_the_reference_recipe_trains_on_a_cpu():
    small = {"data.image_size": 128, "data.batch_size": 2, "data.val_size": 128}
    overrides = {**small, "device": "cpu", "train.max_steps": 3, "out_dir": "run"}
    settings = stego.load_settings("reference", overrides)
    assert settings.train.cover_jpeg
    assert settings.data.train == (SAMPLES,)
    lines = metric_lines(stego.fit(settings), "train")
    assert [math.isfinite(line["loss_sum"]) and not line["skipped"] for line in lines] == [True] * 3
    assert stego.score(stego.load("run"), "run/val.txt", "none", size=100)["images"] == 3
