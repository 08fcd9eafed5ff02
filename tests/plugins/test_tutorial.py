"""The tutorials' commands, with less training, from a wheel and outside the checkout."""

import csv
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from PIL import Image

import stego

from helpers import (
    ROOT,
    after,
    logged_steps,
    metric_lines,
    photo,
    python,
    random_vgg,
    stored_tensors,
)

# One process for all, since each start would wait for torch.
SHELL = """
import glob, json, os, sys
import stego.cli
assert stego.__file__.startswith(os.environ["PYTHONPATH"])
for program, *words in json.loads(sys.argv[1]):
    if program == "export":
        os.environ.update([words[0].split("=")])
    else:
        words = [each for word in words for each in sorted(glob.glob(word)) or [word]]
        assert program == "stego" and stego.cli.main(words) == 0, words
"""

pytestmark = pytest.mark.slow


def blocks(language, page="plugins"):
    text = (ROOT / f"docs/{page}.md").read_text(encoding="utf-8")
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


def run_commands(page, env, shortened, flags):
    lines = "".join(blocks("sh", page)).replace("\\\n", "").splitlines()
    shorter = [line.replace(f"{shortened} ", f"{shortened} --set {flags} ", 1) for line in lines]
    python("-c", SHELL, json.dumps(list(map(shlex.split, shorter))), env=env)
    for latex in blocks("latex", page):
        table, curve = re.findall(r"\\(?:input|includegraphics).*{(.*)}", latex)
        assert Path(table).is_file()
        assert Path(curve).is_file()


@pytest.fixture
def env(installed_wheel):
    shutil.copy(ROOT / "examples/plugin.py", ".")
    Path("mine.yaml").write_text(*blocks("yaml"))
    return {**os.environ, "PYTHONPATH": str(installed_wheel)}


def test_the_tutorials_commands_give_what_it_says(env):
    photo(0, (300, 200)).save("holiday.jpg")
    photo(1).save("plan.png")
    run_commands("plugins", env, "sweep", "train.max_steps=2 data.val_size=32")

    results = json.loads(Path("results.json").read_text())["models"]
    assert list(results) == ["runs/twin", "chequer", "lsb", "picture"]
    attacks = results["lsb"]["attacks"]
    assert 0 < attacks["none"]["mae"] < attacks["jpeg:80"]["mae"]
    with open("sweep/summary.csv", encoding="utf-8-sig") as file:
        assert [row["seeds"] for row in csv.DictReader(file)] == ["2"] * 3
    assert Path("report.html").stat().st_size < 3_000_000
    assert Image.open("revealed.png").size == (300, 200)
    assert Path("twin-onnx/hnet.onnx").is_file()


def test_the_watermark_tutorial_ends_in_a_table_and_a_curve_beside_mark(env):
    shutil.copy(ROOT / "examples/watermark.py", ".")
    Path("tiles.yaml").write_text(*blocks("yaml", "watermarks"))
    run_commands("watermarks", env, "stego train", "train.max_steps=60 data.val_count=2")

    with open("paper/summary.csv", encoding="utf-8-sig") as file:
        rows = {row["model"]: row for row in csv.DictReader(file)}
    sizes = {name: row["payload_bits"] for name, row in rows.items()}
    assert sizes == {"runs/tiles": "48", "spread": "100", "mark": "48"}
    for row in rows.values():
        assert float(row["container_psnr"]) == pytest.approx(42, abs=0.02)
        assert row["jpeg:80_tpr"] == "1"
    assert [row["crop:0.5_exact"] for row in rows.values()] == ["0", "0", "1"]


def test_own_nets_carry_a_keyed_mark_in_twelve_megapixels_through_a_chat_app(env):
    shutil.copy(ROOT / "examples/watermark.py", ".")
    Path("tiles.yaml").write_text(*blocks("yaml", "own-watermarks"))
    Path("clients.csv").write_text(*blocks("csv", "own-watermarks"))
    photo(3, (4000, 3000)).save("holiday.jpg", quality=92)
    run_commands("own-watermarks", env, "stego train", "train.max_steps=200 data.val_count=2")
    assert Image.open("marked.jpg").size == (4000, 3000)

    [entry] = json.loads(Path("found.json").read_text())["files"]
    assert [(mark["text"], mark["p_value"] < 1e-6) for mark in entry["secrets"]] == [
        ("B-017", True)
    ]
    sent = after("chat", Image.open("marked.jpg"))
    assert max(sent.size) < 4000
    assert stego.reveal(sent, "a few words", "tiles-onnx") == "A-042"
    sent.save("sent.png")
    reveal = ["-m", "stego", "reveal", "sent.png", "--model", "runs/tiles", "--key", "a few words"]
    assert python(*reveal, "--plugin", "watermark.py", env=env).stdout == "A-042"


def test_the_staged_tutorial_ramps_and_then_leaves_hnet_as_it_is(env, tmp_path, monkeypatch):
    random_vgg(tmp_path, monkeypatch)
    shutil.copy(ROOT / "examples/staged.py", ".")
    Path("staged.yaml").write_text(*blocks("yaml", "stages"))
    shorter = "train.max_steps=12 train.checkpoint_every=2 data.val_count=2 data.val_size=64"
    shorter += " phases.0.step=2 phases.0.ramp=5 phases.1.step=10"
    run_commands("stages", {**env, "STEGO_LPIPS": str(tmp_path)}, "stego train", shorter)

    lines = metric_lines("runs/staged", "train")
    assert [line["loss_h"] > 0 for line in lines] == 3 * [False] + 9 * [True]
    assert all(line["loss_h_lpips"] > 0 for line in lines)
    frozen = stored_tensors("runs/staged/checkpoints/step_00000010.safetensors")
    last = stored_tensors("runs/staged/last.safetensors")
    kept = {name for name in last if torch.equal(last[name], frozen[name])}
    assert kept == {name for name in last if name.startswith("hnet.")}
    assert any("running_var" in name for name in kept)
    assert Path("results.json").is_file()


@pytest.mark.skipif(sys.platform == "win32", reason="torchrun needs more set-up there")
def test_own_parts_train_in_two_processes_with_loader_workers(env):
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    train = ["-m", "stego.train", "--plugin", "plugin.py", "--config", "mine.yaml"]
    more = ["--resume", "run", "--set", "secret.kind=stripes", "data.workers=1", "data.cache_gb=0"]
    more.append("train.max_steps=4")
    command = [sys.executable, *torchrun, "--nproc-per-node", "2", *train, *more]
    assert "x 2 processes" in subprocess.check_output(command, env=env, text=True, timeout=240)
    assert logged_steps("run") == [1, 2, 3, 4]
