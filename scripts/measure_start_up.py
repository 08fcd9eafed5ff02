"""Times whole commands against `python -c "import torch"`, taking turns.

python scripts/measure_start_up.py PHOTO
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import torch

import stego
from stego.bench import time_jobs
from stego.bundled import MESSAGE_MODEL, PICTURE_MODEL, SAMPLES

from tables import print_table


def python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def commands(photo: Path, folder: Path) -> dict[str, tuple[object, ...]]:
    """Each reveals what an earlier one has hidden."""
    text, picture, revealed = (folder / f"{name}.png" for name in ("text", "picture", "revealed"))
    for name in (MESSAGE_MODEL, PICTURE_MODEL):
        stego.export_onnx(stego.load(name), folder / name)
    hide_text = ("hide", photo, "--text", "Meet at noon", "-o", text)
    hide_picture = (
        "hide",
        photo,
        "--secret",
        SAMPLES / "cat.jpg",
        "--model",
        "picture",
        "-o",
        picture,
    )
    with_message, with_picture = (("--model", folder / x) for x in (MESSAGE_MODEL, PICTURE_MODEL))
    return {
        "`hide --text`": hide_text,
        "`hide --text`, ONNX": (*hide_text, *with_message),
        "`reveal` a text": ("reveal", text),
        "`reveal` a text, ONNX": ("reveal", text, *with_message),
        "`hide --model picture`": hide_picture,
        "`reveal` a picture, ONNX": ("reveal", picture, "-o", revealed, *with_picture),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    with tempfile.TemporaryDirectory() as folder:
        jobs = {"`import torch`": partial(python, "-c", "import torch")} | {
            title: partial(python, "-m", "stego", *arguments, "--force")
            for title, arguments in commands(parser.parse_args().photo, Path(folder)).items()
        }
        times = time_jobs(jobs, torch.device("cpu"), max_seconds=200)
    seconds = {title: median(each) for title, each in times.items()}
    unit = seconds["`import torch`"]
    rows = ([title, f"{each:.2f}", f"{each / unit:.2f}"] for title, each in seconds.items())
    print_table(["Command", "Seconds", "Times the import"], rows)


if __name__ == "__main__":
    main()
