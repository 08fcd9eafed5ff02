"""Trains several kinds of nets for the same times. With the classic ones, it redraws their plot.

python scripts/compare_nets.py TRAIN_PHOTOS VAL_PHOTOS OUT_DIR VAL_SIZE NETS...

Each kind takes 13 minutes, on a machine that does nothing else. Finished runs in OUT_DIR are kept.
"""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

import stego

from tables import print_table

PLOT = Path(__file__).resolve().parents[1] / "docs" / "training-time.png"
SECONDS, PARTS = (6, 60, 600), {"secret": "Secret after JPEG 80", "container": "Container"}

# Every rate falls to zero within its run's time, so each point is a finished model.
_LINEAR = {"train.schedule": {"kind": "linear", "warmup_steps": 0}}
_JPEG = {"attacks": [{"quality": 80}], "train.val_attack": "jpeg:80"}
_MUON = {"train.optimizer": "muon", "train.schedule.warmup_steps": 30}
_PLAIN = {"data.augment": False, "train.optimizer.weight_decay": 0.05}
RECIPES: dict[str, tuple[str, dict[str, Any]]] = {
    "classic": ("reference", {**_LINEAR, "data.image_size": 128, "train.cover_jpeg": False}),
    "hinet": ("hinet", {**_LINEAR, **_JPEG, "data.image_size": 32, "train.lr": 3e-4}),
    "blocks": ("blocks", {**_JPEG, **_MUON, "data.batch_size": 16}),
    "lattice": ("quickstart", {**_PLAIN, "train.beta": 0.2}),
}


def validation(name: str, seconds: int) -> dict[str, Any]:
    """The only one follows the last step, so it takes none of the time."""
    (recipe, changes), (train, val, out, size) = RECIPES[name], sys.argv[1:5]
    data = {"train": train, "val": val, "val_size": int(size), "photo_size": 256}
    limits = {
        "max_minutes": seconds / 60,
        "max_steps": None,
        "epochs": None,
        "steps_per_epoch": 1e9,
    }
    changes = (
        changes | {f"data.{x}": data[x] for x in data} | {f"train.{x}": limits[x] for x in limits}
    )
    with redirect_stdout(sys.stderr):
        run = stego.fit(
            settings := stego.load_settings(recipe, changes), resume=f"{out}/{name}-{seconds}"
        )
    last = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])
    return {
        **last,
        "pixels": last["step"] * int(settings.data.batch_size) * settings.data.image_size**2,
    }


def plot(results: dict[str, list[dict[str, Any]]]) -> None:
    figure = Figure((9, 3.6), layout="constrained")
    for axes, (part, title) in zip(figure.subplots(1, 2), PARTS.items(), strict=True):
        for (name, runs), marker in zip(results.items(), "s^oD", strict=False):
            axes.semilogx(
                [x["seconds"] for x in runs],
                [x[part]["psnr"] for x in runs],
                f"{marker}-",
                label=name,
            )
        axes.set(title=title, xlabel="Seconds of training", ylabel="PSNR, dB")
        axes.set_xticks(SECONDS, map(str, SECONDS))
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", reverse=True)
    figure.savefig(PLOT)


def row(name: str, runs: list[dict[str, Any]]) -> list[str]:
    cells, last = (
        (f"{x['container']['psnr']:.1f} / {x['secret']['psnr']:.1f}" for x in runs),
        runs[-1],
    )
    return [name, *cells, f"{last['step']:,}", f"{last['pixels'] / last['seconds']:,.0f}"]


if __name__ == "__main__":
    results = {name: [validation(name, seconds) for seconds in SECONDS] for name in sys.argv[5:]}
    if "classic" in results:
        plot(results)
    titles = ["Nets", *(f"{seconds} s" for seconds in SECONDS), "Steps", "Pixels a second"]
    print_table(titles, map(row, results, results.values()))
