"""Times whole commands against `python -c "import torch"`, and marking against its two nets.

python scripts/measure_start_up.py PHOTO
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import torch

import stego
from stego.images.reading import read_image
from stego.lab.bench import time_jobs
from stego.lab.tensors import to_tensor

from tables import print_table

MARK = "ANN-0042"


def python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def commands(photo: Path, folder: Path) -> dict[str, Callable[[], object]]:
    """Each reveals what an earlier one has hidden."""
    mark, text = folder / "mark.png", folder / "text.png"
    arguments = {
        "`hide --mark`": ("hide", photo, "--mark", MARK, "-o", mark),
        "`reveal` a mark": ("reveal", mark),
        "`hide --text`": ("hide", photo, "--text", "Meet at noon", "-o", text),
        "`reveal` a text": ("reveal", text),
        "`reveal --model mark-2`": ("reveal", text, "--model", "mark-2"),
    }
    return {"`import torch`": partial(python, "-c", "import torch")} | {
        title: partial(python, "-m", "stego", *each, "--force") for title, each in arguments.items()
    }


def marking(photo: Path) -> dict[str, Callable[[], object]]:
    cover, nets = read_image(photo), stego.load("mark", device="cpu")
    covers, bits = to_tensor(cover), torch.ones(1, nets.rnet.bits)
    return {
        "Hnet and Rnet, once each": torch.no_grad()(lambda: nets.rnet(nets.hnet(covers, bits))),
        "`model.hide`": partial(stego.load("mark").hide, cover, MARK),
    }


def print_ratios(jobs: dict[str, Callable[[], object]]) -> None:
    times = time_jobs(jobs, torch.device("cpu"), max_seconds=100)
    seconds = {title: median(each) for title, each in times.items()}
    unit = next(iter(seconds.values()))
    rows = ([title, f"{each:.2f}", f"{each / unit:.2f}"] for title, each in seconds.items())
    print_table(["", "Seconds", "Times the first"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    photo = parser.parse_args().photo
    with tempfile.TemporaryDirectory() as folder:
        print_ratios(commands(photo, Path(folder)))
    print_ratios(marking(photo))
