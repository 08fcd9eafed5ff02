"""Prints the tables of a picture model's card.

python scripts/measure_picture_model.py MODEL VAL_PHOTOS KODAK
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from PIL import Image

import stego
from stego.attacks.chain import parse_attacks
from stego.formats.coder import DEFAULT_STRENGTH, STRENGTHS
from stego.images.finding import find_photos
from stego.images.reading import read_image
from stego.lab.data.holdout import Example, read_example
from stego.lab.evaluation.scoring import DEFAULT_ATTACKS, mean_metrics, score_trial
from stego.lab.evaluation.table import cells
from stego.lab.tasks.base import task_for

from false_finds import print_false_finds
from tables import print_table

OTHER_ATTACKS = (
    *("jpeg:40", "jpeg:30", "jpeg:85+jpeg:70", "webp:90", "webp:75", "noise:0.01", "blur:0.5"),
    *("brightness:1.02", "brightness:1.1", "cropout:0.9", "crop:0.9", "resize:0.9"),
)
FLAT_COLOURS = ("white", "black", "grey", "yellow")


def quality_rows(model: stego.Model, name: str, photos: Path, size: int) -> Iterator[list[str]]:
    for strength in STRENGTHS:
        result = stego.score(model, photos, strength=strength, size=size)
        worst = result["attacks"]["jpeg:80"]["worst"]["psnr"]
        yield [name, strength, *cells(result), f"{worst:.1f}"]


def attack_rows(model: stego.Model, photos: Path) -> Iterator[list[str]]:
    results = [stego.score(model, photos, OTHER_ATTACKS, strength=each) for each in STRENGTHS]
    for spec in OTHER_ATTACKS:
        yield [f"`{spec}`", *(cells(each, [spec])[1] for each in results)]


def flat_rows(model: stego.Model, photos: Path) -> Iterator[list[str]]:
    """A flat cover hides each of the photos in turn."""
    secrets = [read_example(photo, 256) for photo in find_photos([photos])]
    attacks = parse_attacks(["jpeg:80", "jpeg:50"])
    for colour in FLAT_COLOURS:
        cover = Example(colour, "", Image.new("RGB", (256, 256), colour))
        pairs = [(cover, each) for each in secrets]
        trials = task_for(model.coder).trials(pairs, attacks, DEFAULT_STRENGTH)
        scores = [score_trial(trial) for trial in trials]
        container = fmean(score.container.psnr for score in scores)
        revealed = (
            mean_metrics(each.revealed[spec] for each in scores)["psnr"] for spec in attacks
        )
        yield [colour, *(f"{psnr:.1f}" for psnr in (container, *revealed))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("val", type=Path)
    parser.add_argument("kodak", type=Path)
    args = parser.parse_args()
    model = stego.load(args.model)
    sets = [
        ("Kodak", args.kodak, 256),
        ("Kodak, whole", args.kodak, 0),
        ("CID22", args.val, 256),
    ]
    attacks = (f"`{spec}`" for spec in DEFAULT_ATTACKS)
    print_table(
        ["Photos", "Strength", "Container", *attacks, "Worst, `jpeg:80`"],
        (row for each in sets for row in quality_rows(model, *each)),
    )
    print_table(["Attack", *STRENGTHS], attack_rows(model, args.kodak))
    print_table(["Cover", "Container", "`jpeg:80`", "`jpeg:50`"], flat_rows(model, args.kodak))
    secret = read_image(find_photos([args.kodak])[0].path)
    print_false_finds(model, args.kodak, secret, crops=1000, wrong_keys=1000)


if __name__ == "__main__":
    main()
