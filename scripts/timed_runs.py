"""Runs of equal time, for the scripts that compare recipes."""

import contextlib
import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

import stego


class Run(NamedTuple):
    settings: stego.Settings
    validation: dict[str, Any]
    """Its line in metrics.jsonl."""


def train_for(minutes: float, recipe: str, overrides: dict[str, Any], folder: Path) -> Run:
    """The one validation follows the last step, so it takes none of the time."""
    limits = {
        "train.max_minutes": minutes,
        "train.max_steps": None,
        "train.epochs": None,
        "train.steps_per_epoch": 10**9,
    }
    settings = stego.load_settings(recipe, {**overrides, **limits})
    with contextlib.redirect_stdout(sys.stderr):
        stego.fit(settings, resume=folder)
    return Run(settings, json.loads((folder / "metrics.jsonl").read_text().splitlines()[-1]))
