"""A run's split, its "best" and its messages stay true when its files or photos are disturbed."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

import stego
from stego.lab.data import photo_set
from stego.lab.reporting.history import read_history
from stego.lab.training.data import RunData

from helpers import (
    TINY,
    logged_steps,
    metric_lines,
    photo,
    same_weights,
    set_flags,
    stored_tensors,
    tiny_settings,
    train_command,
    write_photos,
)

FURTHER = ["train", "--resume", "run", "--set", "train.max_steps=9"]


def held_out():
    return [Path(line) for line in Path("run/val.txt").read_text().splitlines()]


@pytest.fixture
def begun(cli):
    """A run on the folder `photos`. Gives its validation photos."""
    assert cli(*train_command(write_photos(Path("photos"), 10), {"out_dir": "run"})).status == 0
    return held_out()


@pytest.fixture
def training_sets(monkeypatch):
    """The contents of the files that each later run trains on."""
    sets, build = [], RunData._training_set

    def noting(*arguments):
        made = build(*arguments)
        sets.append({each.path.read_bytes() for each in made.photos})
        return made

    monkeypatch.setattr(RunData, "_training_set", noting)
    return sets


def rename_all():
    for number, path in enumerate(sorted(Path("photos").iterdir())):
        Path("moved", "a").mkdir(parents=True, exist_ok=True)
        path.rename(f"moved/a/x{9 - number}.png")
    return ["data.train=moved"]


def move_up():
    Path("moved").mkdir()
    shutil.move("photos", "moved/inner")
    return ["data.train=moved"]


def add():
    write_photos(Path("photos"), 18, first=10)
    return []


def delete():
    for path in sorted(set(Path("photos").resolve().iterdir()) - set(held_out()))[:4]:
        path.unlink()
    return []


def move():
    shutil.move("photos", "moved")
    return ["data.train=moved"]


@pytest.mark.parametrize(
    ("change", "has_record"),
    [(x, True) for x in (rename_all, move_up, add, delete)] + [(move, False), (add, False)],
)
def test_the_split_holds_whatever_happens_to_the_training_photos(
    begun, cli, training_sets, change, has_record
):
    contents = [path.read_bytes() for path in begun]
    if not has_record:
        Path("run/held_out.json").unlink()
    status, _, err = cli(*FURTHER, *change())
    assert (status, err) == (0, "")
    assert [path.read_bytes() for path in held_out()] == contents
    assert not training_sets[0] & set(contents)


def test_a_missing_validation_photo_is_named_and_stays_held_out(begun, cli, refused, training_sets):
    content = begun[0].read_bytes()
    begun[0].unlink()
    assert f"{begun[0]} is missing" in cli(*FURTHER).err
    assert held_out() == begun[1:]
    Path("photos/back.png").write_bytes(content)
    assert cli("train", "--resume", "run", "--set", "train.max_steps=12").err == ""
    assert content not in training_sets[1]
    for path in held_out():
        path.unlink()
    assert "none of the run's validation photos is left" in refused(*FURTHER)


def test_held_out_secrets_stay_so(cli, photos, training_sets):
    secrets = {"secret.kind": "folder", "secret.path": write_photos(Path("s"), 6, first=10)}
    assert cli(*train_command(photos, {"out_dir": "run", **secrets})).status == 0
    entries = json.loads(Path("run/held_out.json").read_text())["sets"]["secret.path"]
    write_photos(Path("s"), 12, first=16)
    assert cli(*FURTHER).status == 0
    all_secrets = {path.read_bytes() for path in Path("s").iterdir()}
    assert all_secrets - training_sets[-1] == {Path(x["path"]).read_bytes() for x in entries}


@pytest.mark.parametrize("name", ["best.safetensors", "last.safetensors"])
@pytest.mark.parametrize("ruin", [os.remove, lambda path: os.truncate(path, 999)])
def test_lost_weights_are_replaced_even_in_a_finished_run(begun, cli, name, ruin):
    shutil.copytree("run", "copy")
    ruin(f"run/{name}")
    status, _, err = cli("train", "--resume", "run")
    assert (status, f"{name} was damaged or gone" in err) == (0, True)
    assert same_weights("run", "copy", name)
    assert logged_steps("run") == [1, 2, 3, 4, 5, 6]
    assert cli(*FURTHER).err == ""


def test_the_starting_weights_stay_best_until_they_are_beaten(trained, photos, cli):
    spoiling = {"data.train": photos, "train.start_from": trained, "train.lr": 0.1}
    flags = set_flags({**spoiling, "out_dir": "run", "train.max_steps": 6, "data.val_size": 64})
    out = cli("train", "--config", "blocks", *flags).out
    assert "Validation, starting weights:" in out
    assert cli(*FURTHER).status == 0
    first, *others = metric_lines("run", "val")
    assert (first["step"], first["best"]) == (0, True)
    assert all(line["val_loss"] > first["val_loss"] and not line["best"] for line in others)
    assert same_weights("run", trained, "best.safetensors")


def test_starting_weights_of_other_nets_name_settings_that_fit(cli, refused):
    command = ["train", "--config", "quickstart", "--set", "train.start_from=picture"]
    message = refused(*command)
    assert "use --config finetune or --set 'model={kind: lattice" in message
    assert cli(*command, message.split("'")[1], "data.batch_size=2", "--dry-run").status == 0


class Hnet(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, covers, secrets):
        return covers + self.layer(secrets)


def layer():
    return nn.Conv2d(3, 3, 1)


def test_separate_weights_do_not_load_into_shared_nets(photos):
    run = stego.fit(tiny_settings(photos, "apart"), Hnet(layer()), layer())
    with pytest.raises(stego.InputError, match=r"they share hnet\.layer\.weight and rnet\.weight"):
        stego.load(run, hnet=Hnet(shared := layer()), rnet=shared)
    run = stego.fit(tiny_settings(photos, "shared"), Hnet(shared), shared)
    model = stego.load(run, hnet=Hnet(other := layer()), rnet=other)
    assert torch.equal(model.rnet.weight, stored_tensors(run / "best.safetensors")["rnet.weight"])


def test_a_rate_for_rnet_is_not_ignored_in_silence(photos, capsys):
    settings, shared = tiny_settings(photos, "run", {"train.rnet_lr": 1e-4}), layer()
    with pytest.raises(stego.InputError, match="rnet_lr cannot be honoured"):
        stego.fit(settings, Hnet(shared), shared)
    stego.fit(settings, Hnet(shared), nn.Sequential(shared, layer()))
    assert "those that it shares follow train.lr" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGPIPE")
def test_a_run_whose_reader_leaves_is_saved_first(photos):
    endless = {"out_dir": "run", "train.max_steps": 10**6, "train.log_every": 1}
    command = [sys.executable, "-m", "stego", *train_command(photos, endless)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        next(line for line in process.stdout if b"Loss_H" in line)
        process.stdout.close()
        err = process.stderr.read().decode()
    assert (process.returncode, len(err.splitlines())) == (141, 1)
    assert f"Saved at step {logged_steps('run')[-1]:,};" in err


@pytest.mark.parametrize("workers", [0, 1])
def test_photos_that_vanish_end_the_run_with_one_line(cli, monkeypatch, workers):
    folder, begin = write_photos(Path("photos"), 5), RunData.batches
    monkeypatch.setattr(photo_set, "CHECKED_UP_TO", 0)
    monkeypatch.setattr(RunData, "batches", lambda *all_: shutil.rmtree(folder) or begin(*all_))
    status, _, err = cli(*train_command(folder, {"out_dir": "run", "data.workers": workers}))
    assert (status, len(err.splitlines())) == (3, 1)
    assert err.startswith("error: no training photo can be read any more: cannot read")


@pytest.mark.parametrize("field", ['"seconds": NaN', '"seconds": 1e999', '"step": -1e300'])
def test_senseless_numbers_in_the_metrics_are_a_damaged_line(begun, field):
    lines = Path("run/metrics.jsonl").read_text().splitlines()
    Path("run/metrics.jsonl").write_text("\n".join([*lines, f"{lines[0][:-1]}, {field}}}\n"]))
    history = read_history(Path("run/metrics.jsonl"))
    assert (history.steps, history.damaged_lines) == (6, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
@pytest.mark.slow
def test_names_that_are_not_utf8_go_through_every_command(cli):
    odd = os.fsdecode(b"caf\xe9")
    for number in range(6):
        (folder := Path(odd, f"{odd}{number % 2}")).mkdir(parents=True, exist_ok=True)
        photo(number).save(folder / f"{odd}{number}.png")
    run, scored = f"run-{odd}", ["--images", odd, "--size", 32]
    secrets = {"secret.kind": "folder", "secret.path": odd, "out_dir": run}
    for command in [
        train_command(odd, secrets),
        ["train", "--resume", run, "--set", "train.max_steps=9"],
        ["train", "--config", f"{run}/config.yaml", "--dry-run"],
        ["evaluate", "--checkpoint", run, *scored, "--json", "r.json", "--csv", "r.csv"],
        ["evaluate", "--checkpoint", run, "--images", f"{run}/val.txt", "--size", 32],
        ["export", "pictures", "--checkpoint", run, *scored, "-o", "out"],
        ["report", run, "--size", 32, "-o", "r.html"],
    ]:
        status, _, err = cli(*command)
        assert status == 0, err


def test_a_dry_run_prints_utf8_on_a_legacy_console(cli, monkeypatch, tmp_path):
    folder = write_photos(Path("写真"), 3)
    with Path("x.yaml").open("w", encoding="cp1252") as console:
        monkeypatch.setattr(sys, "stdout", console)
        cli(*train_command(folder, TINY), "--dry-run")
    assert stego.load_settings("x.yaml").data.train == (tmp_path / folder,)
