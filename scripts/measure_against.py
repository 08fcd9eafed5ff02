"""Times `hide` and `reveal` against another checkout of stego, and compares memory. POSIX only.

python scripts/measure_against.py OTHER_CHECKOUT SMALL_PHOTOS LARGE_PHOTOS OUT_DIR

Each job runs on two photos in one process. The first run is not timed, since it pays for the
start-up and the key. Both checkouts read the same containers, which the other one has made.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from statistics import median
from typing import NamedTuple

from PIL import Image

from draw_covers import enlarged
from tables import photos_in, print_table

THIS_CHECKOUT = Path(__file__).parent.parent
KEY, TEXT, MARK = "a few words", "Meet me at the north gate at nine.", "ANN-0042-abc"
PHOTOS_PER_JOB = 2
_WORKER = """
import json, os, resource, sys, time
from stego.cli import main
seconds, statuses = [], []
for arguments in json.loads(sys.argv[1]):
    began = time.perf_counter()
    statuses.append(main(arguments))
    seconds.append(time.perf_counter() - began)
unit = 1 if sys.platform == "darwin" else 1024
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
print("", json.dumps([seconds, statuses, peak]), sep=os.linesep)
"""
# A child's peak memory starts from its parent's, so a small process stands between.
_BETWEEN = "import subprocess, sys; subprocess.run(sys.argv[1:], check=True)"


class Job(NamedTuple):
    name: str
    arguments: str
    """Words, in which {0} stands for the folder of one cover's files."""
    status: int = 0
    """The exit status that it must end with."""


JOBS = [
    Job("`reveal`, untouched", "reveal {0}/text.jpg"),
    Job("`reveal` of a mark, untouched", "reveal {0}/mark.jpg"),
    Job("`reveal`, from a chat app", "reveal {0}/chat.jpg"),
    Job("`reveal`, cropped", "reveal {0}/cropped.jpg"),
    Job("`reveal`, nothing in it", "reveal {0}/cover.jpg", status=1),
    Job("`hide --mark`", f"hide {{0}}/cover.jpg --mark {MARK} -o {{0}}/out.jpg"),
    Job("`hide --text`", "hide {0}/cover.jpg --text {1} -o {0}/out.jpg"),
    Job("`hide --file`, 2,000 bytes", "hide {0}/cover.jpg --file {0}/2000.bin -o {0}/out.jpg"),
    Job("A refusal", "hide {0}/cover.jpg --file {0}/60000.bin -o {0}/out.jpg", status=2),
]


def python(checkout: Path, *arguments: object) -> str:
    """Runs Python with a checkout's stego, and returns what it prints."""
    command = [sys.executable, *map(str, arguments)]
    variables = os.environ | {"PYTHONPATH": str(checkout)}
    ended = subprocess.run(command, cwd=checkout, env=variables, capture_output=True, text=True)
    if ended.returncode:
        raise SystemExit(ended.stderr)
    return ended.stdout


def arguments_of(job: Job, folder: Path) -> list[str]:
    return [*(word.format(folder, TEXT) for word in job.arguments.split()), "--key", KEY, "--force"]


def measured(checkout: Path, job: Job, folders: Sequence[Path]) -> tuple[float, int]:
    """Returns a job's mean seconds after its first run, and the process's peak memory in bytes."""
    commands = json.dumps([arguments_of(job, folder) for folder in folders])
    printed = python(checkout, "-c", _BETWEEN, sys.executable, "-c", _WORKER, commands)
    [_, *seconds], statuses, peak = json.loads(printed.splitlines()[-1])
    if set(statuses) != {job.status}:
        raise SystemExit(f"{job.name} ended with {statuses} in {checkout}")
    return sum(seconds) / len(seconds), peak


def prepared(checkout: Path, photo: Image.Image, folder: Path) -> Path:
    """Writes all that the jobs read for one cover."""
    folder.mkdir(parents=True, exist_ok=True)
    photo.save(folder / "cover.jpg", quality=92)
    for length in (2000, 60_000):
        (folder / f"{length}.bin").write_bytes(Random(0).randbytes(length))
    for kind, secret in (("text", TEXT), ("mark", MARK)):
        hiding = "hide", folder / "cover.jpg", f"--{kind}", secret, "-o", folder / f"{kind}.jpg"
        python(checkout, "-m", "stego", *hiding, "--key", KEY, "--force")
    with Image.open(folder / "text.jpg") as container:
        width, height = container.size
        cropped = container.crop((width // 7, height // 9, width * 9 // 10, height * 19 // 20))
        cropped.save(folder / "cropped.jpg", quality=90)
        container.thumbnail((1280, 1280), Image.Resampling.LANCZOS)
        container.save(folder / "chat.jpg", quality=72)
    return folder


def job_rows(other: Path, folders_by_size: Sequence[Sequence[Path]]) -> Iterator[list[str]]:
    for job in JOBS:
        cells = [job.name]
        for folders in folders_by_size:
            theirs, their_peak = measured(other, job, folders)
            ours, our_peak = measured(THIS_CHECKOUT, job, folders)
            cells.append(f"{ours:.2f} s, {theirs / ours:.1f}x, {our_peak / their_peak:.2f}")
        yield cells


def start_up_rows(folder: Path) -> Iterator[list[str]]:
    """Times whole commands without a key, in turns with the import of torch."""

    def seconds(*arguments: object) -> float:
        began = time.perf_counter()
        python(THIS_CHECKOUT, *arguments)
        return time.perf_counter() - began

    cover, container = folder / "cover.jpg", folder / "out.jpg"
    commands = {
        "`hide --mark`": ("hide", cover, "--mark", MARK, "-o", container, "--force"),
        "`reveal`": ("reveal", container),
    }
    for name, command in commands.items():
        turns = [
            (seconds("-m", "stego", *command), seconds("-c", "import torch")) for _ in range(7)
        ]
        ours, torch = map(median, zip(*turns, strict=True))
        yield [name, f"{ours:.2f} s", f"{ours / torch:.2f}"]


def covers_by_size(small: Path, large: Path) -> list[list[Image.Image]]:
    smalls, larges = (photos_in(folder)[:PHOTOS_PER_JOB] for folder in (small, large))
    return [smalls, larges, [enlarged(photo) for photo in larges]]


if __name__ == "__main__":
    other, small, large, out = (Path(each).resolve() for each in sys.argv[1:])
    sizes = covers_by_size(small, large)
    folders = [
        [prepared(other, cover, out / f"{size}-{number}") for number, cover in enumerate(covers)]
        for size, covers in enumerate(sizes)
    ]
    titles = [f"{cover.width * cover.height / 1e6:.2g} MP" for cover, *_ in sizes]
    print_table(
        ["Seconds, times as fast, and share of the memory", *titles], job_rows(other, folders)
    )
    print_table(["Whole command", "Its time", "Of `import torch`"], start_up_rows(folders[0][0]))
