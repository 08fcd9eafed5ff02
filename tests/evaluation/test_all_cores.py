"""`stego evaluate` in worker processes."""

import json
import os
import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import stego
from stego.lab.evaluation import workers
from stego.lab.evaluation.evaluator import Evaluator
from stego.system.processes import in_processes

from helpers import python, write_photos

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the workers")

PLUGIN = """
import os, random, time
from pathlib import Path
import numpy as np, torch
from PIL import Image
import stego

@stego.register_method("noisy")
class Noisy:
    def __init__(self, seconds: float = 0):
        self.seconds, self.maker = seconds, os.getpid()

    def hide(self, cover, secret):
        assert self.maker == os.getpid()
        Path(f"{os.getpid()}.pid").touch()
        time.sleep(self.seconds)
        share = random.random() * np.random.rand() * torch.rand(()).item()
        return Image.blend(cover, secret, share)

    def reveal(self, container):
        return container
"""
EVALUATE = [
    "-m",
    "stego",
    "evaluate",
    "--plugin",
    "noisy.py",
    "--images",
    "photos",
    "--size",
    "128",
]


def with_threads(count):
    return os.environ | {"OMP_NUM_THREADS": str(count)}


def processes_that_hid():
    return [int(file.stem) for file in Path().glob("*.pid")]


def test_results_come_in_order_from_other_processes():
    def job(number):
        time.sleep(0.05 * (number == 0))
        return number, os.getpid()

    numbers, processes = zip(*in_processes(job, 7, workers=3), strict=True)
    assert numbers == tuple(range(7))
    assert len(set(processes) - {os.getpid()}) == 3


def test_the_parent_does_the_jobs_of_a_worker_that_is_killed():
    parent = os.getpid()

    def job(number):
        if number == 3 and os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return number

    assert list(in_processes(job, 8, workers=2)) == list(range(8))


def test_an_error_is_raised_in_the_parent_after_the_results_before_it():
    results = in_processes(lambda number: 1 / (2 - number), 5, workers=2)
    assert [next(results), next(results)] == [0.5, 1]
    with pytest.raises(ZeroDivisionError):
        next(results)


@pytest.fixture
def _plugin_and_photos():
    Path("noisy.py").write_text(PLUGIN)
    write_photos(Path("photos"), 8, (96, 96))


@pytest.mark.usefixtures("_plugin_and_photos")
def test_a_photo_scores_the_same_whichever_photos_its_worker_had_before(monkeypatch):
    runpy.run_path("noisy.py")
    monkeypatch.setattr(workers, "most_workers", lambda: 1)

    def backwards(job, count, pixels):
        with monkeypatch.context() as patch:
            patch.setattr(workers, "in_processes", lambda job, *_: map(job, range(count)[::-1]))
            return reversed(list(workers.on_all_cores(job, count, pixels)))

    forward_scores, backward_scores = (
        Evaluator("photos", "none", "normal", 96, run_jobs=order, tamper="average").scores(
            stego.load("noisy")
        )
        for order in (workers.on_all_cores, backwards)
    )
    assert forward_scores == backward_scores


@pytest.mark.slow
@pytest.mark.usefixtures("_plugin_and_photos")
def test_two_cores_give_the_results_of_one():
    flags = ["--attack", "noise:0.02+jpeg:80", "--tamper", "--metric", "ssim-y"]
    flags += ["--detector", "dct:20", "--checkpoint", "noisy", "picture", "message"]
    results = []
    for threads in (1, 2):
        python(*EVALUATE, *flags, "--json", "r.json", "--csv", "r.csv", env=with_threads(threads))
        models = json.loads(Path("r.json").read_text())["models"]
        del models["message"]["hide_ms"], models["message"]["reveal_ms"]
        results.append((models, Path("r.csv").read_bytes()))
        # Covers are hidden in three batches: to score them, and for each half of the detector's.
        assert len(processes_that_hid()) == (1 if threads == 1 else 1 + 3 * 2)
    assert results[0] == results[1]


@pytest.mark.slow
@pytest.mark.usefixtures("_plugin_and_photos")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_evaluation_leaves_no_worker_and_goes_on(stop):
    command = [
        sys.executable,
        *EVALUATE,
        "--checkpoint",
        "noisy:0.5",
        "--attack",
        "none",
        "-o",
        "out",
    ]
    with subprocess.Popen(
        command,
        env=with_threads(2),
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as evaluation:
        while not Path("out/unfinished.jsonl").exists():
            assert evaluation.poll() is None
            time.sleep(0.01)
        children = psutil.Process(evaluation.pid).children()
        time.sleep(0.05)
        (os.killpg if stop == signal.SIGINT else os.kill)(evaluation.pid, stop)
        # The workers share this pipe, so it ends only when they have.
        _, err = evaluation.communicate(timeout=30)
    assert len(children) == 2
    assert evaluation.returncode == (130 if stop == signal.SIGINT else -stop)
    assert b"Traceback" not in err
    resumed = subprocess.run(command, env=with_threads(2), capture_output=True, check=True)
    assert b"from before the stop" in resumed.stderr
