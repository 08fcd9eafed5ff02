"""Prints the tables of mark-2's card on tracing a leak.

python scripts/measure_tracing.py KODAK LARGE
"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations
from pathlib import Path
from random import Random
from statistics import median
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

import stego
from stego.attacks.chain import parse_attack
from stego.attacks.lettering import text_page
from stego.attacks.suites import SUITES
from stego.formats.base import ReceivedPhoto
from stego.images.arrays import Array, image_of_levels, net_input
from stego.images.difference import psnr
from stego.images.geometry import Size
from stego.images.pixels import on_white
from stego.images.writing import DEFAULT_QUALITY, through_jpeg
from stego.secrets import THIS_PHOTO, UNSURE, Mark

from tables import photos_in, print_table

MODEL, KEY, SIZE = stego.load("mark-2"), "a few words", (768, 512)
VERDICTS = (THIS_PHOTO, UNSURE, "copied", "not read")
GROUNDS = ("white", "black", "grey", "navy", "red", "yellow")
CLIENTS = [f"client-{number:09}" for number in range(10_000)]

Photos = Sequence[Image.Image]


class Case(NamedTuple):
    cover: Image.Image
    container: Image.Image
    text: str


def marked(covers: Photos) -> list[Case]:
    """As `hide` saves them, with texts that are no client's."""
    texts = [f"photo-{number:010}" for number in range(len(covers))]
    containers = MODEL.hide_many(list(covers), texts, KEY, survive="chat")
    saved = (through_jpeg(each, DEFAULT_QUALITY, "4:4:4") for each in containers)
    return list(map(Case, covers, saved, texts))


def level(photos: Photos) -> Photos:
    """Gives them one size, so that a change fits any of them."""
    turned = (x.transpose(Image.Transpose.ROTATE_90) if x.height > x.width else x for x in photos)
    return [ImageOps.fit(each, SIZE, Image.Resampling.LANCZOS) for each in turned]


def floats(image: Image.Image) -> Array:
    return np.asarray(image, np.float32)


def saved(levels: Array) -> Image.Image:
    return through_jpeg(image_of_levels(levels), 90)


def verdict(case: Case, image: Image.Image) -> str:
    for found in MODEL.scheme.reader.read(ReceivedPhoto(image), KEY):
        if isinstance(found, stego.Copied):
            return "copied"
        if isinstance(found, Mark) and found.value == case.text:
            return str(found.sighting.origin)
    return "not read"


def verdict_row(name: str, verdicts: Iterable[str]) -> list[str]:
    counts = Counter(verdicts)
    return [name, *(str(counts[each]) for each in VERDICTS)]


def estimated_change(container: Image.Image) -> Array:
    """Rnet's evidence, at a deviation of one grey level."""
    [planes] = MODEL.scheme.runtime.run("planes", net_input(container, 8))
    evidence: Array = planes[0, 0, : container.height, : container.width, None]
    estimate: Array = evidence / evidence.std()
    return estimate


def similar_photos(cover: Image.Image) -> dict[str, Image.Image]:
    """Simulated: the same scene, with the camera moved."""

    def shifted(pixels: int) -> Image.Image:
        return Image.fromarray(np.roll(np.asarray(cover), (pixels // 2, pixels), (0, 1)))

    closer = ImageOps.fit(cover, SIZE, Image.Resampling.LANCZOS, bleed=0.05)
    moved = {f"moved by {pixels} pixels": shifted(pixels) for pixels in (4, 16, 48)}
    return {**moved, "a tenth closer": closer}


def print_copies(cases: Sequence[Case]) -> None:
    pairs = list(permutations(cases, 2))
    pairs = Random(0).sample(pairs, min(500, len(pairs)))

    def exact(case: Case) -> Array:
        return floats(case.container) - floats(case.cover)

    def by_rnet(case: Case) -> Array:
        return 3 * estimated_change(case.container)

    def by_median(case: Case) -> Array:
        detail = floats(case.container) - floats(case.container.filter(ImageFilter.MedianFilter(5)))
        return detail.clip(-5, 5)

    def rows() -> Iterator[list[str]]:
        ways = {
            "Its exact change": exact,
            "Rnet's estimate": by_rnet,
            "A median's estimate": by_median,
        }
        for (name, way), own in zip(
            ways.items(), (pairs[::2], pairs[1::4], pairs[3::4]), strict=True
        ):
            yield verdict_row(name, (verdict(x, saved(floats(to.cover) + way(x))) for x, to in own))
        similar = [similar_photos(case.cover) for case in cases]
        for name in similar[0]:
            forged = (
                (x, floats(own[name]) + exact(x)) for x, own in zip(cases, similar, strict=True)
            )
            yield verdict_row(
                f"To its own scene, {name}", (verdict(x, saved(y)) for x, y in forged)
            )

    print_table(["Moved", *VERDICTS], rows())


def print_origins(kodak: Sequence[Case], large: Sequence[Case]) -> None:
    def row(name: str, cases: Sequence[Case], specs: Sequence[str]) -> list[str]:
        pairs = ((case, attack) for attack in map(parse_attack, specs) for case in cases)
        return verdict_row(
            name, (verdict(x, y.on_image(x.container, x.cover).image) for x, y in pairs)
        )

    half = ["crop:0.5:2+chat"]
    groups = [("Kodak, `edits`", kodak, SUITES["edits"]), ("Large, `apps`", large, SUITES["apps"])]
    both = row(f"Both, `{half[0]}`", [*kodak, *large], half)
    print_table(["True marks", *VERDICTS], [*(row(*each) for each in groups), both])


def pasted(images: Photos, size: Size, is_spliced: bool) -> Image.Image:
    whole, (width, height) = Image.new("RGB", size), (side // 2 for side in size)
    for number, image in enumerate(images):
        left, top = width * (number % 2), height * (number // 2)
        box = (left, top, left + width, top + height)
        whole.paste(image.crop(box) if is_spliced else image.resize((width, height)), box)
    return through_jpeg(whole, 85)


def print_collages(covers: Photos) -> None:
    copies = [MODEL.hide_many([cover] * 4, CLIENTS[:4], KEY) for cover in covers]

    def row(
        name: str, images: Iterable[Image.Image], count: int, among: Sequence[str] = ()
    ) -> list[str]:
        found = [
            {x.secret for x in stego.reveal_all(y, KEY, model=MODEL, among=among)} for y in images
        ]
        right = Counter(len(each & set(CLIENTS[:count])) for each in found)
        counts = ", ".join(f"{n} in {right[n]}" for n in sorted(right, reverse=True))
        return [name, counts, str(sum(len(each - set(CLIENTS[:count])) for each in found))]

    fours = [[copies[(n + k) % len(copies)][k] for k in range(4)] for n in range(0, len(copies), 2)]
    means = (saved(np.mean([floats(x) for x in each[:3]], axis=0)) for each in copies)
    rows = [
        row(
            "A grid of four photos, 1,280 pixels wide",
            (pasted(x, (1280, 854), False) for x in fours),
            4,
        ),
        row("A splice of four copies", (pasted(x, SIZE, True) for x in copies), 4),
        row("The mean of three copies, among 10,000", means, 3, CLIENTS),
    ]
    print_table(["Picture", "Marks named", "Others named"], rows)


def with_hue_turned(image: Image.Image, degrees: int) -> Image.Image:
    hue, *others = image.convert("HSV").split()
    turned = hue.point(lambda level: (level + degrees * 256 // 360) % 256)
    return Image.merge("HSV", (turned, *others)).convert("RGB")


def recoloured(image: Image.Image, chance: Random) -> Iterator[Image.Image]:
    """Yields it inverted, in dark mode, after two turns of hue, and after five tone curves."""

    def curve() -> list[int]:
        knots = [chance.uniform(0, 255) for _ in range(6)]
        return [round(x) for x in np.interp(range(256), np.linspace(0, 255, 6), knots)]

    yield from (edit(image) for edit in (ImageOps.invert, ImageOps.equalize, ImageOps.solarize))
    yield with_hue_turned(ImageOps.invert(image), 180)
    yield from (with_hue_turned(image, chance.randrange(30, 330)) for _ in range(2))
    yield image.point(lambda level: 255 * (level / 255) ** 3)
    yield image.point(curve() * 3)
    yield image.point(curve() + curve() + curve())


def drawn_covers(photos: Photos, chance: Random) -> dict[str, list[Image.Image]]:
    """Returns cut-outs of the photos, logos on a clear ground, and screenshots."""

    def colour() -> tuple[int, ...]:
        return tuple(chance.randrange(256) for _ in range(3))

    def shapes(image: Image.Image, count: int) -> Image.Image:
        for _ in range(count):
            left, top = chance.randrange(20, 480), chance.randrange(20, 260)
            box = left, top, left + chance.randrange(80, 260), top + chance.randrange(80, 230)
            draw = ImageDraw.Draw(image)
            chance.choice([draw.ellipse, draw.rectangle])(box, colour())
        return image

    def cut_out(photo: Image.Image) -> Image.Image:
        clear = Image.new("RGBA", SIZE)
        return Image.composite(photo.convert("RGBA"), clear, shapes(clear.copy(), 6))

    pages = (text_page(SIZE, np.random.default_rng(seed)) for seed in range(8))
    return {
        "Cut-outs": [cut_out(photo) for photo in photos[:8]],
        "Logos": [shapes(Image.new("RGBA", SIZE), 12) for _ in range(8)],
        "Screenshots": [shapes(page, 2) for page in pages],
    }


def print_recoloured(photos: Photos) -> None:
    chance, rows = Random(0), []
    for name, covers in {"Photos": photos, **drawn_covers(photos, chance)}.items():
        verdicts = []
        for number, cover in enumerate(covers):
            text = f"photo-{number:010}"
            case = Case(cover, MODEL.hide(cover, text, key=KEY, survive="chat"), text)
            images = list(recoloured(on_white(case.container), chance))
            if cover.mode == "RGBA":
                grounds = (Image.new("RGBA", SIZE, colour) for colour in GROUNDS)
                images += [Image.alpha_composite(x, case.container) for x in grounds]
            verdicts += [verdict(case, saved(floats(x.convert("RGB")))) for x in images]
        rows.append(verdict_row(name, verdicts))
    print_table(["Recoloured or flattened", *VERDICTS], rows)


def print_removal(cases: Sequence[Case], covers: Photos) -> None:
    same = MODEL.hide_many(list(covers), text := CLIENTS[0], KEY)

    def removed_at(container: Image.Image, estimate: Array, mark: str) -> float:
        """The PSNR against the container where the mark is first lost, even to `--among`."""
        for decibels in np.arange(46, 23, -0.5):
            gain = 255 * 10 ** (-decibels / 20) / estimate.std()
            image = image_of_levels(floats(container) - gain * estimate)
            found = MODEL.scheme.reader.read(ReceivedPhoto(image, (mark,)), KEY, is_quick=True)
            if Mark(mark) not in found:
                return psnr(image, container)
        return 0

    def row(name: str, decibels: list[float]) -> list[str]:
        removed = [each for each in decibels if each]
        spread = f"{median(removed):.1f} ({max(removed):.1f})" if removed else ""
        return [name, f"{len(removed)} of {len(decibels)}", spread]

    mean = np.mean([estimated_change(each) for each in same[:20]], axis=0)
    own = [removed_at(x.container, estimated_change(x.container), x.text) for x in cases]
    rows = [
        row("Rnet's estimate", own),
        row("The mean of 20 photos' estimates", [removed_at(x, mean, text) for x in same]),
    ]
    print_table(["Subtracting", "Removed", "PSNR, median (best)"], rows)


if __name__ == "__main__":
    kodak, large = (photos_in(Path(folder)) for folder in sys.argv[1:])
    cases = marked(kodak)
    print_copies(marked(level(kodak)))
    print_origins(cases, marked(large))
    print_collages(level(kodak))
    print_recoloured(level(kodak))
    print_removal(cases, level(kodak))
