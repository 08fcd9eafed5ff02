"""Runs the GPU tests, tries each recipe in bf16 and fp16, and times the step plain and compiled.

Each job is a process with a deadline, so that one that fails or hangs costs only its own figures.
The exit status is 0 if all went well, 2 without the device, and else 3.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

import psutil
import torch
from time_steps import HALF_PRECISIONS

import stego
from stego.lab.devices import describe_device, pick_device
from stego.lab.evaluation.typesetting import markdown_table
from stego.system.bundled import SAMPLES, bundled_configs
from stego.system.sharing import usable_cores

ROOT = Path(__file__).resolve().parents[1]
COMPILED_RECIPES = ("quickstart", "reference", "hidden", "mark")
# The shares of the time by which the precisions, and then the tests and compiling, must be done.
PRECISIONS_SHARE = 0.3
COMPILING_SHARE = 0.85
MOST_LOSS_DIFFERENCE = 0.05
LOG_LINES = 60

Row = dict[str, Any]


class Job:
    """A Python process, whose output is kept in files."""

    def __init__(self, name: str, arguments: Sequence[object], folder: Path, device: str) -> None:
        self.name = name
        self._out, self._err = folder / f"{name}.out", folder / f"{name}.err"
        self.is_late = False
        with self._out.open("w") as out, self._err.open("w") as err:
            self._process = subprocess.Popen(
                [sys.executable, "-u", *map(str, arguments)],
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
                cwd=folder,
                env={**os.environ, "STEGO_TEST_DEVICE": device},
            )

    @property
    def has_passed(self) -> bool:
        return self._process.returncode == 0 and all(
            "error" not in row and row.get("loss_difference", 0) <= MOST_LOSS_DIFFERENCE
            for row in self.rows()
        )

    def rows(self) -> list[Row]:
        lines = self._out.read_text(errors="replace").splitlines(keepends=True)
        return [json.loads(x) for x in lines if x.startswith('{"recipe"') and x.endswith("\n")]

    def log(self) -> str:
        lines = (self._out.read_bytes() + self._err.read_bytes()).decode(errors="replace")
        return "\n".join(lines.splitlines()[-LOG_LINES:])

    def wait(self, deadline: float, for_a_row: bool = False) -> None:
        """Waits for the job's end, or its first row. At the deadline, the job is stopped."""
        while self._process.poll() is None and not (for_a_row and self.rows()):
            if time.monotonic() > deadline:
                self.is_late = True
                self.stop()
            time.sleep(0.1)

    def go_on(self) -> None:
        assert self._process.stdin is not None
        self._process.stdin.close()

    def stop(self) -> None:
        """Ends its children too: a compiler's would go on, and disturb the times that follow."""
        if self._process.poll() is None:
            with suppress(psutil.Error):
                for child in psutil.Process(self._process.pid).children(recursive=True):
                    child.kill()
            self._process.kill()
            self._process.wait()

    def trouble(self, row: Row) -> str:
        return str(row.get("error") or ("out of time" if self.is_late else "its process failed"))


def precision_table(job: Job, recipes: Sequence[str]) -> str:
    rows = {(row["recipe"], row["precision"]): row for row in job.rows()}
    cells = {}
    for case in product(recipes, HALF_PRECISIONS):
        row = rows.get(case, {})
        cells[case] = f"{row['ms']:,.1f} ms" if "ms" in row else job.trouble(row)
    lines = [[recipe, *(cells[recipe, x] for x in HALF_PRECISIONS)] for recipe in recipes]
    return markdown_table([["Recipe", *HALF_PRECISIONS], *lines])


def compiled_table(jobs: Sequence[Job]) -> str:
    """Returns a column for each recipe."""
    titles = [
        *("Precision", "Plain step", "Compiled step", "Times as fast as plain", "Textbook loop"),
        *("Times as fast as that loop", "Compiling", "Graphs", "Graph breaks"),
        *("Graphs after the warm-up", "Graphs not replayed", "Losses differ by"),
        "Gradient norms differ by",
    ]

    def column(job: Job) -> list[str]:
        row = [{}, *job.rows()][-1]
        if "ms" not in row:
            return [job.trouble(row), *[""] * (len(titles) - 1)]
        plain, compiled, textbook = map(row["ms"].get, ("plain", "compiled", "textbook"))
        return [
            row["precision"],
            f"{plain:,.1f} ms",
            f"{compiled:,.1f} ms",
            f"{plain / compiled:.2f}",
            f"{textbook:,.1f} ms" if textbook else "",
            f"{textbook / compiled:.2f} (plain: {textbook / plain:.2f})" if textbook else "",
            f"{row['compile_seconds']:.0f} s",
            *(str(row[x]) for x in ("graphs", "graph_breaks", "late_graphs", "unreplayed_graphs")),
            f"{row['loss_difference']:.3%}",
            f"{row['gradient_difference']:.3%}",
        ]

    lines = zip(titles, *map(column, jobs), strict=True)
    return markdown_table([["", *(job.name for job in jobs)], *lines])


def check(args: argparse.Namespace, device: torch.device, began: float) -> tuple[str, bool]:
    """Returns the report, and whether all went well."""
    settings = [f"device={device}", f"data.train={SAMPLES}", *args.set]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:

        def start(name: str, *arguments: object) -> Job:
            print(f"{time.monotonic() - began:4.0f} s: starting {name}", file=sys.stderr)
            job = Job(name, arguments, Path(folder), str(device))
            stack.callback(job.stop)
            return job

        def deadline(share: float) -> float:
            return float(began + 60 * args.minutes * share)

        timer = ROOT / "scripts" / "time_steps.py"
        precisions = start("precisions", timer, "precisions", ",".join(args.recipes), *settings)
        precisions.wait(deadline(PRECISIONS_SHARE))

        pytest = ["-m", "pytest", "--noconftest", "-p", "no:cacheprovider", "-q", "--tb=line"]
        tests = start("tests", *pytest, "-k", args.tests, ROOT / "tests" / "test_gpu.py")
        recipes = [each for each in COMPILED_RECIPES if each in args.recipes]
        compiled = [start(recipe, timer, "compiled", recipe, *settings) for recipe in recipes]
        for job in (tests, *compiled):
            job.wait(deadline(COMPILING_SHARE), for_a_row=True)
        for job in compiled:
            job.go_on()
            job.wait(deadline(1))

        failed = [job for job in (precisions, *compiled, tests) if not job.has_passed]
        outcome = f"Failed: {', '.join(job.name for job in failed)}." if failed else "All passed."
        if any(job.is_late for job in failed):
            outcome += " Time ran out: give more --minutes. torch keeps what it has compiled."
        sections = [
            f"# stego {stego.__version__} on {describe_device(device)}",
            f"torch {version('torch')}, kornia {version('kornia')}, {usable_cores()} CPU cores, "
            f"{time.monotonic() - began:.0f} s. Changed settings: {' '.join(args.set) or 'none'}.",
            outcome,
            f"## Each recipe's plain step\n\n{precision_table(precisions, args.recipes)}",
            f"## Plain and compiled\n\n{compiled_table(compiled)}",
            "The textbook loop has the classic nets, `GradScaler` and kornia's JPEG.",
            *(
                f"## Output of {job.name}\n\n```text\n{job.log()}\n```"
                for job in dict.fromkeys([tests, *failed])
            ),
        ]
    return "\n\n".join(section.strip() for section in sections) + "\n", not failed


def main() -> int:
    began = psutil.Process().create_time() - time.time() + time.monotonic()
    parser = argparse.ArgumentParser("check-gpu", description=__doc__)
    parser.add_argument("-o", dest="report", type=Path, default=Path("gpu-report.md"))
    parser.add_argument("--device", default="cuda", help="cuda, cuda:N, or cpu to try this script")
    parser.add_argument("--minutes", type=float, default=7.8, help="the limit (default: 7.8)")
    recipes = bundled_configs()
    parser.add_argument("--recipes", nargs="+", choices=recipes, default=recipes, metavar="NAME")
    parser.add_argument("--tests", default="", metavar="WORDS", help="as pytest's -k")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="for each recipe")
    args = parser.parse_args()
    try:
        device = pick_device(args.device)
        args.report.touch()  # So that a wrong path does not cost the whole run.
    except (stego.StegoError, OSError) as error:
        parser.exit(2, f"check-gpu: {error}\n")
    report, is_sound = check(args, device, began)
    args.report.write_text(report, encoding="utf-8")
    print(report, end="")
    print(f"The report is in {args.report}", file=sys.stderr)
    return 0 if is_sound else 3


if __name__ == "__main__":
    sys.exit(main())
