"""Redraws docs/results.jpg from a run's validation photos: readme_picture.py RUN"""

import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import stego
from stego.attacks.specs import parse_attacks
from stego.data.finding import find_photos
from stego.evaluation.grids import Cell, labelled_grid
from stego.evaluation.trials import read_pairs, run_trials
from stego.metrics import psnr

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "results.jpg"
ATTACK = "jpeg:80"


def draw(run: Path) -> None:
    pairs = islice(read_pairs(find_photos([run / "val.txt"]), 256), 2)
    rows: dict[str, Sequence[Cell]] = {}
    for trial in run_trials(stego.load(run), pairs, parse_attacks([ATTACK]), "normal"):
        cover, secret, revealed = trial.cover.image, trial.secret.image, trial.revealed[ATTACK]
        rows[str(len(rows) + 1)] = [
            (cover, "cover"),
            (trial.container, f"container, {psnr(trial.container, cover):.1f} dB"),
            (secret, "secret"),
            (revealed, f"revealed after JPEG 80, {psnr(revealed, secret):.1f} dB"),
        ]
    # High enough to keep the containers' grain, which the picture should show.
    labelled_grid(rows).save(PICTURE, quality=95, subsampling="4:4:4")


if __name__ == "__main__":
    draw(Path(sys.argv[1]))
