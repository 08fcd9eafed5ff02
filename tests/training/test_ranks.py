import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from helpers import logged_steps, metric_lines, same_weights, tiny_settings, train_command

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="torchrun needs more set-up there")


def torchrun(*arguments):
    on_this_machine = ["--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
    command = [sys.executable, "-m", "torch.distributed.run", *on_this_machine, *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(list(map(str, command)), **pipes)


def output_of(process):
    try:
        return process.communicate(timeout=240)[0]
    finally:
        process.terminate()


@pytest.mark.slow
def test_two_processes_see_other_data_skip_together_end_equal_and_resume(photos):
    changes = {"train.accumulate": 2, "train.schedule": "constant"}
    Path("settings.json").write_text(tiny_settings(photos, None, changes).model_dump_json())
    process = torchrun(Path(__file__).with_name("two_ranks.py"), "settings.json")
    output = output_of(process)
    assert process.returncode == 0, output
    assert output.count("Batch: 4 of 32 pixels x 2 accumulated x 2 processes") == 3
    whole, *others = (
        torch.load(f"{run}-{rank}.pt") for run in ("whole", "resumed") for rank in range(2)
    )
    assert not torch.equal(whole["covers"], others[0]["covers"])
    for other in others:
        torch.testing.assert_close(other["weights"], whole["weights"], rtol=0, atol=0)
    assert same_weights("whole", "broken")
    assert logged_steps("broken") == list(range(1, 11))
    assert [line["step"] for line in metric_lines("whole", "train") if line["skipped"]] == [4]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGTERM", "SIGUSR1"], ids=["passed on", "fatal to torchrun"])
def test_a_signal_to_torchrun_saves_every_step(photos, name):
    endless = {"train.max_steps": 10**6, "train.steps_per_epoch": 10**6, "train.log_every": 10**6}
    process = torchrun("-m", "stego.train", *train_command(photos, endless)[1:])
    while process.poll() is None and not any(
        log.stat().st_size for log in Path().glob("runs/*/train.log")
    ):
        time.sleep(0.05)
    process.send_signal(signal.Signals[name])
    output = output_of(process)
    [run] = Path("runs").iterdir()
    step = logged_steps(run)[-1]
    assert output.count(f"Saved at step {step};") == 1
    assert (run / f"checkpoints/step_{step:08}.safetensors").is_file()
    assert json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])["step"] == step


DATASET_PLUGIN = """
import os, pathlib, signal, torch, stego

@stego.register_dataset("noise")
class Noise:
    def __len__(self):
        return 30

    def __getitem__(self, index):
        return torch.rand(3, 40, 40) / 2 + index / 60

@stego.register_callback("killer")
def killer(record):
    if record["step"] == 7 and os.path.exists("kill"):
        os.remove("kill")
        os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.slow
def test_phases_and_a_dataset_in_two_processes_resume_to_the_same_bits_after_a_kill():
    ramp = {"train.beta": 3, "attacks.0.quality": [30, 60], "train.adversarial": 0.1}
    phases = [
        {"step": 2, "ramp": 6, "set": ramp},
        {"step": 5, "set": {"train.freeze": ["hnet"]}},
        {"step": 9, "set": {"train.freeze": []}},
    ]
    changes = {"phases": phases, "train.max_steps": 11, "train.checkpoint_every": 4}
    changes |= {"data.workers": 1, "train.average": 0.9}
    values = tiny_settings(None, None, changes).model_dump(mode="json")
    values["data"]["train"], values["train"]["callbacks"] = {"kind": "noise"}, [{"kind": "killer"}]
    Path("mine.yaml").write_text(json.dumps(values))
    Path("parts.py").write_text(DATASET_PLUGIN)
    Path("kill").touch()
    for run, is_killed in [("broken", True), ("broken", False), ("whole", False)]:
        train = ["-m", "stego.train", "--plugin", "parts.py", "--config", "mine.yaml"]
        process = torchrun(*train, "--resume", run)
        output = output_of(process)
        assert bool(process.returncode) == is_killed, output
    assert same_weights("whole", "broken")
    assert logged_steps("broken") == list(range(1, 12))
