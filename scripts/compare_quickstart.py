"""Trains quickstart here and in another checkout, side by side, and scores both.

python scripts/compare_quickstart.py CHECKOUT PHOTOS OUT_DIR

The two commands take turns of a second, so that a machine's changing speed slows both alike.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

import stego

from tables import print_table

HERE = Path(__file__).resolve().parent.parent
ATTACKS = ["jpeg:80", "jpeg:50"]
TURN_SECONDS = 1


def suspended_training(checkout: Path, seed: int, run: Path) -> psutil.Popen:
    # A limit on time would count the other's turns.
    settings = [f"seed={seed}", f"out_dir={run}", "train.max_minutes=null"]
    command = [sys.executable, "-m", "stego.train", "--config", "quickstart", "--set", *settings]
    process = psutil.Popen(command, cwd=checkout, stdout=subprocess.DEVNULL)
    process.suspend()
    return process


def take_turns(processes: Sequence[psutil.Popen]) -> list[float]:
    """Returns the seconds that each has run for, with its start-up."""
    seconds = [0.0] * len(processes)
    while running := [n for n, process in enumerate(processes) if process.poll() is None]:
        for n in running:
            began = time.perf_counter()
            processes[n].resume()
            try:
                processes[n].wait(TURN_SECONDS)
            except psutil.TimeoutExpired:
                processes[n].suspend()
            seconds[n] += time.perf_counter() - began
    if any(process.returncode for process in processes):
        sys.exit("a training run failed: see above")
    return seconds


def rows(other: Path, photos: Path, out: Path, seed: int) -> Iterator[list[str]]:
    checkouts = {"other": other, "this": HERE}
    runs = {name: out.resolve() / f"{name}-{seed}" for name in checkouts}
    times = take_turns([suspended_training(checkouts[x], seed, runs[x]) for x in checkouts])
    for (name, run), seconds in zip(runs.items(), times, strict=True):
        # Not the best weights: on three held-out photos, those can be a weaker, earlier set.
        result = stego.score(stego.load(run / "last.safetensors"), photos, ATTACKS)
        psnrs = (f"{x['psnr']:.2f}" for x in (result["container"], *result["attacks"].values()))
        yield [str(seed), name, f"{seconds:.0f}", f"{seconds / times[0]:.2f}", *psnrs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()
    print_table(
        ["Seed", "Checkout", "Seconds", "Share", "Container", *(f"`{x}`" for x in ATTACKS)],
        (row for seed in args.seeds for row in rows(args.checkout, args.photos, args.out, seed)),
    )


if __name__ == "__main__":
    main()
