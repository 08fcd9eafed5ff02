"""Prints the tables of a mark model's card on tracing a leak.

python scripts/measure_tracing.py MODEL KODAK LARGE [--tables NAME...]
"""

import math
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import permutations
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image, ImageFilter, ImageOps

import stego
from stego.attacks.suites import SUITES
from stego.formats.coder import Received
from stego.formats.mark.v2.among import Table
from stego.formats.mark.v2.pattern import pattern_of
from stego.formats.mark.v2.reader import Reader
from stego.formats.mark.v2.reading import Reading
from stego.formats.mark.views import net_input
from stego.images.arrays import Array
from stego.images.difference import psnr
from stego.images.geometry import Size
from stego.images.writing import through_jpeg
from stego.secrets import THIS_PHOTO, UNSURE, Mark

from marked import KEY, Case, Marked, Photos, Tables, photos_in, print_tables, seconds_in_turns
from tables import print_table

VERDICTS = (THIS_PHOTO, UNSURE, "copied", "not read")
CLIENTS = [f"client-{number:09}" for number in range(10_000)]
SIZE = (768, 512)


@cache
def marked_in(model: str, folder: Path) -> Marked:
    return Marked(model, photos_in(folder))


def level(photos: Photos) -> Photos:
    """Gives them one size, so that a change fits any of them."""
    turned = (x.transpose(Image.Transpose.ROTATE_90) if x.height > x.width else x for x in photos)
    return [ImageOps.fit(each, SIZE, Image.Resampling.LANCZOS) for each in turned]


def floats(image: Image.Image) -> Array:
    return np.asarray(image, np.float32)


def saved(levels: Array) -> Image.Image:
    return through_jpeg(Image.fromarray(np.rint(levels).clip(0, 255).astype("B")), 90)


def verdict(marked: Marked, case: Case, image: Image.Image) -> str:
    for found in marked.coder.read(Received(image), KEY):
        if isinstance(found, stego.Copied):
            return "copied"
        if isinstance(found, Mark) and found == case.secret:
            return str(found.sighting.origin)
    return "not read"


def verdict_row(name: str, verdicts: Iterable[str]) -> list[str]:
    counts = Counter(verdicts)
    return [name, *(str(counts[each]) for each in VERDICTS)]


def print_thumbnails(model: str, kodak: Path, large: Path) -> None:
    cases = [(large, f"fit:{side}+jpeg:75") for side in (400, 320)]
    cases += [(kodak, x) for x in ("perspective:0.05+jpeg:80", "camera", "camera:30", "camera:40")]
    rows = ([x.name, f"`{spec}`", str(marked_in(model, x).exact_after(spec))] for x, spec in cases)
    print_table(["Covers", "After", "Exact"], rows)
    print_table(["SSIMULACRA 2", "PSNR"], [marked_in(model, x).looks() for x in (large, kodak)])


def estimated_change(marked: Marked, container: Image.Image) -> Array:
    """Rnet's evidence, at a deviation of one grey level."""
    [planes] = marked.coder.runtime.run("planes", net_input(container, 8))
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


def print_copies(model: str, kodak: Path, large: Path) -> None:
    marked = Marked(model, level(photos_in(kodak)))
    pairs = list(permutations(marked.cases, 2))
    pairs = random.Random(0).sample(pairs, min(500, len(pairs)))

    def exact(case: Case) -> Array:
        return floats(case.container) - floats(case.cover)

    def by_rnet(case: Case) -> Array:
        return 3 * estimated_change(marked, case.container)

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
            yield verdict_row(
                name, (verdict(marked, x, saved(floats(to.cover) + way(x))) for x, to in own)
            )
        similar = [similar_photos(case.cover) for case in marked.cases]
        for name in similar[0]:
            forged = (
                (x, floats(own[name]) + exact(x))
                for x, own in zip(marked.cases, similar, strict=True)
            )
            yield verdict_row(
                f"To its own scene, {name}", (verdict(marked, x, saved(y)) for x, y in forged)
            )

    print_table(["Moved", *VERDICTS], rows())


def print_origins(model: str, kodak: Path, large: Path) -> None:
    def row(folder: Path, name: str, specs: Sequence[str]) -> list[str]:
        marked = marked_in(model, folder)
        verdicts = (verdict(marked, x, x.after(spec)) for spec in specs for x in marked.cases)
        return verdict_row(f"{folder.name}, {name}", verdicts)

    groups = [(kodak, "`edits`", SUITES["edits"]), (large, "`apps`", SUITES["apps"])]
    groups += [(x, "`crop:0.5:2+chat`", ("crop:0.5:2+chat",)) for x in (kodak, large)]
    print_table(["True marks", *VERDICTS], (row(*each) for each in groups))


def pasted(images: Photos, size: Size, is_spliced: bool) -> Image.Image:
    whole, (width, height) = Image.new("RGB", size), (side // 2 for side in size)
    for number, image in enumerate(images):
        left, top = width * (number % 2), height * (number // 2)
        box = (left, top, left + width, top + height)
        whole.paste(image.crop(box) if is_spliced else image.resize((width, height)), box)
    return through_jpeg(whole, 85)


def print_collages(model: str, kodak: Path, large: Path) -> None:
    loaded, covers = stego.load(model), level(photos_in(kodak))
    copies = [loaded.hide_many([cover] * 4, CLIENTS[:4], KEY) for cover in covers]

    def row(
        name: str, images: Iterable[Image.Image], count: int, among: Sequence[str] = ()
    ) -> list[str]:
        found = [
            {x.secret for x in stego.reveal_all(y, KEY, model=loaded, among=among)} for y in images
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


def print_p_values(model: str, kodak: Path, large: Path) -> None:
    """Takes every score that `--among` would, before it allows for their number."""
    marked, pattern = marked_in(model, kodak), pattern_of(KEY)
    table, rates = Table(pattern, CLIENTS), (1e-2, 1e-3, 1e-4, 1e-5)
    [form], rows = table.frames, []
    for name, field in [("Unmarked photos", 0), ("Other clients' copies", 1)]:
        readers = (
            Reader(marked.coder.runtime, Received(x[:2][field]), pattern) for x in marked.cases
        )
        logits = [
            Reading(pattern, placed, header).bit_logits(is_weighed=True)
            for reader in readers
            for placed, headers in reader.placings()
            for header in headers.likeliest(form, 2)
        ]
        scores = table.scores(form, np.stack(logits)).ravel()
        p_values = np.vectorize(math.erfc)(scores / math.sqrt(2)) / 2
        rows.append([name, f"{len(scores):,}", *(f"{(p_values < x).mean():.1e}" for x in rates)])
    print_table(["Scores of", "Count", *(f"Under {rate:.0e}" for rate in rates)], rows)


def print_removal(model: str, kodak: Path, large: Path) -> None:
    marked, covers = marked_in(model, kodak), level(photos_in(kodak))
    loaded, text = stego.load(model), CLIENTS[0]
    same = loaded.hide_many(covers, text, KEY)

    def removed_at(container: Image.Image, estimate: Array, mark: str) -> float:
        """The PSNR against the container where the mark is first lost, even to `--among`."""
        for decibels in np.arange(46, 23, -0.5):
            gain = 255 * 10 ** (-decibels / 20) / estimate.std()
            image = Image.fromarray(
                np.rint(floats(container) - gain * estimate).clip(0, 255).astype("B")
            )
            found = loaded.coder.read(Received(image, (mark,)), KEY, is_quick=True)
            if Mark(mark) not in found:
                return psnr(image, container)
        return 0

    def row(name: str, decibels: list[float]) -> list[str]:
        removed = [each for each in decibels if each]
        spread = f"{median(removed):.1f} ({max(removed):.1f})" if removed else ""
        return [name, f"{len(removed)} of {len(decibels)}", spread]

    mean = np.mean([estimated_change(marked, each) for each in same[:20]], axis=0)
    own = [
        removed_at(x.container, estimated_change(marked, x.container), str(x.secret.value))
        for x in marked.cases
    ]
    rows = [
        row("Rnet's estimate", own),
        row("The mean of 20 photos' estimates", [removed_at(x, mean, text) for x in same]),
    ]
    print_table(["Subtracting", "Removed", "PSNR, median (best)"], rows)


def print_speed(model: str, kodak: Path, large: Path) -> None:
    loaded, cover = stego.load(model), photos_in(large)[0]
    jobs = [
        partial(loaded.hide_many, [cover] * n, CLIENTS[:n], KEY, survive="chat") for n in (1, 20)
    ]
    [container], tables = jobs[0](), (CLIENTS[: len(CLIENTS) - n] for n in range(9))
    one, twenty = seconds_in_turns(*jobs)
    plain, among = seconds_in_turns(
        lambda: stego.reveal_all(container, KEY, model=loaded),
        # Another table each time, since the last one's code words are kept.
        lambda: stego.reveal_all(container, KEY, model=loaded, among=next(tables)),
    )
    rows = [
        ("20 copies, against one", twenty, one),
        ("`--among` 10,000, against none", among, plain),
    ]
    print_table(["Job", "Seconds", "Ratio"], ([x, f"{a:.1f}", f"{a / b:.2f}"] for x, a, b in rows))


if __name__ == "__main__":
    tables: Tables = {
        "thumbnails": print_thumbnails, "copies": print_copies, "origins": print_origins,
        "collages": print_collages, "p-values": print_p_values, "removal": print_removal,
        "speed": print_speed,
    }  # fmt: skip
    print_tables(__doc__, tables)
