"""Counts the keyed marks that the search finds in small photos, and in a simulated camera's view.

python scripts/measure_search.py SMALL_PHOTOS LARGE_PHOTOS
"""

import io
import math
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter, ImageOps

import stego
from stego.images.arrays import image_of_levels
from stego.images.geometry import scaled_size
from stego.images.homographies import Homography, rotation, shift, warped
from stego.images.writing import through_jpeg, through_webp

from tables import photos_in, print_table

KEY, MARK = "a few words", "ANN-0042-abc"
SMALL_SIDES = (256, 200)
FRAME, SHOWN_SIDE = (2400, 1800), 1450
BLUR, NOISE, QUALITY = 1.1, 2, 90
GROUNDS = ("dark", "cluttered")


def fitted(photo: Image.Image, side: int) -> Image.Image:
    return photo.resize(scaled_size(photo.size, side / max(photo.size)), Image.Resampling.LANCZOS)


def marked(cover: Image.Image) -> Image.Image:
    """Returns the container as the JPEG that `hide` saves."""
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        stego.hide(cover, MARK, key=KEY, model="mark", survive="chat").save(
            file, "JPEG", quality=95
        )
    return Image.open(file).convert("RGB")


def is_read(image: Image.Image) -> bool:
    return MARK in [each.secret for each in stego.reveal_all(image, KEY)]


def trimmed(container: Image.Image) -> Image.Image:
    """Cuts a twentieth off each side, and saves the rest as a WebP."""
    across, down = (round(side / 20) for side in container.size)
    return through_webp(ImageOps.crop(container, (across, down, across, down)), 80)


def small_rows(photos: Sequence[Image.Image]) -> Iterator[list[str]]:
    for side in SMALL_SIDES:
        covers = [fitted(photo, side) for photo in photos]
        count = sum(is_read(trimmed(marked(cover))) for cover in covers)
        yield [str(side), f"{count} of {len(covers)}"]


def pinhole_view(size: tuple[int, int], yaw: float, random: Generator) -> Homography:
    """Returns the homography from a picture to the frame of a camera that is turned by `yaw`."""
    yaw, pitch = math.radians(yaw), math.radians(random.uniform(-10, 10))
    distance = random.uniform(1.1, 2) * max(size)
    across = [math.cos(yaw), math.sin(yaw) * math.sin(pitch), math.sin(yaw) * math.cos(pitch)]
    down = [0, math.cos(pitch), -math.sin(pitch)]
    pinhole = np.column_stack([across, down, [0, 0, distance]]) / [[1], [1], [distance]]
    centre = np.divide(FRAME, 2) + random.uniform(-60, 60, 2)
    view: Homography = shift(*centre) @ pinhole @ shift(-size[0] / 2, -size[1] / 2)
    return rotation(random.uniform(-4, 4), FRAME) @ view


def ground_of(kind: str, others: Sequence[Image.Image], random: Generator) -> Image.Image:
    """Returns a dark wall, or another photo that is strewn with further photos and lines."""
    if kind == "dark":
        return Image.new("RGB", FRAME, (int(random.integers(8, 30)),) * 3)
    ground = ImageOps.fit(others[int(random.integers(len(others)))], FRAME)
    for _ in range(8):
        card = fitted(others[int(random.integers(len(others)))], int(random.integers(200, 700)))
        card = card.convert("RGBA").rotate(random.uniform(-20, 20), expand=True)
        ground.paste(card, tuple(random.integers(-100, FRAME).tolist()), card)
        ends, colour = random.integers(0, FRAME, (2, 2)), random.integers(0, 256, 3)
        ImageDraw.Draw(ground).line(ends.ravel().tolist(), tuple(colour.tolist()), 8)
    return ground


def shot(
    container: Image.Image, ground: Image.Image, view: Homography, random: Generator
) -> Image.Image:
    """Lays a container into a camera's frame, and adds the lens's blur, noise and a JPEG."""
    to_container: Homography = np.linalg.inv(view).astype(float)
    outline = warped(Image.new("L", container.size, 255), to_container, FRAME)
    scene = Image.composite(warped(container, to_container, FRAME), ground, outline)
    levels = np.asarray(scene.filter(ImageFilter.GaussianBlur(BLUR)), np.float32)
    return through_jpeg(image_of_levels(levels + random.normal(0, NOISE, levels.shape)), QUALITY)


def camera_rows(photos: Sequence[Image.Image]) -> Iterator[list[str]]:
    shown = [fitted(marked(photo), SHOWN_SIDE) for photo in photos]
    for name, yaws in {"Up to 30°": (0, 30), "30°": (30, 30)}.items():
        cells = [name]
        for kind in GROUNDS:
            random, count = np.random.default_rng(0), 0
            for container in shown:
                yaw = random.uniform(*yaws) * random.choice([-1, 1])
                view = pinhole_view(container.size, yaw, random)
                count += is_read(shot(container, ground_of(kind, photos, random), view, random))
            cells.append(f"{count} of {len(shown)}")
        yield cells


if __name__ == "__main__":
    small, large = (photos_in(Path(folder)) for folder in sys.argv[1:])
    print_table(["Long side", "Read after a trim and WebP 80"], small_rows(small))
    print_table(["Seen from", "On a dark ground", "On a cluttered one"], camera_rows(large))
