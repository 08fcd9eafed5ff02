import json
import os
import re
from pathlib import Path

import pytest
import torch

import stego
from stego.lab import bench
from stego.lab.memory import peak_memory

from helpers import ROOT, TINY, set_flags


def test_bench_prints_what_it_saves_and_writes_no_run(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(bench, "TURN_SECONDS", 0)
    monkeypatch.setattr(bench, "ROUNDS", 1)
    monkeypatch.setattr(bench, "LARGE_BATCH", 16)
    status, out, _ = cli(
        "bench",
        *set_flags({**TINY, "out_dir": ROOT / "tests/released/2489f25/run"}),
        "--json",
        "bench.json",
    )
    assert status == 0
    assert [path.name for path in tmp_path.iterdir()] == ["bench.json"]
    result = json.loads(Path("bench.json").read_text())
    # Width 16 and depth 1: 1,008 in the layer, 3,264 in the head, and the input layer.
    assert result["parameters"] == {"hnet": 4272 + 385 * 16, "rnet": 4272 + 193 * 16}
    assert result["device"] in out
    assert f"{result['training']['images_per_second']:,.1f} images a second (batch 4, 32" in out
    assert f"{result['inference']['reveal_ms']:,.1f} ms" in out
    backends = result["jpeg"]["backends"]
    for name in ("libjpeg", "tensor"):
        row = backends[name]
        assert row["speedup"] == pytest.approx(backends["kornia"]["ms"] / row["ms"])
        assert row["growth"] == pytest.approx(row["large_batch_ms"] / row["ms"])
        [line] = [line for line in out.splitlines() if line.startswith(name)]
        assert line.split()[1:3] == [f"{row['ms']:.2f}", f"{row['speedup']:.1f}x"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--config", "quickstrat"], "neither a file nor a bundled recipe"),
        (["--set", "device=tpu"], "not on this machine"),
        (["--json", "."], "folder"),
    ],
)
def test_a_mistake_is_refused_before_measuring(refused, arguments, message):
    assert message in refused("bench", *arguments)


def test_jobs_take_turns_and_the_warm_up_is_not_counted(monkeypatch):
    clock, calls = [0], []

    def job(name, seconds):
        clock[0] += seconds if name in calls else 100
        calls.append(name)

    monkeypatch.setattr(bench.time, "perf_counter", lambda: clock[0])
    jobs = {"a": lambda: job("a", 0.125), "b": lambda: job("b", 6)}
    # The slow job ends the rounds early.
    assert bench.time_jobs(jobs, torch.device("cpu")) == {"a": [0.125] * 8, "b": [6] * 4}
    assert "".join(calls) == "ab" + "aab" * 4


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="checked against Linux's count")
def test_peak_memory_is_in_bytes():
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    assert 0.9 * resident < peak_memory(torch.device("cpu"))["host"] < 100 * resident


def test_a_profile_charges_both_passes_to_each_part(cli, monkeypatch, unregister):
    @stego.register_loss("padded")
    def padded(output, target, products: int = 0):
        for _ in range(products):
            output = output * 1
        return (output - target).square().mean()

    monkeypatch.setattr(bench, "TURN_SECONDS", 0)
    monkeypatch.setattr(bench, "ROUNDS", 1)
    monkeypatch.setattr("stego.lab.training.profiling._MOST_STEPS", 2)

    def operations(products):
        changes = {"train.secret_loss": f"[{{kind: padded, products: {products}}}]"}
        flags = set_flags({**TINY, **changes, "train.adversarial": 0.1})
        status, out, _ = cli("bench", "--profile", *flags, "--json", f"{products}.json")
        assert status == 0
        parts = json.loads(Path(f"{products}.json").read_text())["profile"]["parts"]
        for name, part in parts.items():
            assert part["ms"] > 0
            assert re.search(rf"(?m)^{name.capitalize()} +{part['ms']:,.2f} ", out)
        return {name: part["operations"] for name, part in parts.items()}

    few, many = operations(0), operations(50)
    assert list(few) == ["data", "hnet", "attack", "rnet", "losses", "adversary", "update"]
    assert many == {**few, "losses": few["losses"] + 2 * 50}
