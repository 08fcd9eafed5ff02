"""Prints the tables of a mark model's card, but for those on tracing.

python scripts/measure_mark_model.py MODEL KODAK LARGE [--tables NAME...]
"""

import io
import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean, median

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

import stego
from stego.attacks.app_chains import APP_CHAINS, CHAT_CHAINS
from stego.attacks.chain import parse_attack
from stego.attacks.lettering import text_page
from stego.catalog import versions_of
from stego.formats.coder import DEFAULT_STRENGTH, Received
from stego.formats.mark.v2.canvas import Canvas
from stego.formats.mark.v2.pattern import pattern_of
from stego.formats.mark.v2.placing import Placings
from stego.formats.mark.v2.reading import Header, Reading
from stego.lab.losses import capacities
from stego.lab.nets.mark.v2 import Mark2Settings
from stego.lab.runtime.torch_runtime import coder_of
from stego.lab.runtime.weights import read_weights
from stego.runtime.contract import Runtime

from false_finds import print_false_finds
from marked import (
    KEY,
    Edit,
    Marked,
    Photos,
    Tables,
    enlarged,
    photos_in,
    print_tables,
    seconds_in_turns,
)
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

SCREENSHOT, ANY_ANGLE = "page:1:1170x2532+jpeg:80", "rotate:-180..180"
BILINEAR = "fit:1080:bilinear+jpeg:70"
# Each large secret's bytes and strength, and what it is read after: each spec of a list, or one.
LARGE_SECRETS: list[tuple[int, str, dict[str, list[str]]]] = [
    (
        2000,
        "normal",
        {
            "Each chain of `chat`": [*CHAT_CHAINS],
            BILINEAR: [],
            "crop:0.81+chat": [],
            SCREENSHOT: [],
        },
    ),
    (
        600,
        "normal",
        {"Each chain of `apps`": [*APP_CHAINS], "crop:0.5+chat": [], f"{ANY_ANGLE}+chat": []},
    ),
    (
        5000,
        "strong",
        {"chat": [], "Each Android chain": ["one-factor", "half-decode", "decode-only"]},
    ),
]


def print_edits(model: str, kodak: Path, large: Path) -> None:
    columns = [Marked(model, photos_in(kodak), "mark", length, name) for name, length in COLUMNS]
    print_table(
        ["After", *(f"{strength}, {length} bytes" for strength, length in COLUMNS)],
        ([f"`{spec}`", *(str(each.exact_after(spec)) for each in columns)] for spec in EDITS),
    )
    print_table(["SSIMULACRA 2", "PSNR"], [each.looks() for each in columns])


def print_harsh_edits(model: str, kodak: Path, large: Path) -> None:
    marked = Marked(model, photos_in(kodak))
    print_table(["After", "Exact"], ([f"`{x}`", str(marked.exact_after(x))] for x in HARSH))


def square_then_chat(container: Image.Image) -> Image.Image:
    side = min(container.size)
    left, top = ((length - side) // 2 for length in container.size)
    square = container.crop((left, top, left + side, top + side))
    return parse_attack("chat").on_image(square, square).image


def print_covers(model: str, kodak: Path, large: Path) -> None:
    flat = [Image.new("RGB", (768, 512), colour) for colour in FLAT_COLOURS]
    pages = [text_page((1280, 720), np.random.default_rng(0))]
    pages.append(pages[0].point(lambda level: 255 - level))
    cases: list[tuple[str, Photos, str, int, Edit]] = [
        ("Large photos, a square crop and `chat`", photos_in(large), "mark", 16, square_then_chat),
        ("Flat colours, `jpeg:80`", flat, "mark", 16, "jpeg:80"),
        ("Pages of text, `jpeg:80`", pages, "mark", 16, "jpeg:80"),
        (f"Flat colours, `{HALF}`", flat, "text", 64, HALF),
        (f"Pages of text, `{HALF}`", pages, "text", 64, HALF),
    ]
    rows = []
    for name, covers, kind, length, edit in cases:
        marked = Marked(model, covers, kind, length)
        exact = f"{marked.exact_after(edit)} of {len(covers)}"
        rows.append([name, f"A {kind} of {length} bytes", exact, *marked.looks()])
    print_table(["Covers", "Secret", "Exact", "SSIMULACRA 2", "PSNR"], rows)


def print_texts(model: str, kodak: Path, large: Path) -> None:
    specs = ("jpeg:50", "crop:0.5+jpeg:80", f"{ANY_ANGLE}+jpeg:80", "fit:384", HALF, "webp:75")
    columns = [Marked(model, photos_in(kodak), "text", length) for length in (64, 94)]
    rows = [[f"`{spec}`", *(str(each.exact_after(spec)) for each in columns)] for spec in specs]
    looks = zip(("SSIMULACRA 2", "PSNR"), *(each.looks() for each in columns), strict=True)
    print_table(["After", "64 bytes", "94 bytes"], [*rows, *looks])


def print_files(model: str, kodak: Path, large: Path, is_enlarged: bool = False) -> None:
    covers = [enlarged(each) if is_enlarged else each for each in photos_in(large)]
    for length, strength, after in LARGE_SECRETS:
        marked = Marked(model, covers, "file", length, strength)
        print(f"{length:,} bytes at {strength}, in {len(marked.cases)}:", *marked.looks())
        rows = (
            [name, ", ".join(str(marked.exact_after(x)) for x in specs or [name])]
            for name, specs in after.items()
        )
        print_table(["After", "Exact"], rows)


def with_first_nets() -> Runtime:
    """mark-1's nets on mark-2's pattern. What mark-2 adds is untrained, and does nothing."""
    nets, tensors = (
        Mark2Settings().build().eval(),
        read_weights(versions_of("mark-1")[0].weights).tensors,
    )
    tensors["hnet.stem.weight"] = functional.pad(tensors["hnet.stem.weight"], (0, 2))
    nets.load_state_dict(tensors, strict=False)
    return coder_of(nets).runtime


def print_training_gain(model: str, kodak: Path, large: Path) -> None:
    pattern, specs = pattern_of(None), ("chat", BILINEAR, "fit:1080+webp:80", "fit:768+jpeg:70")
    frame = pattern.keys.payload_frame(bytes(2000))
    assert frame

    def capacity(runtime: Runtime, container: Image.Image, spec: str) -> float:
        """In kilobytes, at the logits' best scale, which mark-1's nets lack here."""
        attacked = Received(parse_attack(spec).on_image(container, container).image)
        placings = list(Placings(runtime, attacked, pattern.pilots).in_place())
        placed = placings[max(attacked.image.size) < 1280]
        logits = torch.tensor(Reading(pattern, placed, Header(frame.form, (0, 0), 0)).bit_logits())
        scaled, bits = torch.logspace(-1, 1, 21)[:, None] * logits, torch.tensor(frame.word).float()
        return len(bits) * float(capacities(scaled, bits.expand_as(scaled)).max()) / 8000

    rows = []
    for name, runtime in [
        ("mark-1's", with_first_nets()),
        (model, stego.load(model).coder.runtime),
    ]:
        pairs = []
        for cover in photos_in(large):
            canvas = Canvas(runtime, cover, pattern, frame.form, DEFAULT_STRENGTH)
            pairs.append((canvas.change(frame.word).container(1, canvas.min_psnr)[0], cover))
        columns = (sorted(capacity(runtime, x, spec) for x, _ in pairs) for spec in specs)
        cells = (f"{median(x):.2f} ({fmean(x[: len(x) // 4]):.2f})" for x in columns)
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


def print_false(model: str, kodak: Path, large: Path) -> None:
    print_false_finds(stego.load(model), kodak, "a mark", 1400, 120, patterns(600))


def print_speed(model: str, kodak: Path, large: Path) -> None:
    cover, content = enlarged(photos_in(large)[0]), random.Random(0).randbytes(2000)
    ours, files, first = map(stego.load, (model, "file-1", "mark-1"))
    hidings = [partial(x.hide, cover, content, key=KEY, survive="chat") for x in (ours, files)]
    container, trim = hidings[0](), (0, 0, int(0.9 * cover.width), int(0.9 * cover.height))
    moved = first.hide(cover, "a mark", key=KEY).crop(trim)
    readings = [(ours, container), (ours, container.crop(trim)), (first, moved)]
    hiding, with_files = seconds_in_turns(*hidings)
    in_place, trimmed, with_first = seconds_in_turns(
        *(partial(x.reveal, y, KEY) for x, y in readings)
    )
    rows = [
        ("Hiding and verifying, against file-1", hiding, with_files),
        ("Reading, against a trimmed mark of mark-1", in_place, with_first),
        ("Reading after a trim, against the same", trimmed, with_first),
    ]
    print_table(
        ["2,000 bytes in 12 MP", "Seconds", "Ratio"],
        ([x, f"{a:.1f}", f"{a / b:.2f}"] for x, a, b in rows),
    )


if __name__ == "__main__":
    tables: Tables = {
        "edits": print_edits, "harsh": print_harsh_edits, "covers": print_covers,
        "texts": print_texts, "files": print_files,
        "phones": partial(print_files, is_enlarged=True),
        "gain": print_training_gain, "false": print_false, "speed": print_speed,
    }  # fmt: skip
    print_tables(__doc__, tables)
