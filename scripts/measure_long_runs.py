"""Measures memory over 10,000 steps and over 100,000 photos, and the wait for data.

    python scripts/measure_long_runs.py OUT_DIR

It needs Linux, and takes about ten minutes. The large sets are links to the sample photos.
"""

import argparse
import contextlib
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from stego.lab.memory import GB
from stego.lab.training.data import RunData
from stego.lab.training.objective import task_of
from stego.lab.training.settings import load_settings
from stego.system.bundled import SAMPLES


def train(run: Path, settings: dict[str, object]) -> tuple[list[dict[str, Any]], list[float]]:
    """The run's training lines, and each second the GB that it held together with its workers."""
    flags = [f"{key}={value}" for key, value in {**settings, "out_dir": run}.items()]
    command = [sys.executable, "-m", "stego.train", "--config", "blocks", "--set", *flags]
    process, held = psutil.Popen(command, stdout=subprocess.DEVNULL), []
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            # PSS counts a page that processes share once.
            family = [process, *process.children(recursive=True)]
            held.append(sum(each.memory_full_info().pss for each in family) / GB)
        time.sleep(1)
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [line for line in lines if line["kind"] == "train"], held


def waiting_share(lines: list[dict[str, Any]]) -> str:
    data, model = (sum(line[key] for line in lines) for key in ("data_seconds", "model_seconds"))
    return f"{data / (data + model):.1%}"


def many_photos(folder: Path, originals: list[Path], count: int) -> Path:
    for number in range(count):
        link = folder / f"{number // 1000:03}" / f"IMG_{number:06}.jpg"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.hardlink_to(originals[number % len(originals)])
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out

    lines, held = train(out / "long", {"train.max_steps": 10_000, "train.max_minutes": "null"})
    for step in (1000, 2000, 5000, 10_000):
        print(f"Peak by step {step:,}: {lines[step - 1]['peak_memory']['host'] / GB:.3f} GB")
    tenth = len(held) // 10
    early, late = median(held[tenth : 2 * tenth]), median(held[-tenth:])
    print(f"Held in the run's second tenth: {early:.3f} GB; in its last: {late:.3f} GB")
    print(f"Waiting for data: {waiting_share(lines)}")

    originals = sorted(shutil.copytree(SAMPLES, out / "samples").glob("*.jpg"))
    val = many_photos(out / "val", originals[:3], 3)
    for count in (10_000, 100_000):
        photos = {
            "data.train": many_photos(out / f"{count}", originals[3:], count),
            "data.val": val,
        }
        settings = load_settings("blocks", photos)
        task, began = task_of(settings.model.build()), time.perf_counter()
        RunData(settings.data, settings.secret, task)
        indexing = time.perf_counter() - began
        lines, held = train(out / f"run{count}", {**photos, "train.max_steps": 600})
        print(
            f"{count:,} photos: indexed in {indexing:.1f} s; peak "
            f"{lines[-1]['peak_memory']['host'] / GB:.3f} GB, and holds {median(held):.3f} GB with "
            f"its workers; waiting for data: {waiting_share(lines)}"
        )


if __name__ == "__main__":
    main()
