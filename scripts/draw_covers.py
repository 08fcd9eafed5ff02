"""Makes the pictures that scripts/reproduce needs besides photos, in subfolders of OUT_DIR.

python scripts/draw_covers.py LARGE_PHOTOS OUT_DIR
"""

import math
import random
import string
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from stego.attacks.lettering import text_page
from stego.images.geometry import scaled_size


def enlarged(photo: Image.Image) -> Image.Image:
    size = scaled_size(photo.size, math.sqrt(12e6 / math.prod(photo.size)))
    return photo.convert("RGB").resize(size, Image.Resampling.LANCZOS)


def patterns(count: int) -> Iterator[Image.Image]:
    """Pages, gratings, chequers and repeated noise, all of whose spectra have peaks."""
    chance = np.random.default_rng(0)
    for number in range(count):
        width, height = map(int, chance.integers(300, 700, 2))
        (y, x), period = np.indices((height, width)), chance.integers(4, 240)
        across, down = chance.uniform(-1.5, 1.5, (2, chance.integers(1, 60), 1, 1))
        levels = [
            np.asarray(text_page((width, height), chance))[..., 0] / 128 - 1,
            np.cos(across * x + down * y).mean(axis=0),
            (x // (period // 4) + y // (period // 4)) % 2 - 0.5,
            chance.uniform(-1, 1, (period, period))[y % period, x % period],
        ][number % 4] * chance.choice([4, 30, 127])
        yield Image.fromarray((128 + levels).astype("B"))


def small_page(seed: int) -> Image.Image:
    """Each has its own words, size of type, ink and paper."""
    chance = random.Random(seed)
    paper, ink, size = chance.randint(225, 255), chance.randint(0, 60), chance.randint(10, 20)
    lines = ("".join(chance.choices(string.ascii_lowercase + " " * 6, k=70)) for _ in range(25))
    page = Image.new("L", (256, 256), paper)
    ImageDraw.Draw(page).text((3, 3), "\n".join(lines), ink, ImageFont.load_default(size))
    return page


if __name__ == "__main__":
    large, out = map(Path, sys.argv[1:])
    page = text_page((1280, 720), np.random.default_rng(0))
    sets = {
        "phones": (enlarged(Image.open(each)) for each in sorted(large.glob("*.jp*g"))),
        "flat": (
            Image.new("RGB", (768, 512), x) for x in ("white", "black", "grey", "yellow", "blue")
        ),
        "screens": iter([page, ImageOps.invert(page)]),
        "patterns": patterns(40),
        "pages": map(small_page, range(100)),
        "other-pages": map(small_page, range(100, 124)),
    }
    for name, pictures in sets.items():
        (out / name).mkdir(parents=True, exist_ok=True)
        for number, picture in enumerate(pictures):
            picture.save(out / name / f"{number}.png", compress_level=1)
