import math
import multiprocessing
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import stego
from stego.lab import memory
from stego.lab.nets.blocks import BlockHnet
from stego.lab.training.memory import largest_batch

from helpers import same_weights, train_command

CPU = torch.device("cpu")


@given(st.integers(1, 2000), st.integers(1, 500), st.integers(1, 50_000), st.integers(1, 65536))
def test_the_search_ends_near_the_largest_batch_and_never_far_past_it(fixed, each, budget, wanted):
    tried = []

    def need(size):
        tried.append(size)
        return fixed + each * size

    truth = min(wanted, max(0, (budget - fixed) // each))
    found = largest_batch(need, budget, wanted)
    assert found == truth if truth == wanted else truth / 1.05 <= found <= truth
    assert max(tried) <= max(2, truth + 1)
    assert len(tried) <= 12


@given(st.integers(0, 5000))
def test_the_search_copes_with_a_device_that_just_runs_out(limit):
    found = largest_batch(lambda size: 1000 if size <= limit else math.inf, 1001, 65536)
    assert limit / 1.1 <= found <= limit


def test_a_peak_is_seen_though_it_has_passed():
    before = memory.held(CPU)
    peak = memory.peak_during(lambda: [torch.ones(10**8).sum() for _ in range(3)], CPU)
    assert peak - before == pytest.approx(4e8, rel=0.25)
    assert before < memory.obtainable(CPU, sharing=2)


@pytest.fixture
def costly_images(monkeypatch):
    """Makes a step seem to need 1 GB, and 0.1 GB for each crop of 32 pixels."""
    pixels, forward = [0], BlockHnet.forward

    def counting(self, covers, secrets):
        pixels[0] = covers[:, 0].numel()
        return forward(self, covers, secrets)

    def peak_during(work, device):
        work()
        return memory.GB * (1 + 0.1 * pixels[0] / 32**2)

    monkeypatch.setattr(BlockHnet, "forward", counting)
    monkeypatch.setattr(memory, "peak_during", peak_during)


@pytest.mark.usefixtures("costly_images")
def test_auto_takes_the_largest_batch_and_keeps_it_on_resuming(photos, cli):
    command = train_command(photos, {"data.batch_size": "auto", "train.memory_gb": 2.5})
    assert "Batch: 12 of 32 pixels" in cli(*command, "--resume", "auto").out
    assert stego.load_settings("auto/config.yaml").data.batch_size == 12
    cli(*command, "--set", "data.batch_size=12", "train.memory_gb=9", "--resume", "given")
    assert same_weights("auto", "given")
    more = ["--set", "train.memory_gb=9", "train.max_steps=7"]
    assert "Batch: 12 of" in cli(*command, *more, "--resume", "auto").out
    larger_later = ["--set", "data.progressive=[{step: 3, image_size: 64}]", "--dry-run"]
    assert "Batch: 3 of 32 pixels" in cli(*command, *larger_later).out


@pytest.mark.usefixtures("costly_images")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("data.batch_size=30", "about 15 do, so lower data.batch_size and raise"),
        ("data.progressive=[{step: 900, image_size: 64}]", "for step 900 of data.progressive"),
        ("data.image_size=96", "two crops of 96 pixels do not fit"),
        ("data.val_size=128", "validation does not fit in train.memory_gb (2.55 GB)"),
    ],
)
def test_what_will_not_fit_is_refused_before_training(photos, refused, change, message):
    assert message in refused(*train_command(photos, {"train.memory_gb": 2.55}), "--set", change)


@pytest.mark.usefixtures("costly_images")
def test_without_a_budget_the_machines_memory_is_the_limit(photos, refused, monkeypatch):
    monkeypatch.setattr(memory, "obtainable", lambda *_: 2 * memory.GB)
    assert "2.00 GB to be had on cpu" in refused(*train_command(photos, {"data.batch_size": 30}))


def gpu_runs_out():
    raise torch.OutOfMemoryError("CUDA out of memory")


@pytest.mark.parametrize(
    "run_out", [lambda: torch.empty(2**58), lambda: bytearray(2**60), gpu_runs_out]
)
def test_running_out_of_memory_gives_advice(photos, cli, monkeypatch, run_out):
    forward = BlockHnet.forward

    def failing(*arguments):
        log = Path("run/train.log")
        return (
            run_out() if log.exists() and log.read_text().count("\n") == 2 else forward(*arguments)
        )

    monkeypatch.setattr(BlockHnet, "forward", failing)
    status, _, err = cli(*train_command(photos, {"out_dir": "run", "train.checkpoint_every": 2}))
    assert (status, len(err.splitlines())) == (3, 1)
    assert "out of memory; lower data.batch_size" in err
    assert "saved up to step 2, so this costs 0 steps" in err


def test_a_lack_of_shared_memory_gives_advice(photos, cli, monkeypatch):
    if multiprocessing.get_start_method() != "fork":
        pytest.skip("only a forked worker inherits the fault")

    def full(_):
        raise RuntimeError("unable to allocate shared memory(shm)")

    monkeypatch.setattr(torch.Tensor, "share_memory_", full)
    status, _, err = cli(*train_command(photos, {"data.workers": 1}))
    assert (status, len(err.splitlines())) == (3, 1)
    assert "lower data.workers" in err
