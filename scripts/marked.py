"""Covers with a secret each, as `stego hide -o NAME.jpg --key KEY` saves them."""

import argparse
import math
import random
import string
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from PIL import Image

import stego
from stego.attacks.chain import parse_attack
from stego.containers import ContainerMaker
from stego.formats.coder import DEFAULT_STRENGTH, Received
from stego.hiding import Hiding
from stego.images.finding import find_photos
from stego.images.geometry import scaled_size
from stego.images.reading import decode, read_image, read_image_file
from stego.images.writing import encode
from stego.secrets import File, Mark, Secret, Text

from measure_visibility import visibility_cells

KEY = "a few words"
_TEXTS = {"mark": Mark, "text": Text}

Photos = Sequence[Image.Image]
Edit = Callable[[Image.Image], Image.Image] | str
Tables = dict[str, Callable[[str, Path, Path], None]]


class Case(NamedTuple):
    cover: Image.Image
    container: Image.Image
    secret: Secret

    def after(self, edit: Edit) -> Image.Image:
        if isinstance(edit, str):
            return parse_attack(edit).on_image(self.container, self.cover).image
        return edit(self.container)


class Marked:
    """A cover that `hide` refuses counts as lost."""

    def __init__(
        self,
        model: str,
        covers: Photos,
        kind: str = "mark",
        length: int = 16,
        strength: str = DEFAULT_STRENGTH,
    ) -> None:
        self.coder, self.cases, chance = stego.load(model).coder, list[Case](), random.Random(0)
        for cover in covers:
            text = "".join(
                chance.choices(string.ascii_letters + string.digits + string.punctuation, k=length)
            )
            secret = File(chance.randbytes(length)) if kind == "file" else _TEXTS[kind](text)
            # As by default, but that no other model may stand in.
            hiding = Hiding(secret, strength, KEY, None, [self.coder], False, "cpu")
            with suppress(stego.StegoError):
                made = ContainerMaker(
                    hiding, read_image_file(encode(cover, "BMP")), Path("a.jpg")
                ).make()
                self.cases.append(Case(cover, decode(made.content), secret))

    def exact_after(self, edit: Edit) -> int:
        return sum(x.secret in self.coder.read(Received(x.after(edit)), KEY) for x in self.cases)

    def looks(self) -> list[str]:
        return visibility_cells((each.container, each.cover) for each in self.cases)


@cache
def photos_in(folder: Path) -> Photos:
    return [read_image(photo.path) for photo in find_photos([folder])]


def enlarged(photo: Image.Image) -> Image.Image:
    size = scaled_size(photo.size, math.sqrt(12e6 / math.prod(photo.size)))
    return photo.resize(size, Image.Resampling.LANCZOS)


def seconds_in_turns(*jobs: Callable[[], object], turns: int = 3) -> Iterator[float]:
    """Yields each job's median, after a turn that warms them up."""
    times = [list[float]() for _ in jobs]
    for job, own in list(zip(jobs, times, strict=True)) * (1 + turns):
        began = time.perf_counter()
        job()
        own.append(time.perf_counter() - began)
    return (sorted(own[1:])[turns // 2] for own in times)


def print_tables(description: str | None, tables: Tables) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("model")
    parser.add_argument("kodak", type=Path)
    parser.add_argument("large", type=Path)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    args = parser.parse_args()
    for name in args.tables:
        tables[name](args.model, args.kodak, args.large)
