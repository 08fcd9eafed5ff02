"""Measures memory over 10,000 steps and over 100,000 photos, and the wait for data.

python scripts/measure_long_runs.py OUT_DIR
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from stego.lab.memory import GB
from stego.system.bundled import SAMPLES

from tables import print_table


def row(name: str, steps: int, *changes: str) -> list[str]:
    run, limits = OUT / f"run-{name}", (f"train.max_steps={steps}", "train.max_minutes=null")
    command = [sys.executable, "-m", "stego.train", "--config", "blocks", "--set", f"out_dir={run}"]
    subprocess.run([*command, *limits, *changes], check=True, stdout=subprocess.DEVNULL)
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    trained = [line for line in lines if line["kind"] == "train"]
    data, model = (sum(line[key] for line in trained) for key in ("data_seconds", "model_seconds"))
    peaks = (f"{trained[n]['peak_memory']['host'] / GB:.3f} GB" for n in (steps // 10 - 1, -1))
    return [name, *peaks, f"{data / (data + model):.1%}"]


def links(originals: list[Path], count: int) -> Path:
    for number in range(count):
        link = OUT / f"{count}" / f"{number // 1000:03}" / f"IMG_{number:06}.jpg"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.hardlink_to(originals[number % len(originals)])
    return OUT / f"{count}"


if __name__ == "__main__":
    OUT = Path(sys.argv[1])
    originals = sorted(shutil.copytree(SAMPLES, OUT / "samples").glob("*.jpg"))
    rows, val = [row("25", 10_000)], f"data.val={links(originals[:3], 3)}"
    rows += (row(str(x), 600, f"data.train={links(originals[3:], x)}", val) for x in (10**4, 10**5))
    print_table(["Photos", "Peak after a tenth", "At the end", "Waiting for data"], rows)
