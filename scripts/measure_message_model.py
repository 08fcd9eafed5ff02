"""Prints the tables of a message model's card.

python scripts/measure_message_model.py MODEL VAL_PHOTOS KODAK
"""

import argparse
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from PIL import Image

import stego
from stego.attacks.chain import parse_attacks
from stego.formats.bits import BitCoder
from stego.formats.coder import DEFAULT_STRENGTH, STRENGTHS, Received
from stego.images.difference import psnr
from stego.images.finding import find_photos
from stego.images.reading import read_image
from stego.lab.data.holdout import read_example
from stego.lab.evaluation.scoring import mean_metrics
from stego.lab.metrics import compare
from stego.lab.nets.message.nets import MessageSettings
from stego.lab.runtime.torch_runtime import coder_of

from block_lattice import BlockLattice
from false_finds import print_false_finds, revealed
from tables import print_table

SMALL_ATTACKS = ("jpeg:80", "jpeg:50", "jpeg:40", "jpeg:30")
CHAT = ("jpeg:85+resize:0.5+jpeg:50", "jpeg:85+resize:0.5:bilinear+jpeg:50")
EVERYDAY = (
    *("jpeg:50", "resize:0.5+jpeg:70", "resize:2", "webp:75", "jpeg:85+resize:0.5+jpeg:70"),
    *("brightness:0.9", "brightness:1.1", "contrast:0.9", "contrast:1.1"),
)
HARSH = (
    *("jpeg:20", "jpeg:10", "webp:30", "resize:0.35+jpeg:70", "blur:2", "noise:0.05"),
    *("cropout:0.7", "crop:0.995", "crop:0.98", "crop:0.9"),
    *("rotate:0.2", "rotate:0.5", "rotate:1", "rotate:5", "rotate:90", "rotate:180"),
)
FLAT_COLOURS = ("white", "black", "grey", "yellow", "blue")
PHONE_SIZE = (4032, 3024)
TEXT_BYTES = 64
RIVAL_DRAWS = 10  # One row of bits a photo gives too few errors to compare.


def container_cell(quality: dict[str, Any]) -> str:
    return f"{quality['psnr']:.2f} / {quality['ssim']:.4f}"


def bit_cell(attack: dict[str, Any]) -> str:
    return f"{attack['bit_accuracy']:.2%} ({attack['found']})"


def small_rows(model: stego.Model, name: str, photos: Path) -> Iterator[list[str]]:
    for strength in STRENGTHS:
        result = stego.score(model, photos, SMALL_ATTACKS, strength=strength)
        cells = map(bit_cell, result["attacks"].values())
        yield [name, strength, container_cell(result["container"]), *cells]


def attack_rows(model: stego.Model, photos: Path) -> Iterator[list[str]]:
    specs = (*EVERYDAY, *HARSH)
    results = [stego.score(model, photos, specs, strength=each, size=0) for each in STRENGTHS]
    yield ["Container", *(container_cell(each["container"]) for each in results)]
    for spec in specs:
        yield [f"`{spec}`", *(bit_cell(each["attacks"][spec]) for each in results)]


def error_cells(
    coder: BitCoder | BlockLattice, folder: Path, size: int, specs: Sequence[str]
) -> list[str]:
    """The container, and the share of wrong bits after each attack."""
    chance, attacks = np.random.default_rng(0), parse_attacks(specs).values()
    qualities, errors = [], []
    for photo in find_photos([folder]):
        cover = read_example(photo, size).image
        for bits in chance.integers(2, size=(RIVAL_DRAWS, coder.bits), dtype="B"):
            container = next(iter(coder.write_bits(cover, bits, DEFAULT_STRENGTH))).container
            qualities.append(compare(container, cover))
            received = (attack.on_image(container, cover).image for attack in attacks)
            readings = (next(coder.readings(Received(each))) for each in received)
            errors.append([((logits > 0) != bits).mean() for logits in readings])
    return [
        container_cell(mean_metrics(qualities)),
        *(f"{each:.3%}" for each in np.mean(errors, 0)),
    ]


def rival_rows(model: stego.Model, folder: Path) -> Iterator[list[str]]:
    assert isinstance(model.coder, BitCoder)
    untrained = stego.Model(coder_of(MessageSettings(bits=model.coder.bits).build().eval())).coder
    assert isinstance(untrained, BitCoder)
    rivals: dict[str, BitCoder | BlockLattice] = {
        "Block DCT lattice": BlockLattice(model.coder.bits),
        "These nets, untrained": untrained,
        "Trained": model.coder,
    }
    for method, coder in rivals.items():
        whole = error_cells(coder, folder, 0, (*CHAT, "brightness:1.1"))
        yield [method, *whole, error_cells(coder, folder, 256, ["jpeg:50"])[1]]


def random_text(chance: random.Random) -> str:
    """Characters of one to four bytes, mixed."""
    text = ""
    while room := TEXT_BYTES - len(text.encode()):
        first, last = chance.choice([(0, 127), (160, 2047), (2048, 55295), (65536, 131071)][:room])
        text += chr(chance.randint(first, last))
    return text


def text_row(
    model: stego.Model, name: str, covers: Sequence[Image.Image], specs: Sequence[str]
) -> list[str]:
    """Through `hide` and `reveal`. A container counts if its text is exact after every attack."""
    chance, attacks, psnrs, cells = random.Random(0), parse_attacks(specs).values(), [], []
    for key in (None, "a few words"):
        exact = 0
        for cover in covers:
            text = random_text(chance)
            container = model.hide(cover, text, key=key)
            psnrs.append(psnr(container, cover))
            received = (attack.on_image(container, cover).image for attack in attacks)
            exact += all(revealed(model, each, key) == text for each in received)
        cells.append(f"{exact} of {len(covers)}")
    return [name, f"{fmean(psnrs):.1f}", *cells]


def text_rows(model: stego.Model, folder: Path) -> Iterator[list[str]]:
    photos = [read_image(photo.path) for photo in find_photos([folder])]
    yield text_row(model, "Kodak, each of the first five attacks", photos, EVERYDAY[:5])
    for spec in EVERYDAY[5:]:
        yield text_row(model, f"Kodak, `{spec}`", photos, [spec])
    flat = [Image.new("RGB", (768, 512), colour) for colour in FLAT_COLOURS]
    yield text_row(model, "Flat covers, each of the first five attacks", flat, EVERYDAY[:5])
    large = [photo.resize(PHONE_SIZE, Image.Resampling.LANCZOS) for photo in photos]
    sent = f"resize:{1280 / PHONE_SIZE[0]}+jpeg:70"
    yield text_row(model, "Kodak enlarged to 12 MP, sent at 1,280 pixels, JPEG 70", large, [sent])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("val", type=Path)
    parser.add_argument("kodak", type=Path)
    args = parser.parse_args()
    model = stego.load(args.model)
    print_table(
        ["Photos", "Strength", "Container", *(f"`{spec}`" for spec in SMALL_ATTACKS)],
        [*small_rows(model, "Kodak", args.kodak), *small_rows(model, "CID22", args.val)],
    )
    print_table(["Attack", *STRENGTHS], attack_rows(model, args.kodak))
    print_table(["Covers", "Container", "No key", "With a key"], text_rows(model, args.kodak))
    columns = ["Chat, bicubic", "Chat, bilinear", "`brightness:1.1`", "256 pixels, `jpeg:50`"]
    print_table(["Evaluator", "Container", *columns], rival_rows(model, args.kodak))
    print_false_finds(model, args.kodak, "a text", crops=10_000, wrong_keys=240)


if __name__ == "__main__":
    main()
