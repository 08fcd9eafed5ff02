"""Times `stego hide` and `stego reveal` on large JPEGs, and measures their memory. POSIX only.

python scripts/measure_big_photos.py OUT_DIR [--megapixels SMALL LARGE] [--runs N] [--only WORD]
"""

import argparse
import itertools
import math
import multiprocessing
import os
import sys
import time
from pathlib import Path
from statistics import median

from PIL import Image

from stego.system.bundled import SAMPLES

from tables import print_table

# So small that it measures the program's start.
_TINY = (256, 256)
_PIECE = 250


def write_mosaic(path: Path, size: tuple[int, int], first: int) -> None:
    """Pieces of the samples at their own scale: an enlarged photo would be too easy."""
    pieces = [Image.open(each).convert("RGB") for each in sorted(SAMPLES.glob("*.jpg"))]
    mosaic = Image.new("RGB", size)
    places = itertools.product(range(0, size[0], _PIECE), range(0, size[1], _PIECE))
    for index, place in enumerate(places, first):
        mosaic.paste(pieces[index % len(pieces)], place)
    mosaic.save(path, quality=92)


def measure(*arguments: object) -> tuple[float, int]:
    """The command's seconds, and its peak resident bytes."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "stego", *map(str, arguments), "--force"]
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return time.perf_counter() - began, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def commands(folder: Path, size: tuple[int, int]) -> dict[str, tuple[object, ...]]:
    roles = ("cover", "secret", "container", "revealed")
    cover, secret, container, revealed = (folder / f"{role}-{size[0]}.jpg" for role in roles)
    # In another process, since a child's peak starts from its parent's.
    with multiprocessing.Pool(1) as pool:
        pool.starmap(write_mosaic, [(cover, size, 0), (secret, size, 7)])
    return {
        "`hide --model picture`": (
            "hide",
            cover,
            "--secret",
            secret,
            "--model",
            "picture",
            "-o",
            container,
        ),
        "`reveal`, a picture": ("reveal", container, "-o", revealed),
        "`hide --text`": ("hide", cover, "--text", "Meet at noon", "-o", container),
        "`hide --mark`": ("hide", cover, "--mark", "ANN-0042", "-o", container),
        "`reveal`, a mark": ("reveal", container, "-o", revealed.with_suffix(".txt")),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--megapixels", nargs=2, type=float, default=(2.4, 24))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default="", help="part of the rows' names")
    args = parser.parse_args()
    units = (round(math.sqrt(1e6 * each / 6)) for each in args.megapixels)
    folder, sizes = args.out, [_TINY, *((3 * unit, 2 * unit) for unit in units)]
    folder.mkdir(parents=True, exist_ok=True)
    by_size = [commands(folder, size) for size in sizes]
    rows = []
    for name in (name for name in by_size[0] if args.only in name):
        runs = [[measure(*each[name]) for each in by_size] for _ in range(args.runs)]
        start, small, large = (median(run[n][0] for run in runs) for n in range(len(sizes)))
        peak = max(run[-1][1] for run in runs)
        growth = (large - start) / (small - start) * math.prod(sizes[1]) / math.prod(sizes[2])
        times = (f"{seconds:.1f} s" for seconds in (start, small, large))
        rows.append([name, *times, f"{growth:.2f}", f"{peak / 1e9:.2f} GB"])
    areas = (f"{math.prod(size) / 1e6:.3g} MP" for size in sizes[1:])
    print_table(["", "Start-up", *areas, "Time per pixel, large over small", "Peak memory"], rows)


if __name__ == "__main__":
    main()
