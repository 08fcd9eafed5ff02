"""Fine-tunes the picture model on pages of text, and scores both on pages that neither has seen.

python scripts/measure_fine_tuning.py TRAIN_PHOTOS TEST_PHOTOS OUT_DIR
"""

import argparse
import contextlib
import random
import string
import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

import stego

from tables import print_table

SIDE = 256
ATTACKS = ("jpeg:80", "jpeg:50")


def write_pages(folder: Path, seeds: range) -> Path:
    """Each has its own words, size of type, ink and paper."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        chance = random.Random(seed)
        paper, ink, size = chance.randint(225, 255), chance.randint(0, 60), chance.randint(10, 20)
        lines = ("".join(chance.choices(string.ascii_lowercase + " " * 6, k=70)) for _ in range(25))
        page = Image.new("L", (SIDE, SIDE), paper)
        ImageDraw.Draw(page).text((3, 3), "\n".join(lines), ink, ImageFont.load_default(size))
        page.save(folder / f"{seed}.png")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "test", "out"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    seen = write_pages(args.out / "pages", range(100))
    unseen = write_pages(args.out / "other-pages", range(100, 124))
    secrets = {"kind": "folder", "path": seen, "flip": False}
    overrides = {"data.train": args.train, "data.val_count": 10, "secret": secrets}
    with contextlib.redirect_stdout(sys.stderr):
        run = stego.fit(stego.load_settings("finetune", overrides), resume=args.out / "run")
    rows = []
    for name, model in {"picture-1": "picture-1", "Fine-tuned": str(run)}.items():
        pages = stego.score(stego.load(model), args.test, ATTACKS, secrets=unseen)
        photos = stego.score(stego.load(model), args.test, ATTACKS[0], secrets=args.test)
        cells = [pages["container"], *pages["attacks"].values(), *photos["attacks"].values()]
        rows.append([name, *(f"{each['psnr']:.2f}" for each in cells)])
    print_table(["", "Container", "Pages, JPEG 80", "Pages, JPEG 50", "Photos, JPEG 80"], rows)


if __name__ == "__main__":
    main()
