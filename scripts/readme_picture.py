"""Redraws docs/results.jpg with the defaults, on sample photos."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

import stego
from stego.attacks.chain import parse_attack
from stego.lab.evaluation.grids import labelled_grid
from stego.system.bundled import SAMPLES

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "results.jpg"
SIZE, KEY = (480, 320), "a few words"
ROWS = [
    ("rocket.jpg", "Meet at noon", "rotate:12+crop:0.5+chat", "tilted, cropped and sent"),
    (
        "cat.jpg",
        "Keys under the mat.\nFeed him twice a day.",
        "page:0.8:480x320+jpeg:80",
        "in a screenshot",
    ),
]


def row(name: str, text: str, spec: str, journey: str) -> list[tuple[Image.Image, str]]:
    cover = ImageOps.fit(Image.open(SAMPLES / name), SIZE, Image.Resampling.LANCZOS)
    container = stego.hide(cover, text, key=KEY)
    received, card = (
        parse_attack(spec).on_image(container, cover).image,
        Image.new("RGB", SIZE, "#eee"),
    )
    font = ImageFont.load_default(36)
    ImageDraw.Draw(card).text((240, 160), str(stego.reveal(received, KEY)), "black", font, "mm")
    received = ImageOps.pad(received, SIZE, color="white")
    return [
        (cover, "the photo"),
        (container, "with a text in it"),
        (received, journey),
        (card, "revealed"),
    ]


if __name__ == "__main__":
    grid = labelled_grid({" " * number: row(*each) for number, each in enumerate(ROWS)})
    # High enough to keep the containers' grain, which the picture should show.
    grid.save(PICTURE, quality=92, subsampling="4:4:4")
