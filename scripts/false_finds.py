"""How often a model finds a secret where there is none for it."""

import random
from collections.abc import Iterable, Iterator
from pathlib import Path

from PIL import Image

import stego
from stego.images.finding import find_photos
from stego.images.reading import read_image
from stego.secrets import Value

_MIN_SIDE = 128


def print_false_finds(
    model: stego.Model,
    folder: Path,
    secret: Value,
    crops: int,
    wrong_keys: int,
    drawings: Iterable[Image.Image] = (),
) -> None:
    photos = [read_image(photo.path) for photo in find_photos([folder])]
    unmarked = sum(revealed(model, crop) is not None for crop in _crops(photos, crops))
    containers = [model.hide(photo, secret, key="key") for photo in photos]
    right = sum(revealed(model, container, "key") is not None for container in containers)
    wrong = sum(
        revealed(model, containers[n % len(photos)], f"key{n}") is not None
        for n in range(wrong_keys)
    )
    print(f"Found in {unmarked} of {crops:,} unmarked crops,")
    if finds := [revealed(model, drawing) is not None for drawing in drawings]:
        print(f"in {sum(finds)} of {len(finds):,} drawn pictures,")
    print(f"with {wrong} of {wrong_keys:,} wrong keys,")
    print(f"and in {right} of {len(photos)} containers with the right key.")


def revealed(model: stego.Model, image: Image.Image, key: str | None = None) -> Value | None:
    try:
        return model.reveal(image, key)
    except stego.NothingFound:
        return None


def _crops(photos: list[Image.Image], count: int) -> Iterator[Image.Image]:
    chance = random.Random(0)
    for _ in range(count):
        photo = chance.choice(photos)
        width, height = (chance.randint(_MIN_SIDE, side) for side in photo.size)
        left, top = chance.randint(0, photo.width - width), chance.randint(0, photo.height - height)
        yield photo.crop((left, top, left + width, top + height))
