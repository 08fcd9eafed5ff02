"""Draws random pages and diagrams, for a message model to train on beside photos.

Screenshots have sharp edges between pure colours, where clipping does harm that photos seldom show.

python scripts/draw_graphics.py FOLDER COUNT [--seed N]
"""

import argparse
import random
import string
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

SIDE = 384


def colour(chance: random.Random) -> tuple[int, ...]:
    return tuple(chance.choice([0, 255, chance.randrange(256)]) for _ in range(3))


def graphic(chance: random.Random) -> Image.Image:
    side = round(SIDE * chance.choice([1, 1, 1.5, 2]))
    paper, ink = chance.choice([(255, 0), (255, 0), (255, 50), (245, 30), (0, 255), (30, 220)])
    image = Image.new("RGB", (side, side), (paper,) * 3)
    draw = ImageDraw.Draw(image)
    for _ in range(chance.choice([0, 0, 3, 12])):
        xs, ys = (sorted(chance.randrange(side) for _ in range(2)) for _ in range(2))
        shape = chance.choice([draw.rectangle, draw.ellipse])
        shape((xs[0], ys[0], xs[1], ys[1]), colour(chance), (ink,) * 3, chance.randrange(8))
    size, fullness = round(9 * 8 ** chance.random()), chance.uniform(0.3, 1.2)
    font = ImageFont.load_default(size)
    for top in range(chance.randrange(size), side, round(size * chance.uniform(1.2, 2))):
        letters = chance.choices(string.ascii_lowercase + " " * 6, k=2 * side // size)
        if chance.random() < fullness:
            draw.text((size, top), "".join(letters), (ink,) * 3, font)
    return image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("count", type=int)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    chance = random.Random(args.seed)
    for number in range(args.count):
        graphic(chance).save(args.folder / f"graphic-{number:03}.png")


if __name__ == "__main__":
    main()
