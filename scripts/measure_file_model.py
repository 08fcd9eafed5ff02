"""Prints the tables of a file model's card.

python scripts/measure_file_model.py MODEL KODAK LARGE [--tables NAME...] [--out DIR]
"""

import argparse
import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import fmean, median

import numpy as np
from PIL import Image

import stego
from stego.attacks.app_chains import APP_CHAINS, CHAT_CHAINS
from stego.attacks.chain import parse_attack
from stego.attacks.channel import Channel
from stego.attacks.lettering import text_page
from stego.containers import ContainerMaker
from stego.formats.file.coder import MIN_PSNR
from stego.formats.file.dither import PLAIN_DITHER
from stego.formats.file.writer import grid_writers
from stego.hiding import Hiding
from stego.images.difference import psnr
from stego.images.finding import find_photos
from stego.images.reading import decode, read_image, read_image_file
from stego.images.writing import encode
from stego.lab.nets.file import FileSettings
from stego.lab.runtime.torch_runtime import coder_of
from stego.secrets import Value, secret_from
from stego.signal.painting import error_at

from false_finds import print_false_finds, revealed
from marked import KEY, enlarged
from measure_visibility import visibility_cells
from tables import print_table

RESIZES = ("chat", "fit:1600:lanczos+jpeg:75", "fit:1080:bilinear+jpeg:70")
HARSHER = (*(name for name in APP_CHAINS if name not in CHAT_CHAINS), "fit:1280+jpeg:50")
PHONE_SIZES = ((4032, 3024), (4032, 2688), (4031, 2687))
LENGTHS = (10_000, 8_000, 4_000, 500)
JPEGS = ("none", "jpeg:90", "jpeg:80", "jpeg:70", "jpeg:50")

Photos = Sequence[Image.Image]


def after(spec: str, image: Image.Image) -> Image.Image:
    return parse_attack(spec).on_image(image, image).image


def saved_for_chat(
    model: stego.Model, cover: bytes, secret: Value, key: str | None = None
) -> bytes:
    """What `stego hide -o NAME.jpg` writes."""
    hiding = Hiding.checked(secret_from(secret), "normal", key, "chat", model.coder)
    return ContainerMaker(hiding, read_image_file(cover), Path("container.jpg")).make().content


def as_file(photo: Image.Image) -> bytes:
    return encode(photo, "BMP")


def bytes_cells(
    model: stego.Model, covers: Photos, length: int, more: Sequence[str], key: str | None = None
) -> list[str]:
    """Counts the files that `hide` accepts, that outlast all of `chat`, and each of `more`."""
    chance, counts, pairs = random.Random(length), np.zeros(1 + len(more), int), []
    for cover in covers:
        secret = chance.randbytes(length)
        with suppress(stego.StegoError):
            container = decode(saved_for_chat(model, as_file(cover), secret, key))
            is_back = {
                x: revealed(model, after(x, container), key) == secret
                for x in (*CHAT_CHAINS, *more)
            }
            counts += [all(map(is_back.get, CHAT_CHAINS)), *(is_back[spec] for spec in more)]
            pairs.append((container, cover))
    return [f"{length:,}", *visibility_cells(pairs), str(len(pairs)), *map(str, counts)]


BYTES_TITLES = ["Bytes", "SSIMULACRA 2", "PSNR", "Accepted", "All chains of `chat`"]


def print_bytes(model: stego.Model, covers: Photos) -> None:
    rows = (bytes_cells(model, covers, length, HARSHER) for length in LENGTHS)
    print_table([*BYTES_TITLES, *(f"`{spec}`" for spec in HARSHER)], rows)


def print_phone_sizes(model: stego.Model, covers: Photos) -> None:
    def rows(size: tuple[int, int]) -> list[list[str]]:
        photos = [cover.resize(size, Image.Resampling.LANCZOS) for cover in covers]
        return [[f"{size[0]}x{size[1]}", *bytes_cells(model, photos, x, ())] for x in (8000, 4000)]

    print_table(["Size", *BYTES_TITLES], (row for size in PHONE_SIZES for row in rows(size)))


def print_keyed(model: stego.Model, covers: Photos) -> None:
    sets = {"2,048 pixels": covers, "12 megapixels": list(map(enlarged, covers))}
    rows = ([name, *bytes_cells(model, sets[name], 8000, (), KEY)] for name in sets)
    print_table(["Size", *BYTES_TITLES], rows)


def print_pictures(model: stego.Model, covers: Photos, secrets: Photos, out: Path | None) -> None:
    page, scores, pairs = text_page((1240, 1754), np.random.default_rng(0)), [], []
    for number, secret in enumerate([*secrets, page]):
        cover = covers[number % len(covers)]
        container = decode(saved_for_chat(model, as_file(cover), secret))
        found = model.reveal(after("chat", container))
        assert isinstance(found, Image.Image)
        scores.append(psnr(found.resize(secret.size, Image.Resampling.BICUBIC), secret))
        pairs.append((container, cover))
        for name, image in [("container", container), ("revealed", found)] if out else ():
            image.save(f"{out}/{name}-{number}.png")
    photos = f"{fmean(scores[:-1]):.1f} ({min(scores[:-1]):.1f})"
    cells = [*visibility_cells(pairs[: len(covers)]), photos, f"{scores[-1]:.1f}"]
    print_table(["SSIMULACRA 2", "PSNR", "Photos", "A page"], [cells])


def print_rivals(model: stego.Model, kodak: Path) -> None:
    def row(each: stego.Model, strength: str | int, survive: str | None) -> list[str]:
        result = stego.score(each, kodak, JPEGS, strength=strength, survive=survive)
        cells = (f"{x['psnr']:.1f}" if x["found"] else "lost" for x in result["attacks"].values())
        found = (f" ({x['found']})" * (0 < x["found"] < 24) for x in result["attacks"].values())
        container = f"{result['container']['psnr']:.1f}"
        return [each.name, str(strength), survive or "", container, *map(str.__add__, cells, found)]

    picture = stego.load("picture")
    cases = [(model, 34, "jpeg:80"), (model, 34, "jpeg:50"), (picture, "normal", None)]
    cases += [(model, 38, "jpeg:80"), (picture, "subtle", None)]
    titles = ["Model", "Strength", "Made for", "Container", *(f"`{spec}`" for spec in JPEGS)]
    print_table(titles, (row(*case) for case in cases))  # type: ignore[arg-type]


def print_training_gain(model: stego.Model, covers: Photos) -> None:
    def cell(each: stego.Model, spec: str) -> str:
        runtime, error, capacities = each.coder.runtime, error_at(MIN_PSNR["normal"]), []
        for cover in covers:
            channel = Channel(cover, spec, partial(encode, image_format="JPEG", quality=92))
            capacities.append(
                max(x.capacity for x in grid_writers(runtime, channel, error, PLAIN_DITHER)) / 1e3
            )
        return f"{median(capacities):.1f} ({min(capacities):.1f})"

    nets = {"Untrained": stego.Model(coder_of(FileSettings().build().eval())), "Trained": model}
    rows = ([name, *(cell(each, spec) for spec in RESIZES)] for name, each in nets.items())
    print_table(["Nets", *(f"`{spec}`" for spec in RESIZES)], rows)


def print_speed(model: stego.Model, covers: Photos) -> None:
    def row(length: int) -> list[str]:
        times = []
        for cover in files:
            began = time.perf_counter()
            container = saved_for_chat(model, cover, random.Random(0).randbytes(length))
            hidden = time.perf_counter()
            model.reveal(decode(container))
            times.append((hidden - began, time.perf_counter() - hidden))
        return [f"{length:,}", *(f"{median(each):.1f} s" for each in zip(*times, strict=True))]

    files = [encode(enlarged(cover), "JPEG", quality=92) for cover in covers[:5]]
    print_table(["Bytes", "Hiding and checking", "Revealing"], map(row, (1_000, 10_000)))


def main() -> None:
    def read(folder: Path) -> Photos:
        return [read_image(photo.path) for photo in find_photos([folder])]

    tables: dict[str, Callable[[], None]] = {
        "bytes": lambda: print_bytes(model, large),
        "phones": lambda: print_phone_sizes(model, large),
        "keyed": lambda: print_keyed(model, large),
        "pictures": lambda: print_pictures(model, large, read(args.kodak), args.out),
        "rivals": lambda: print_rivals(model, args.kodak),
        "gain": lambda: print_training_gain(model, large),
        "false": lambda: print_false_finds(model, args.kodak, b"a file", 2000, 120),
        "speed": lambda: print_speed(model, large),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("kodak", type=Path)
    parser.add_argument("large", type=Path)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--out", type=Path, help="a folder for containers and revealed pictures")
    args = parser.parse_args()
    model, large = stego.load(args.model), read(args.large)
    for name in args.tables:
        tables[name]()


if __name__ == "__main__":
    main()
