"""Times the shipped models' nets in torch and in ONNX Runtime, taking turns."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps

import stego
from stego.formats.picture.format import draw_layout
from stego.images.geometry import BLOCK
from stego.lab.bench import time_jobs
from stego.lab.nets.picture.nets import LatticeHnet
from stego.lab.tensors import to_tensor
from stego.system.bundled import SAMPLES

from tables import print_table

SIDES = (256, 1024)


def inputs_for(model: stego.Model, side: int) -> dict[str, Any]:
    files = sorted(SAMPLES.glob("*.jpg"))[:2]
    cover, secret = (ImageOps.fit(Image.open(each), (side, side)) for each in files)
    covers, secrets = (to_tensor(each.convert("RGB")).contiguous() for each in (cover, secret))
    inputs: dict[str, Any] = {}
    if isinstance(model.hnet, LatticeHnet):
        grid = np.arange((side // BLOCK) ** 2).reshape(side // BLOCK, -1)
        layout = draw_layout(model.hnet.fingerprint(), None, grid.size, model.hnet.carriers.count)
        inputs = {**layout._asdict(), "grid": grid, "secret_size": (side, side)}
    else:
        secrets = torch.rand(1, model.rnet.bits).round()
    return {**inputs, "covers": covers, "secrets": secrets, "images": model.hnet(covers, secrets)}


def rows(name: str) -> Iterator[list[str]]:
    model = stego.load(name, device="cpu")
    with tempfile.TemporaryDirectory() as folder:
        stego.export_onnx(model, folder)
        exported = stego.load_onnx(folder)
    for side in SIDES:
        inputs, row = inputs_for(model, side), [name, str(side)]
        for net, session, given in [
            (model.hnet, exported.hnet, (inputs["covers"], inputs["secrets"])),
            (model.rnet, exported.rnet, (inputs["images"],)),
        ]:
            feeds = {each.name: np.asarray(inputs[each.name]) for each in session.get_inputs()}
            jobs: dict[str, Callable[[], object]] = {
                "torch": partial(net, *given),
                "onnx": partial(session.run, None, feeds),
            }
            ours, theirs = map(median, time_jobs(jobs, torch.device("cpu")).values())
            row += [f"{1000 * ours:.1f}", f"{1000 * theirs:.1f}", f"{ours / theirs:.2f}"]
        yield row


if __name__ == "__main__":
    columns = ["torch, ms", "ONNX Runtime, ms", "Speed-up"]
    with torch.no_grad():
        print_table(
            ["Model", "Side", *(f"{net}: {each}" for net in ("Hnet", "Rnet") for each in columns)],
            [*rows("picture"), *rows("message")],
        )
