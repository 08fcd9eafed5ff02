"""scripts/check-gpu, with a CPU standing in for the GPU."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="it needs bash")]


def check_gpu(*arguments):
    # A machine with a GPU may have none of the tests' own libraries.
    for name in ("playwright", "hypothesis"):
        Path(f"{name}.py").write_text("raise ImportError")
    env = {**os.environ, "PYTHON": sys.executable, "PYTHONPATH": str(Path.cwd())}
    env |= {"TORCH_COMPILE_DISABLE": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [ROOT / "scripts/check-gpu", *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


def test_it_goes_on_past_a_failure_and_writes_one_report():
    # MBRS's nets refuse this size.
    small = ["data.image_size=32", "data.val_size=32", "data.batch_size=2"]
    result = check_gpu(
        *("--device", "cpu", "--recipes", "mbrs", "hidden", "--tests", "a_run_resumes and adam"),
        *("--set", *small, "data.val_count=1"),
    )
    report = Path("gpu-report.md").read_text()
    assert (result.returncode, result.stdout) == (3, report), result.stderr
    assert "Failed: precisions." in report
    assert re.search(r"\| mbrs +\| InputError", report)
    assert re.search(r"\| hidden +\| [\d.,]+ ms +\| [\d.,]+ ms", report)
    assert re.search(r"\| Compiled step +\| [\d.,]+ ms", report)
    assert "3 passed" in report


def test_without_the_device_it_says_so():
    result = check_gpu("--device", "cuda:99")
    assert result.returncode == 2
    assert "cuda:99" in result.stderr
    assert not Path("gpu-report.md").exists()
