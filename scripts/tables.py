"""What the measuring scripts share."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image

from stego.images.finding import find_photos
from stego.images.reading import read_image
from stego.lab.evaluation.typesetting import markdown_table


def photos_in(folder: Path) -> list[Image.Image]:
    return [read_image(photo.path) for photo in find_photos([folder])]


def print_table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(markdown_table([titles, *rows]), flush=True)
