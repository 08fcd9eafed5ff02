import errno
import multiprocessing
import os
import random
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import stego
from stego.lab.runtime.weights import read_weights
from stego.lab.training import checkpoints

from helpers import (
    logged_steps,
    metric_lines,
    run_and_exit,
    same_weights,
    tiny_settings,
    train_command,
)

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")

# Everything that has state.
STATEFUL = {
    "precision": "fp16",
    "data.progressive": "[{step: 3, image_size: 40, batch_size: 2}]",
    "train.accumulate": 2,
    "train.average": 0.9,
    "train.optimizer": "muon",
    "train.schedule": "{kind: plateau, hnet_patience: 0, rnet_patience: 0, warmup_steps: 2}",
}
ENDLESS = {"train.max_steps": 10**6, "train.steps_per_epoch": 10**6, "train.max_minutes": "null"}


@pytest.fixture
def start():
    """Starts `stego ARGUMENTS` in a process of its own, in which torch is already imported."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["stego.lab.training.run", "torch._dynamo"])
    processes = []

    def run(*arguments):
        processes.append(context.Process(target=run_and_exit, args=[list(arguments)]))
        processes[-1].start()
        return processes[-1]

    yield run
    for process in processes:
        process.kill()
        process.join()


def wait_for_step(process, run, step):
    log = Path(run, "train.log")
    deadline = time.monotonic() + 120
    while not Path(run).exists() or (log.read_bytes().count(b"\n") if log.exists() else 0) < step:
        assert process.is_alive()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def exit_status(process):
    process.join(120)
    return process.exitcode


@needs_signals
@pytest.mark.slow
def test_a_run_killed_at_any_moment_ends_as_an_unbroken_one(photos, start):
    steps, chance = 90, random.Random(0)
    every = {"train.checkpoint_every": 2, "train.steps_per_epoch": 5, "train.picture_every": 7}
    changes = {**STATEFUL, **every, "train.max_steps": steps, "train.max_minutes": "null"}
    command = [*train_command(photos, changes), "--resume"]
    assert exit_status(start(*command, "whole")) == 0
    for step in [0, *sorted(chance.sample(range(1, steps - 10), 7))]:
        process = start(*command, "broken")
        wait_for_step(process, "broken", step)
        time.sleep(chance.uniform(0, 0.03))
        process.kill()
        process.join()
    assert exit_status(start(*command, "broken")) == 0
    assert same_weights("whole", "broken")
    assert same_weights("whole", "broken", "best.safetensors")
    assert logged_steps("broken") == list(range(1, steps + 1))
    validated = [line["step"] for line in metric_lines("broken", "val")]
    assert validated == list(range(5, steps + 1, 5))
    names = [
        {path.relative_to(run) for path in Path(run).rglob("*")} for run in ("whole", "broken")
    ]
    assert names[0] == names[1]


@needs_signals
@pytest.mark.slow
def test_the_workers_of_a_fork_server_end_with_a_killed_trainer(photos, start):
    process = start(*train_command(photos, {**ENDLESS, "data.workers": 1}), "--resume", "run")
    wait_for_step(process, "run", 2)
    family = psutil.Process(process.pid).children(recursive=True)
    [worker] = (each for each in family if each.ppid() != process.pid)
    process.kill()
    deadline = time.monotonic() + 60
    with suppress(psutil.NoSuchProcess):
        while worker.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.02)


@needs_signals
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGXCPU"])
@pytest.mark.slow
def test_a_signal_to_the_trainer_and_its_workers_saves_every_step(photos, start, name):
    process = start(*train_command(photos, {**ENDLESS, "data.workers": 2}), "--resume", "run")
    wait_for_step(process, "run", 5)
    workers = psutil.Process(process.pid).children(recursive=True)
    assert len(workers) >= 2
    for each in (*workers, process):
        os.kill(each.pid, signal.Signals[name])
    assert exit_status(process) == 128 + signal.Signals[name]
    assert Path(f"run/checkpoints/step_{logged_steps('run')[-1]:08}.safetensors").is_file()
    assert stego.load("run")


@needs_signals
@pytest.mark.slow
def test_two_runs_cannot_share_a_folder_and_a_killed_one_frees_it(photos, start, cli):
    process = start(*train_command(photos, {**ENDLESS, "data.workers": 1}), "--resume", "run")
    wait_for_step(process, "run", 1)
    status, _, err = cli("train", "--resume", "run")
    assert (status, len(err.splitlines())) == (2, 1)
    assert "another run is using run" in err
    process.kill()
    process.join()
    assert cli("train", "--resume", "run", "--set", "train.max_steps=2").status == 0


def flip_a_bit(path, chance):
    content = bytearray(path.read_bytes())
    content[chance.randrange(len(content))] ^= 1 << chance.randrange(8)
    path.write_bytes(content)


def cut_short(path, chance):
    os.truncate(path, chance.randrange(path.stat().st_size))


@pytest.mark.parametrize("damage", [flip_a_bit, cut_short])
@pytest.mark.parametrize("every", [4, 100], ids=["several checkpoints", "one checkpoint"])
@pytest.mark.slow
def test_a_damaged_checkpoint_costs_the_steps_since_the_one_before(photos, cli, damage, every):
    command = train_command(photos, {**STATEFUL, "train.checkpoint_every": every})
    for run in ("whole", "broken"):
        cli(*command, "--resume", run)
    damage(Path("broken/checkpoints/step_00000006.safetensors"), random.Random(every))
    Path("broken/last.safetensors").unlink()
    status, _, err = cli("train", "--resume", "broken")
    kept = 4 if every == 4 else 0
    assert status == 0
    assert f"checkpoint of step {kept}, at a cost of {6 - kept} steps" in err
    assert "step_00000006.safetensors" in err
    assert same_weights("whole", "broken")
    assert logged_steps("broken") == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("ruin", [lambda path: path.write_bytes(b""), Path.unlink])
def test_a_run_without_a_whole_checkpoint_is_not_trained_over(photos, refused, ruin):
    run = stego.fit(tiny_settings(photos, "run"))
    for path in run.glob("checkpoints/*"):
        ruin(path)
    assert "no checkpoint is whole" in refused("train", "--resume", run)


def test_a_full_disk_costs_the_steps_since_the_last_checkpoint(photos, cli, monkeypatch):
    command = train_command(photos, {"train.checkpoint_every": 2, "train.max_steps": 12})
    cli(*command, "--resume", "whole")
    fsync = os.fsync

    def fill_up_after_step_4(file):
        if Path("full/checkpoints/step_00000004.safetensors").exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(file)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up_after_step_4)
        status, _, err = cli(*command, "--resume", "full")
    assert (status, len(err.splitlines())) == (3, 1)
    assert os.strerror(errno.ENOSPC) in err
    assert f"saved up to step 4, so this costs {len(logged_steps('full')) - 4} step" in err
    assert not list(Path("full").rglob("*partial"))
    assert cli("train", "--resume", "full").status == 0
    assert same_weights("whole", "full")
    assert logged_steps("full") == list(range(1, 13))


def test_training_goes_on_while_a_checkpoint_is_written(photos, monkeypatch):
    write, seen = checkpoints.write_weights, []

    def slow_write(path, *arguments):
        deadline = time.monotonic() + 60
        while Path("run/train.log").read_bytes().count(b"\n") < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        if path.parent.name == "checkpoints":
            seen.append((threading.current_thread(), time.monotonic() < deadline))
        write(path, *arguments)

    monkeypatch.setattr(checkpoints, "write_weights", slow_write)
    stego.fit(tiny_settings(photos, "run"))
    assert [(thread is threading.main_thread(), went_on) for thread, went_on in seen] == [
        (False, True)
    ] * 2


def test_a_larger_batch_does_not_move_the_end_of_a_run(photos, cli):
    limits = {"train.steps_per_epoch": "null", "train.epochs": 4, "train.max_steps": 5}
    cli(*train_command(photos, limits), "--resume", "run")
    cli("train", "--resume", "run", "--set", "data.batch_size=8", "train.max_steps=null")
    assert logged_steps("run") == list(range(1, 9))


def test_the_best_weights_outlast_a_worse_replay_but_not_another_measure(photos, cli):
    def best_step():
        return read_weights(Path("run/best.safetensors")).description.step

    changes = {"train.schedule": "{kind: constant, warmup_steps: 0}"}
    cli(*train_command(photos, {**changes, "train.max_steps": 30}), "--resume", "run")
    before = best_step()
    Path("run/checkpoints/step_00000030.safetensors").unlink()
    cli("train", "--resume", "run", "--set", "train.max_steps=1")
    assert metric_lines("run", "val")[-1]["best"]
    assert best_step() == before > 1
    cli("train", "--resume", "run", "--set", "train.beta=50", "train.max_steps=2")
    assert best_step() == 2


def test_precision_optimizer_and_averaging_may_change_on_resuming(photos, cli):
    cli(*train_command(photos), "--resume", "run")
    changes = [
        ("precision=fp16", "Precision: fp16", 65536),
        ("train.loss_scale=32", "Precision: fp16", 32),
        ("precision=bf16", "Precision: bf16", 1),
        ("train.optimizer=muon", "muon starts afresh", 1),
        ("train.average=0.9", "Trained 11 steps", 1),
        ("train.average=null", "Trained 12 steps", 1),
    ]
    for steps, (change, said, scale) in enumerate(changes, start=7):
        status, out, err = cli(
            "train", "--resume", "run", "--set", change, f"train.max_steps={steps}"
        )
        assert status == 0
        assert said in out + err
        assert metric_lines("run", "train")[-1]["loss_scale"] == scale
    assert logged_steps("run") == list(range(1, 13))
