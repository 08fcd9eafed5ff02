"""A run's curves, from a metrics.jsonl that may be growing, or cut short."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from stego.errors import InputError
from stego.lab.training.loggers.files import FORMAT_VERSION

Point = tuple[float, float]

_MAX_POINTS = 160
_CURVES = {"train": ["loss_h", "loss_r", "lr"], "val": ["container.psnr"], "change": []}


@dataclass
class History:
    steps: int = 0
    seconds: float = 0
    skipped_steps: int = 0
    damaged_lines: int = 0
    val_attack: str = ""
    curves: dict[str, list[Point]] = field(default_factory=dict)
    """Each metric against the step. Neighbours are averaged, so that the trend shows."""


def read_history(path: Path) -> History:
    history = History()
    points: dict[str, list[Point]] = defaultdict(list)
    if not path.exists():
        return history
    with path.open("rb") as file:
        for text in file:
            try:
                line = json.loads(text)
                is_newer = line["version"] > FORMAT_VERSION
                if not is_newer:
                    _add(line, history, points)
            except (KeyError, TypeError, ValueError, OverflowError, RecursionError):
                # A last line without its end is still being written.
                history.damaged_lines += text.endswith(b"\n") and not text.isspace()
                continue
            if is_newer:
                raise InputError(f"{path} is of a newer format; upgrade stego")
    history.curves = {name: _thinned(each) for name, each in points.items()}
    return history


def _add(line: dict[str, Any], history: History, points: dict[str, list[Point]]) -> None:
    if not 0 <= float(line["seconds"]) < math.inf or not 0 <= line["step"] < 2**63:
        raise ValueError
    history.steps, history.seconds = int(line["step"]), float(line["seconds"])
    history.skipped_steps += bool(line.get("skipped"))
    history.val_attack = str(line.get("attack", history.val_attack))
    for name in [*_CURVES[line["kind"]], *(f"secret.{key}" for key in line.get("secret", ()))]:
        group, _, key = name.rpartition(".")
        value = dict(line[group] if group else line).get(key)
        if value is not None and math.isfinite(value):
            points[name].append((history.steps, value))


def _thinned(points: list[Point]) -> list[Point]:
    length = math.ceil(len(points) / _MAX_POINTS)
    groups = (points[start : start + length] for start in range(0, len(points), length))
    return [(group[-1][0], fmean(value for _, value in group)) for group in groups]
