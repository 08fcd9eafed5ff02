"""Which signals stop a run, and when. test_resuming.py sends them to whole processes."""

import os
import re
import runpy
import signal
import subprocess
import sys
import time
from enum import IntEnum
from pathlib import Path

import pytest

import stego
from stego.lab.data import stop_signals
from stego.lab.training.checkpoints import Saver

from helpers import ROOT, logged_steps, tiny_settings, train_command

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")


@pytest.fixture
def signal_after(monkeypatch):
    """Has this process send itself a signal while the given step is being logged."""

    def arrange(step, number):
        record = Saver.record

        def signalling(saver, report):
            if report.at.step == step:
                assert callable(signal.getsignal(number))  # Or the signal would end the tests.
                signal.raise_signal(number)
            record(saver, report)

        monkeypatch.setattr(Saver, "record", signalling)

    return arrange


@needs_signals
@pytest.mark.parametrize("name", ["SIGUSR1", "SIGUSR2", "SIGXCPU"])
def test_a_schedulers_warning_saves_the_run_and_stops_it(photos, signal_after, name):
    number = signal.Signals[name]
    signal_after(1, number)
    with pytest.raises(SystemExit) as stop:
        stego.fit(tiny_settings(photos, "run"))
    assert (stop.value.code, logged_steps("run")) == (128 + number, [1, 2])
    assert Path("run/checkpoints/step_00000002.safetensors").is_file()
    assert signal.getsignal(number) == signal.SIG_DFL


@needs_signals
def test_a_programs_own_handler_of_a_warning_is_left_alone(photos, signal_after):
    received = []
    before = signal.signal(signal.SIGUSR1, lambda number, _: received.append(number))
    signal_after(1, signal.SIGUSR1)
    try:
        stego.fit(tiny_settings(photos, "run", {"train.max_steps": 3}))
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert (received, logged_steps("run")) == ([signal.SIGUSR1], [1, 2, 3])


def test_a_signal_after_a_runs_last_step_stops_the_sweep(cli, photos, signal_after, capsys):
    signal_after(2, signal.SIGTERM)
    settings = train_command(photos, {"train.max_steps": 2})[1:]
    with pytest.raises(SystemExit) as stop:
        cli("sweep", *settings, "--size", 32, "--seeds", 0, 1, "-o", "out")
    assert stop.value.code == 128 + signal.SIGTERM
    assert [run.name for run in Path("out/runs").iterdir()] == ["seed=0"]
    assert "The sweep stopped in run 1" in capsys.readouterr().err


def test_only_the_signals_that_a_system_has_are_used(monkeypatch):
    of_windows = IntEnum("Signals", {"SIGINT": 2, "SIGTERM": 15, "SIGBREAK": 21, "SIGABRT": 22})
    monkeypatch.setattr(signal, "Signals", of_windows)
    assert runpy.run_path(stop_signals.__file__)["STOP_SIGNALS"] == [2, 15, 21]


@needs_signals
@pytest.mark.slow
def test_the_manuals_slurm_job_saves_requeues_and_resumes(photos):
    [script] = re.findall(r"(?s)```bash\n(.*?)```", (ROOT / "docs/long-runs.md").read_text())
    Path("job.sh").write_text(script)
    stand_ins = {"scontrol": 'echo "$@" > asked', "stego": f'exec "{sys.executable}" -m stego "$@"'}
    for name, line in stand_ins.items():
        Path(name).write_text(f"#!/bin/sh\n{line}\n")
        Path(name).chmod(0o755)
    env = {**os.environ, "SLURM_JOB_ID": "7", "PATH": f"{Path.cwd()}:{os.environ['PATH']}"}

    def submit(steps):
        settings = tiny_settings(photos, None, {"train.max_steps": steps})
        Path("mine.yaml").write_text(settings.model_dump_json())
        return subprocess.Popen(["bash", "job.sh"], env=env)

    job, log = submit(10**6), Path("runs/7/train.log")
    while job.poll() is None and not (log.exists() and log.stat().st_size):
        time.sleep(0.05)
    job.send_signal(signal.SIGUSR1)
    job.wait(120)
    step = logged_steps("runs/7")[-1]
    assert Path(f"runs/7/checkpoints/step_{step:08}.safetensors").is_file()
    assert Path("asked").read_text() == "requeue 7\n"

    Path("asked").unlink()
    assert submit(step + 2).wait(120) == 0
    assert logged_steps("runs/7") == list(range(1, step + 3))
    assert not Path("asked").exists()
