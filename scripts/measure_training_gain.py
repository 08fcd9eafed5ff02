"""Prints the capacity of mark-2's nets, and of mark-1's on its pattern, at equal visibility.

python scripts/measure_training_gain.py LARGE_PHOTOS
"""

import sys
from pathlib import Path
from statistics import fmean, median

import torch
from PIL import Image
from torch.nn import functional

import stego
from stego.attacks.chain import parse_attack
from stego.catalog import versions_of
from stego.formats.coder import DEFAULT_STRENGTH, Received
from stego.formats.mark.v2.canvas import Canvas
from stego.formats.mark.v2.pattern import pattern_of
from stego.formats.mark.v2.placing import Placings
from stego.formats.mark.v2.reading import Header, Reading
from stego.formats.mark.views import VIEW_SIDE
from stego.lab.losses import capacities
from stego.lab.metrics import ssimulacra2
from stego.lab.nets.mark.v2 import Mark2Settings
from stego.lab.runtime.torch_runtime import coder_of
from stego.lab.runtime.weights import read_weights
from stego.runtime.contract import Runtime

from tables import photos_in, print_table

SPECS = ("chat", "fit:1080:bilinear+jpeg:70", "fit:1080+webp:80", "fit:768+jpeg:70")
PATTERN = pattern_of(None)


def with_first_nets() -> Runtime:
    """What mark-2 adds to them is untrained, and does nothing."""
    nets = Mark2Settings().build().eval()
    tensors = read_weights(versions_of("mark-1")[0].weights).tensors
    tensors["hnet.stem.weight"] = functional.pad(tensors["hnet.stem.weight"], (0, 2))
    nets.load_state_dict(tensors, strict=False)
    return coder_of(nets).runtime


def measured(runtime: Runtime, cover: Image.Image) -> list[float]:
    """SSIMULACRA 2, and kilobytes at the logits' best scale, which mark-1's nets lack here."""
    frame = PATTERN.keys.payload_frame(bytes(2000))
    assert frame
    canvas, bits = (
        Canvas(runtime, cover, PATTERN, frame.form, DEFAULT_STRENGTH),
        torch.tensor(frame.word),
    )
    container, _ = canvas.change(frame.word).container(1, canvas.min_psnr)
    figures = [ssimulacra2(container, cover)]
    for image in (parse_attack(spec).on_image(container, cover).image for spec in SPECS):
        placings = list(Placings(runtime, Received(image), PATTERN.pilots).in_place())
        reading = Reading(
            PATTERN, placings[max(image.size) < VIEW_SIDE], Header(frame.form, (0, 0), 0)
        )
        scaled = torch.logspace(-1, 1, 21)[:, None] * torch.tensor(reading.bit_logits())
        figures.append(
            len(bits) * float(capacities(scaled, bits.float().expand_as(scaled)).max()) / 8000
        )
    return figures


def row(name: str, runtime: Runtime) -> list[str]:
    looks, *rooms = zip(*(measured(runtime, x) for x in photos_in(Path(sys.argv[1]))), strict=True)
    cells = (f"{median(x):.2f} ({fmean(sorted(x)[: len(x) // 4]):.2f})" for x in rooms)
    return [name, f"{fmean(looks):.1f}", *cells]


if __name__ == "__main__":
    nets = {"mark-1's": with_first_nets(), "mark-2's": stego.load("mark-2").coder.runtime}
    print_table(["Nets", "SSIMULACRA 2", *SPECS], map(row, nets, nets.values()))
