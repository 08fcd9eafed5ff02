"""Trains block nets with each JPEG gradient for the same time, and prints the docs' table.

    python scripts/compare_gradients.py VAL_PHOTOS OUT_DIR [--minutes 1] [--seeds 3]

Finished runs in OUT_DIR are kept, so the command can be repeated after an interruption.
"""

import argparse
from pathlib import Path
from statistics import fmean
from typing import Any

from tables import print_table
from timed_runs import train_for

# (gradient, backend)
CANDIDATES = [
    *((gradient, "auto") for gradient in ("straight", "cubic", "mask", "drop")),
    *((gradient, "imitation") for gradient in ("noise", "cubic", "mask", "drop")),
    ("straight", "kornia"),
]


def train(gradient: str, backend: str, seed: int, args: argparse.Namespace) -> dict[str, Any]:
    overrides = {
        "seed": seed,
        "attacks": [{"quality": 80, "gradient": gradient, "backend": backend}],
        "data.val": args.val,
    }
    folder = args.out / f"{gradient}-{backend}-{seed}"
    return train_for(args.minutes, "blocks", overrides, folder).validation


def row(gradient: str, backend: str, runs: list[dict[str, Any]]) -> list[str]:
    losses = [1000 * run["val_loss"] for run in runs]
    return [
        "its own" if backend == "kornia" else f"`{gradient}`",
        "real" if backend == "auto" else f"`{backend}`",
        f"{fmean(run['step'] for run in runs):,.0f}",
        *(f"{fmean(run[part]['psnr'] for run in runs):.1f}" for part in ("container", "secret")),
        f"{fmean(losses):.2f} ({min(losses):.2f} to {max(losses):.2f})",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("val", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    # Seed by seed, so that a slow spell of the machine does not fall on one candidate alone.
    by_seed = [[train(*each, seed, args) for each in CANDIDATES] for seed in range(args.seeds)]
    print_table(
        ["Gradient", "Forward", "Steps", "Container, dB", "Secret, dB", "Loss x 1000 (range)"],
        (row(*each, [runs[index] for runs in by_seed]) for index, each in enumerate(CANDIDATES)),
    )


if __name__ == "__main__":
    main()
