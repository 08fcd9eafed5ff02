"""Times the whole command `stego evaluate` on one core and on two. Linux only.

python scripts/measure_cores.py PHOTOS
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from tables import print_table

JOBS = (
    ["picture"],
    ["picture", "--size", "0"],
    ["mark", "--attack", "jpeg:80"],
)


def seconds_on(core_count: int, arguments: list[str]) -> float:
    cores = sorted(os.sched_getaffinity(0))[:core_count]
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "stego", "evaluate", *arguments],
        env={name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"},
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
        check=True,
        capture_output=True,
    )
    return time.perf_counter() - began


def row(job: list[str], photos: Path) -> list[str]:
    arguments = ["--images", str(photos), "--checkpoint", *job]
    one, two = seconds_on(1, arguments), seconds_on(2, arguments)
    return [f"`{' '.join(job)}`", f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}"]


if __name__ == "__main__":
    kodak = Path(sys.argv[1], "kodak")
    titles = ["`--checkpoint`", "One core, s", "Two cores, s", "Times as fast"]
    print_table(titles, (row(job, kodak) for job in JOBS))
