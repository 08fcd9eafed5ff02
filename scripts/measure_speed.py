"""Times jobs against each other, taking turns, and measures whole commands' memory. POSIX only.

python scripts/measure_speed.py PHOTOS OUT_DIR
"""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from random import Random
from statistics import median

from PIL import Image

import stego

from draw_covers import enlarged
from tables import photos_in, print_table

KEY, CONTENT = "a few words", Random(0).randbytes(2000)
CLIENTS = [f"client-{number:09}" for number in range(10_000)]
# A child's peak memory starts from its parent's, so a small process stands between.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
unit = 1 if sys.platform == "darwin" else 1024
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit)
"""

Job = Callable[[], object]


def timed(job: Job) -> float:
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def ratio_row(name: str, *jobs: Job, counted_turns: int = 3) -> list[str]:
    turns = [[timed(job) for job in jobs] for _ in range(1 + counted_turns)][1:]
    ours, other = map(median, zip(*turns, strict=True))
    return [name, f"{ours:.1f} s", f"{other:.1f} s", f"{ours / other:.2f}"]


def ratio_rows(photo: Image.Image) -> Iterator[list[str]]:
    cover, (mark, files, first) = enlarged(photo), map(stego.load, ("mark-2", "file-1", "mark-1"))
    hidings = [partial(x.hide, cover, CONTENT, key=KEY, survive="chat") for x in (mark, files)]
    yield ratio_row("Hiding 2,000 bytes in 12 MP, against file-1", *hidings)
    trim = (0, 0, int(0.9 * cover.width), int(0.9 * cover.height))
    moved = partial(first.reveal, first.hide(cover, "a mark", key=KEY).crop(trim), KEY)
    reading = partial(mark.reveal, hidings[0]().crop(trim), KEY)
    yield ratio_row("Reading them after a trim, against a mark of mark-1", reading, moved)
    copies = [
        partial(mark.hide_many, [photo] * n, CLIENTS[:n], KEY, survive="chat") for n in (20, 1)
    ]
    yield ratio_row("20 copies of 2,048 pixels, against one", *copies)
    plain = partial(stego.reveal_all, copies[1]()[0], KEY, model=mark)
    # Another table each time, since the last one's code words are kept.
    tables = (CLIENTS[: len(CLIENTS) - n] for n in count())
    yield ratio_row("`--among` 10,000, against none", lambda: plain(among=next(tables)), plain)


def command_cell(*arguments: object) -> str:
    command = [sys.executable, "-c", _PEAK, sys.executable, "-m", "stego", *map(str, arguments)]
    began, peak = time.perf_counter(), subprocess.check_output([*command, "--key", KEY, "--force"])
    return f"{time.perf_counter() - began:.1f} s, {int(peak) / 1e9:.2f} GB"


def command_row(photo: Image.Image, out: Path) -> list[str]:
    cover, container, file = out / "cover.jpg", out / "container.jpg", out / "file.bin"
    photo.save(cover, quality=92)
    file.write_bytes(CONTENT)
    cells = [f"{photo.width * photo.height / 1e6:.3g} MP"]
    for secret in (("--mark", "ANN-0042"), ("--file", file)):
        cells.append(command_cell("hide", cover, *secret, "-o", container))
        cells.append(command_cell("reveal", container, "-o", f"{out}/revealed/"))
    return cells


if __name__ == "__main__":
    photos, out = map(Path, sys.argv[1:])
    photo = photos_in(photos / "large")[0]
    print_table(["Job", "Its time", "The other's", "Ratio"], ratio_rows(photo))
    huge = enlarged(photo).resize([3 * side for side in enlarged(photo).size])
    covers = [photos_in(photos / "kodak")[4], enlarged(photo), huge]
    titles = ["Cover", "`hide --mark`", "`reveal`", "`hide --file`", "`reveal`"]
    print_table(titles, (command_row(cover, out) for cover in covers))
