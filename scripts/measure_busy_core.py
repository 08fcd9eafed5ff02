"""Times quickstart's training step on an idle machine, and beside a program that keeps a core busy.

It does so as stego has OpenMP's threads wait, and as OpenMP would by itself, taking turns.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from statistics import fmean, median

from tables import print_table

_WARM_UP_STEPS = 20
# stego's setting comes too late for a torch that is imported already.
_PROGRAMS = {
    "stego's": "import sys, stego.cli; stego.cli.main(sys.argv[1:])",
    "OpenMP's own": "import sys, torch, stego.cli; stego.cli.main(sys.argv[1:])",
}


def step_seconds(program: str, is_busy: bool, steps: int) -> float:
    environment = {name: x for name, x in os.environ.items() if "OMP_" not in name}
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        if is_busy:
            other = stack.enter_context(
                subprocess.Popen([sys.executable, "-c", "while True: pass"])
            )
            stack.callback(other.kill)
        changes = [f"out_dir={folder}", f"train.max_steps={steps}", "device=cpu"]
        command = [sys.executable, "-c", program, "train", "--config", "quickstart", "--set"]
        subprocess.run([*command, *changes], env=environment, check=True, capture_output=True)
        lines = map(json.loads, Path(folder, "metrics.jsonl").read_text().splitlines())
        return fmean([x["model_seconds"] for x in lines if x["kind"] == "train"][_WARM_UP_STEPS:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--steps", type=int, default=120)
    args, seconds = parser.parse_args(), defaultdict(list)
    for _, is_busy, name in product(range(args.runs), (False, True), _PROGRAMS):
        seconds[name, is_busy].append(step_seconds(_PROGRAMS[name], is_busy, args.steps))

    def row(name: str) -> list[str]:
        idle, busy = (1000 * median(seconds[name, is_busy]) for is_busy in (False, True))
        return [name, f"{idle:.0f}", f"{busy:.0f}", f"{busy / idle:.2f}"]

    print_table(["Waiting", "Idle, ms", "Beside a busy core, ms", "Ratio"], map(row, _PROGRAMS))


if __name__ == "__main__":
    main()
