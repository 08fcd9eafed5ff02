"""Trains several kinds of nets for the same times, and plots what each reaches.

    python scripts/compare_nets.py TRAIN_PHOTOS VAL_PHOTOS OUT_DIR [OPTIONS]

Each kind takes 13 minutes, on a machine that does nothing else. Finished runs in OUT_DIR are kept.
"""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from tables import print_table
from timed_runs import train_for

PLOT = Path(__file__).resolve().parents[1] / "docs" / "training-time.png"
SECONDS = (6, 60, 600)

# Every rate falls to zero within its run's time, so each point is a finished model. All nets get
# their crops from the same plain photos.
RECIPES: dict[str, tuple[str, dict[str, Any]]] = {
    "classic": (
        "reference",
        {
            "data.image_size": 128,  # The least that the U-Net takes.
            "data.photo_size": 256,
            "train.cover_jpeg": False,
            "train.schedule": {"kind": "linear", "warmup_steps": 0},
        },
    ),
    "hinet": (
        "hinet",
        {
            "data.image_size": 32,
            "data.photo_size": 256,
            "attacks": [{"quality": 80}],
            "train.val_attack": "jpeg:80",
            "train.lr": 3e-4,
            "train.schedule": {"kind": "linear", "warmup_steps": 0},
        },
    ),
    "blocks": (
        "blocks",
        {
            "data.batch_size": 16,
            "data.photo_size": 256,
            "attacks": [{"quality": 80}],
            "train.optimizer": "muon",
            "train.schedule.warmup_steps": 30,
        },
    ),
    "lattice": (
        "quickstart",
        {
            "data.photo_size": 256,
            "data.augment": False,
            "train.beta": 0.2,
            "train.optimizer.weight_decay": 0.05,
        },
    ),
}


class Point(NamedTuple):
    seconds: float
    steps: int
    pixels_per_second: float
    container: float
    secret: float


def measure(name: str, seconds: int, args: argparse.Namespace) -> Point:
    recipe, changes = RECIPES[name]
    overrides = {
        **changes,
        "data.train": args.train,
        "data.val": args.val,
        "data.val_size": args.size,
    }
    run = train_for(seconds / 60, recipe, overrides, args.out / f"{name}-{seconds}")
    data, last = run.settings.data, run.validation
    pixels = last["step"] * int(data.batch_size) * data.image_size**2
    psnrs = (last[part]["psnr"] for part in ("container", "secret"))
    return Point(last["seconds"], last["step"], pixels / last["seconds"], *psnrs)


def plot(results: dict[str, list[Point]]) -> None:
    figure = Figure((9, 3.6), layout="constrained")
    titles = {"secret": "Secret after JPEG 80", "container": "Container"}
    for axes, (part, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        for (name, points), marker in zip(results.items(), "s^oD", strict=False):
            times, values = [p.seconds for p in points], [getattr(p, part) for p in points]
            axes.semilogx(times, values, marker=marker, label=name)
        axes.set(title=title, xlabel="Seconds of training", ylabel="PSNR, dB")
        axes.set_xticks(SECONDS, map(str, SECONDS))
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", reverse=True)
    figure.savefig(PLOT)


def row(name: str, points: list[Point], first: Point) -> list[str]:
    qualities = (f"{point.container:.1f} / {point.secret:.1f}" for point in points)
    speed, steps = points[-1].pixels_per_second, points[-1].steps
    ratio = speed / first.pixels_per_second
    return [name, *qualities, f"{steps:,}", f"{speed:,.0f}", f"{ratio:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "val", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--nets", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--size", type=int, default=256, help="of the validation photos")
    parser.add_argument("--plot", action="store_true", help="redraw the manual's figure")
    args = parser.parse_args()
    by_time = [[measure(name, seconds, args) for name in args.nets] for seconds in SECONDS]
    results = {name: [points[index] for points in by_time] for index, name in enumerate(args.nets)}
    if args.plot:
        plot(results)

    times = (f"{seconds} s" for seconds in SECONDS)
    print_table(
        ["Nets", *times, "Steps", "Pixels a second", "Times the first's"],
        (row(name, points, results[args.nets[0]][-1]) for name, points in results.items()),
    )


if __name__ == "__main__":
    main()
