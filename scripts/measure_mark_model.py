"""Prints the tables of a mark model's card.

python scripts/measure_mark_model.py MODEL KODAK LARGE [--tables NAME...]
"""

import argparse
import io
import random
import string
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean, median

import numpy as np
import torch
from PIL import Image

import stego
from stego.attacks.chain import parse_attack
from stego.attacks.lettering import text_page
from stego.formats.coder import DEFAULT_STRENGTH, STRENGTHS
from stego.formats.mark.pilots import PERIOD
from stego.formats.mark.v1.coder import MarkCoder
from stego.formats.mark.v1.format import BITS
from stego.images.finding import find_photos
from stego.images.reading import read_image
from stego.lab.losses import capacities
from stego.lab.nets.mark.v1 import MarkSettings
from stego.lab.runtime.torch_runtime import coder_of

from false_finds import print_false_finds, revealed
from measure_visibility import visibility_cells
from tables import print_table

HALF, SMALL_CROP = "resize:0.5+jpeg:70", "crop:0.16+jpeg:80"
ALL_AT_ONCE = "rotate:3+crop:0.6+resize:0.7+jpeg:70"
EDITS = (
    *("jpeg:50", "webp:75", "grey", "gamma:0.7+flip", "rotate:-180..180+jpeg:80"),
    *("crop:0.5:2+jpeg:80", HALF, ALL_AT_ONCE, "page:0.8", "border:40"),
    *("page:1:1170x2532+jpeg:80", "stretch:1.1+jpeg:80", "perspective:0.02+jpeg:80", SMALL_CROP),
)
HARSH = (
    *("jpeg:30", "jpeg:15", "webp:50", "resize:0.4", "resize:0.4+jpeg:70", "resize:0.25"),
    *("resize:2+jpeg:70", "crop:0.08+jpeg:80", "stretch:1.4+jpeg:80", "perspective:0.05+jpeg:80"),
    *("rotate:20+stretch:1.1", "blur:1.5", "blur:3", "median:3", "median:5", "noise:0.05"),
    *("caption:0.3+sharpen:2+hue:30+jpeg:70", "brightness:1.4+contrast:0.7+jpeg:70"),
)
# Each column's strength and bytes.
COLUMNS = (("normal", 16), ("normal", 32), ("subtle", 16))
FLAT_COLOURS = ("white", "black", "grey", "yellow", "blue")

Photos = Sequence[Image.Image]
Edit = Callable[[Image.Image, Image.Image], Image.Image] | str


class Marked:
    """The covers, each with a random text in it. A cover that `hide` refuses counts as lost."""

    def __init__(self, model: stego.Model, covers: Photos, strength: str, length: int) -> None:
        self._model, chance = model, random.Random(0)
        self.pairs: list[tuple[Image.Image, Image.Image]] = []
        self._texts = []
        for cover in covers:
            text = "".join(chance.choices(string.printable, k=length))
            try:
                self.pairs.append((model.hide(cover, text, strength), cover))
            except stego.StegoError:
                continue
            self._texts.append(text)

    def exact_after(self, edit: Edit) -> str:
        def edited(container: Image.Image, cover: Image.Image) -> Image.Image:
            if isinstance(edit, str):
                return parse_attack(edit).on_image(container, cover).image
            return edit(container, cover)

        found = (revealed(self._model, edited(*pair)) for pair in self.pairs)
        return str(sum(ours == text for ours, text in zip(found, self._texts, strict=True)))


def print_edits(model: stego.Model, photos: Photos) -> None:
    columns = [Marked(model, photos, *column) for column in COLUMNS]
    print_table(
        ["After", *(f"{strength}, {length} bytes" for strength, length in COLUMNS)],
        ([f"`{spec}`", *(each.exact_after(spec) for each in columns)] for spec in EDITS),
    )
    print_table(["SSIMULACRA 2", "PSNR"], [visibility_cells(columns[0].pairs)])


def print_harsh_edits(model: stego.Model, photos: Photos) -> None:
    columns = [Marked(model, photos, strength, 16) for strength in STRENGTHS[1:]]
    rows = ([f"`{spec}`", *(each.exact_after(spec) for each in columns)] for spec in HARSH)
    print_table(["After", *STRENGTHS[1:]], rows)


def square_then_chat(container: Image.Image, cover: Image.Image) -> Image.Image:
    side = min(container.size)
    left, top = ((length - side) // 2 for length in container.size)
    square = container.crop((left, top, left + side, top + side))
    return parse_attack("chat").on_image(square, square).image


def print_covers(model: stego.Model, large: Photos) -> None:
    flat = [Image.new("RGB", (768, 512), colour) for colour in FLAT_COLOURS]
    pages = [text_page((1280, 720), np.random.default_rng(0))]
    pages.append(pages[0].point(lambda level: 255 - level))
    cases: list[tuple[str, Photos, Edit]] = [
        ("Large photos, a square crop and `chat`", large, square_then_chat),
        ("Flat colours, `jpeg:80`", flat, "jpeg:80"),
        ("Pages of text, `jpeg:80`", pages, "jpeg:80"),
    ]
    rows = []
    for name, covers, edit in cases:
        marked = Marked(model, covers, DEFAULT_STRENGTH, 16)
        exact = f"{marked.exact_after(edit)} of {len(covers)}"
        rows.append([name, exact, *visibility_cells(marked.pairs)])
    print_table(["Covers", "Exact", "SSIMULACRA 2", "PSNR"], rows)


def capacity(coder: MarkCoder, container: Image.Image, cover: Image.Image, spec: str) -> float:
    """Reads with the true geometry, and at the logits' best scale, which untrained nets lack."""
    attacked = parse_attack(spec).on_image(container, cover)
    evidence = coder.evidence(attacked.image)
    to_tile = np.diag([1 / PERIOD, 1 / PERIOD, 1]) @ np.linalg.inv(attacked.warp)
    logits = torch.logspace(-1, 1, 41)[:, None] * torch.tensor(coder.logits(evidence, to_tile))
    return BITS * float(capacities(logits, torch.tensor(bits_for(cover)).expand_as(logits)).max())


def bits_for(cover: Image.Image) -> np.typing.NDArray[np.float32]:
    return np.random.default_rng(np.asarray(cover)[0, 0]).integers(2, size=BITS).astype("f")


def print_training_gain(model: stego.Model, photos: Photos) -> None:
    specs, rows = ("jpeg:50", HALF, ALL_AT_ONCE, SMALL_CROP), []
    for name, each in [
        ("Untrained", stego.Model(coder_of(MarkSettings().build().eval()))),
        ("Trained", model),
    ]:
        coder = each.coder
        assert isinstance(coder, MarkCoder)
        pairs = [
            (next(coder.write_bits(x, bits_for(x).astype("B"), "normal"))[0], x) for x in photos
        ]
        columns = (sorted(capacity(coder, *pair, spec) for pair in pairs) for spec in specs)
        cells = (f"{median(x):.0f} ({fmean(x[: len(x) // 4]):.0f})" for x in columns)
        rows.append([name, *visibility_cells(pairs), *cells])
    print_table(["Nets", "SSIMULACRA 2", "PSNR", *(f"`{spec}`" for spec in specs)], rows)


def patterns(count: int) -> Iterator[Image.Image]:
    """Pages, gratings, chequers and repeated noise, all of whose spectra have peaks."""
    chance = np.random.default_rng(0)
    for number in range(count):
        width, height = map(int, chance.integers(200, 700, 2))
        y, x = np.indices((height, width))
        across, down = chance.uniform(-1.5, 1.5, (2, chance.integers(1, 60), 1, 1))
        period = chance.integers(4, 240)
        levels = [
            np.asarray(text_page((width, height), chance))[..., 0] / 128 - 1,
            np.cos(across * x + down * y).mean(axis=0),
            (x // (period // 4) + y // (period // 4)) % 2 - 0.5,
            chance.uniform(-1, 1, (period, period))[y % period, x % period],
        ][number % 4] * chance.choice([4, 30, 127])
        Image.fromarray((128 + levels).astype("B")).save(file := io.BytesIO(), "JPEG", quality=90)
        yield Image.open(file)


def print_speed(model: stego.Model, photos: Photos) -> None:
    def seconds(job: Callable[[Image.Image], object], images: Photos) -> str:
        times = []
        for image in images:
            began = time.perf_counter()
            job(image)
            times.append(time.perf_counter() - began)
        return f"{median(times):.2f} s ({max(times):.2f})"

    containers = [model.hide(photo, "a mark") for photo in photos]
    cells = [
        seconds(lambda image: model.hide(image, "a mark"), photos),
        *(seconds(lambda image: revealed(model, image), each) for each in (containers, photos)),
    ]
    print_table(["Hiding", "Reading, marked", "Reading, unmarked"], [cells])


def main() -> None:
    def read(folder: Path) -> Photos:
        return [read_image(photo.path) for photo in find_photos([folder])]

    tables: dict[str, Callable[[], None]] = {
        "edits": lambda: print_edits(model, read(args.kodak)),
        "harsh": lambda: print_harsh_edits(model, read(args.kodak)),
        "covers": lambda: print_covers(model, read(args.large)),
        "gain": lambda: print_training_gain(model, read(args.kodak)),
        "false": lambda: print_false_finds(model, args.kodak, "a mark", 1400, 120, patterns(600)),
        "speed": lambda: print_speed(model, read(args.kodak)),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("kodak", type=Path)
    parser.add_argument("large", type=Path)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    args = parser.parse_args()
    model = stego.load(args.model)
    for name in args.tables:
        tables[name]()


if __name__ == "__main__":
    main()
