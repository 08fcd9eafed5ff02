"""Trains every recipe for the same steps in each precision, and prints speed and quality.

    python scripts/measure_precisions.py TRAIN_PHOTOS VAL_PHOTOS OUT_DIR [--steps N] [--recipes ...]

It is meant for a GPU, where it takes a few minutes. Finished runs in OUT_DIR are kept.
"""

import argparse
import contextlib
import json
import sys
from pathlib import Path

import stego
from stego.system.bundled import bundled_configs

from tables import print_table

PRECISIONS = ("fp32", "bf16", "fp16")


def cell(recipe: str, precision: str, args: argparse.Namespace) -> str:
    overrides = {
        "precision": precision,
        "data.train": args.train,
        "data.val": args.val,
        "train.max_steps": args.steps,
        "train.max_minutes": None,
        "train.epochs": None,
        "train.steps_per_epoch": args.steps,
    }
    settings = stego.load_settings(recipe, overrides)
    with contextlib.redirect_stdout(sys.stderr):
        run = stego.fit(settings, resume=args.out / f"{recipe}-{precision}")
    *steps, last = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    # The first half holds the warm-up, in which cuDNN times its algorithms.
    timed = steps[len(steps) // 2 :]
    seconds = sum(step["data_seconds"] + step["model_seconds"] for step in timed)
    secret = last["secret"]
    quality = f"{secret['psnr']:.1f}" if "psnr" in secret else f"{secret['bit_accuracy']:.1%}"
    skips = sum(step["skipped"] for step in steps)
    return f"{1000 * seconds / len(timed):.0f} ms, {last['container']['psnr']:.1f} / {quality}" + (
        f", {skips} skipped" if skips else ""
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "val", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--recipes", nargs="+", default=list(bundled_configs()))
    args = parser.parse_args()
    print_table(
        ["Recipe", *PRECISIONS],
        ([name, *(cell(name, each, args) for each in PRECISIONS)] for name in args.recipes),
    )


if __name__ == "__main__":
    main()
