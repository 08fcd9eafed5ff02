"""Prints how much each model's change shows at each strength, by SSIMULACRA 2 (Sneyers, 2022).

python scripts/measure_visibility.py PHOTOS MODEL...
"""

import argparse
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean

from PIL import Image

import stego
from stego.images.difference import psnr
from stego.images.finding import find_photos
from stego.lab.data.holdout import read_pairs
from stego.lab.metrics import ssimulacra2
from stego.lab.tasks.base import task_for

from tables import print_table


def visibility_cells(pairs: Iterable[tuple[Image.Image, Image.Image]]) -> list[str]:
    """Takes containers with their covers. Each cell is a mean, and the worst in brackets."""
    columns = zip(*((ssimulacra2(*pair), psnr(*pair)) for pair in pairs), strict=True)
    return [f"{fmean(column):.1f} ({min(column):.1f})" for column in columns]


def strength_row(model: stego.Model, photos: Path, strength: str) -> list[str]:
    trials = task_for(model.coder).trials(read_pairs(find_photos([photos]), 0), {}, strength)
    return [strength, *visibility_cells((each.container, each.cover.image) for each in trials)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("models", nargs="+")
    args = parser.parse_args()
    for model in map(stego.load, args.models):
        rows = (strength_row(model, args.photos, each) for each in model.coder.strengths)
        print_table([model.name, "SSIMULACRA 2", "PSNR"], rows)


if __name__ == "__main__":
    main()
