"""Counts the pictures and texts that are read after edits which leave their signal intact.

python scripts/measure_moved_frames.py PHOTOS
"""

import argparse
import io
import random
from collections.abc import Callable
from pathlib import Path

from PIL import Image, ImageEnhance, ImageOps

import stego
from stego.images.finding import find_photos
from stego.images.reading import read_image
from stego.secrets import Value, secret_from

from tables import print_table

TEXT = "x" * 64
COLOURS = ("white", "black", "grey", "navy")

Edit = Callable[[Image.Image, random.Random], Image.Image]


def border(widths: Callable[[random.Random], list[int]]) -> Edit:
    return lambda image, chance: ImageOps.expand(image, (*widths(chance),), chance.choice(COLOURS))


def brightness(factor: float) -> Edit:
    return lambda image, _: ImageEnhance.Brightness(image).enhance(factor)


EDITS: dict[str, Edit] = {
    "None": lambda image, _: image,
    "A border of 2 pixels": border(lambda _: [2] * 4),
    "Of 3 to 39": border(lambda chance: [chance.randint(3, 39)] * 4),
    "Of 40": border(lambda _: [40] * 4),
    "A bar of 2 to 40 on one side": border(lambda x: x.sample([x.randint(2, 40), 0, 0, 0], 4)),
    "A quarter turn or a mirror": lambda image, x: image.transpose(x.choice(list(Image.Transpose))),
    "Brightness 0.7": brightness(0.7),
    "Brightness 1.2": brightness(1.2),
}


def cell(model: stego.Model, hidden: list[tuple[Image.Image, Value]], edit: Edit) -> str:
    chance, count = random.Random(0), 0
    for container, secret in hidden:
        edit(container, chance).save(file := io.BytesIO(), "JPEG", quality=90)
        edited = Image.open(file).convert("RGB")
        count += model.coder.read_back(edited, secret_from(secret), None) is not None
    return str(count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    photos = [read_image(each.path) for each in find_photos([parser.parse_args().photos])]
    secrets: dict[str, list[Value]] = {
        "picture-1": [*photos[1:], photos[0]],
        "message-1": [TEXT] * len(photos),
    }
    columns = []
    for name, each in secrets.items():
        model = stego.load(name)
        hidden = [(model.hide(x, secret), secret) for x, secret in zip(photos, each, strict=True)]
        columns.append([cell(model, hidden, edit) for edit in EDITS.values()])
    print_table(["Edit, then JPEG 90", *secrets], map(list, zip(EDITS, *columns, strict=True)))


if __name__ == "__main__":
    main()
