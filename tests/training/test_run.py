import math
import os
import re
import sys

import pytest
import torch
from PIL import Image

import stego
from stego.images.finding import find_photos
from stego.lab.data.holdout import ScoredPairs

from helpers import (
    SAMPLES,
    files_in,
    metric_lines,
    same_pixels,
    same_weights,
    stored_tensors,
    tiny_settings,
    write_photos,
)

NUMBER = r"(\d+\.\d{4})"
LOSS_LINE = re.compile(
    rf"\[(\d+)/(\d+)\]\[(\d+)/(\d+)\]\tLoss_H: {NUMBER} Loss_R: {NUMBER} Loss_sum: {NUMBER} "
    rf"\tdatatime: {NUMBER} \tbatchtime: {NUMBER}"
)


def test_a_run_folder_holds_what_the_interface_names(photos, capsys):
    every = {"train.log_every": 4, "train.picture_every": 5, "train.checkpoint_every": 1}
    run = stego.fit(tiny_settings(photos, "run", {**every, "train.beta": 0.25}))
    assert sorted(path.relative_to(run).as_posix() for path in files_in(run)) == [
        ".lock",
        "best.safetensors",
        *(f"checkpoints/step_0000000{step}.safetensors" for step in (4, 5, 6)),
        "config.yaml",
        "held_out.json",
        "last.safetensors",
        "metrics.jsonl",
        "pictures/ResultPics_epoch001_batch0001.png",
        "pictures/ResultPics_epoch001_batch0002.png",
        *(f"pictures/Validation_step0000000{step}.png" for step in (3, 6)),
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
        seconds = line["data_seconds"] + line["model_seconds"]
        assert line["images_per_second"] == pytest.approx(4 / seconds, rel=0.01)
        assert line["peak_memory"]["host"] > 10**8
        assert line["loss_sum"] == pytest.approx(line["loss_h"] + 0.25 * line["loss_r"])
    assert [line["step"] for line in metric_lines(run, "val")] == [3, 6]
    with Image.open(run / "pictures/ResultPics_epoch001_batch0002.png") as grid:
        assert (grid.width // 36, grid.height // 36) == (4, 5)


@pytest.mark.slow
def test_a_short_run_learns_to_hide_through_real_jpeg(trained_run):
    result = stego.score(stego.load(trained_run), trained_run / "val.txt", "jpeg:80", size=128)
    assert result["container"]["psnr"] > 25
    assert result["attacks"]["jpeg:80"]["psnr"] > 18


def test_validation_gives_the_figures_of_evaluate(photos):
    run = stego.fit(tiny_settings(photos, "run"))
    best = [line for line in metric_lines(run, "val") if line["best"]][-1]
    result = stego.score(stego.load(run, device="cpu"), run / "val.txt", "jpeg:80", size=32)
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
    assert len(list(first.glob("pictures/ResultPics*"))) == 6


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


def test_named_sets_are_scored_apart_and_count_the_same(photos, tmp_path, capsys):
    sets = {
        "few": write_photos(tmp_path / "a", 2, first=10),
        "many": write_photos(tmp_path / "b", 5, first=12),
    }
    run = stego.fit(tiny_settings(photos, "run", {"data.val": sets}))
    last = metric_lines(run, "val")[-1]
    model = stego.load(run / "last.safetensors")
    for name, folder in sets.items():
        scored = stego.score(model, folder, "jpeg:80", size=32)["attacks"]["jpeg:80"]
        assert last["sets"][name]["secret"]["psnr"] == pytest.approx(scored["psnr"], abs=1e-3)
    losses = [each["val_loss"] for each in last["sets"].values()]
    assert last["val_loss"] == pytest.approx(sum(losses) / 2)
    assert "  many: container " in capsys.readouterr().out


def test_each_validation_draws_the_same_pairs(photos):
    run = stego.fit(tiny_settings(photos, "run"))
    first, second = map(Image.open, sorted(run.glob("pictures/Validation_*")))
    assert not same_pixels(first, second)
    cover, _ = ScoredPairs(find_photos([run / "val.txt"]), 32)[0]
    line = cover.image.crop((0, 16, 32, 17)).tobytes()
    assert first.tobytes().index(line) == second.tobytes().index(line)


def test_crop_and_batch_change_at_the_given_steps(photos):
    changes = [{"step": 2, "image_size": 48}, {"step": 4, "batch_size": 2}]
    run = stego.fit(
        tiny_settings(photos, "run", {"data.progressive": changes, "train.picture_every": 1})
    )
    sizes = [Image.open(path).size for path in sorted(run.glob("pictures/ResultPics*"))]
    shapes = [(4, 32)] * 2 + [(4, 48)] * 2 + [(2, 48)] * 2
    assert sizes == [(count * (side + 4) + 4, 5 * (side + 4) + 4) for count, side in shapes]


def test_a_new_run_can_start_from_given_weights(photos):
    first = stego.fit(tiny_settings(photos, "first"))
    changes = {"train.start_from": first / "last.safetensors", "seed": 5}
    second = stego.fit(tiny_settings(photos, "second", changes))
    begun = stored_tensors(
        stego.fit(tiny_settings(photos, "third", {**changes, "train.lr": 1e-30}))
        / "last.safetensors"
    )
    torch.testing.assert_close(begun, stored_tensors(first / "last.safetensors"))
    assert not same_weights(first, second)
    assert metric_lines(second, "train")[0]["step"] == 1
    with pytest.raises(stego.InputError, match="has other nets than these settings"):
        stego.fit(tiny_settings(photos, "wider", {**changes, "model.width": 24}))


def test_averaged_weights_are_the_ones_validated_and_saved(photos):
    fast = {"train.schedule": {"kind": "constant", "warmup_steps": 0}}
    plain = stego.fit(tiny_settings(photos, "plain", fast))
    averaged = stego.fit(tiny_settings(photos, "averaged", {**fast, "train.average": 0.9}))
    assert not same_weights(plain, averaged)
    checkpoint = stored_tensors(averaged / "checkpoints/step_00000006.safetensors")
    for name, tensor in stored_tensors(plain / "last.safetensors").items():
        assert torch.equal(checkpoint[f"live.{name}"], tensor)
    scored = stego.score(
        stego.load(averaged / "last.safetensors"), averaged / "val.txt", "none", size=32
    )
    logged = metric_lines(averaged, "val")[-1]["container"]["psnr"]
    assert logged == pytest.approx(scored["container"]["psnr"], abs=1e-3)


@pytest.mark.slow
def test_the_reference_recipe_trains_on_a_cpu():
    small = {"data.image_size": 128, "data.batch_size": 2, "data.val_size": 128}
    overrides = {**small, "device": "cpu", "train.max_steps": 2, "out_dir": "run"}
    settings = stego.load_settings("reference", overrides)
    assert settings.train.cover_jpeg
    assert settings.data.train == (SAMPLES,)
    lines = metric_lines(stego.fit(settings), "train")
    assert [math.isfinite(line["loss_sum"]) and not line["skipped"] for line in lines] == [True] * 2
    assert stego.score(stego.load("run"), "run/val.txt", "none", size=100)["images"] == 3


@pytest.mark.skipif(sys.platform == "win32", reason="it has no /dev/fd")
def test_settings_may_come_through_a_pipe_which_can_be_read_only_once(cli):
    reading, writing = os.pipe()
    os.write(writing, b"extends: blocks\nseed: 7\n")
    os.close(writing)
    status, out, _ = cli("train", "--dry-run", "--config", f"/dev/fd/{reading}")
    os.close(reading)
    assert status == 0
    assert "seed: 7\n" in out
