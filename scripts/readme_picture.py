"""Redraws docs/results.jpg with the shipped model, on sample photos."""

from collections.abc import Sequence
from pathlib import Path

import stego
from stego.attacks.chain import parse_attacks
from stego.images.difference import psnr
from stego.images.finding import find_photos
from stego.lab.data.holdout import read_pairs
from stego.lab.evaluation.grids import Cell, labelled_grid
from stego.lab.tasks.base import task_for
from stego.system.bundled import SAMPLES

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "results.jpg"
ATTACK = "jpeg:80"
PAIRS = [("cat.jpg", "parrot.jpg"), ("rocket.jpg", "coffee.jpg")]


def draw() -> None:
    pairs = [
        next(read_pairs(find_photos([SAMPLES / name for name in pair]), 256)) for pair in PAIRS
    ]
    rows: dict[str, Sequence[Cell]] = {}
    task = task_for(stego.load("picture").coder)
    for trial in (task.trial(*pair, parse_attacks([ATTACK]), "normal") for pair in pairs):
        cover, secret = trial.cover.image, trial.secret.image
        revealed = trial.outcomes[ATTACK].revealed
        rows[str(len(rows) + 1)] = [
            (cover, "cover"),
            (trial.container, f"container, {psnr(trial.container, cover):.1f} dB"),
            (secret, "secret"),
            (revealed, f"revealed after JPEG 80, {psnr(revealed, secret):.1f} dB"),
        ]
    # High enough to keep the containers' grain, which the picture should show.
    labelled_grid(rows).save(PICTURE, quality=90, subsampling="4:4:4")


if __name__ == "__main__":
    draw()
