"""The runs of a sweep. All their settings are checked before the first one starts."""

import math
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from stego.config.overrides import parse_overrides
from stego.errors import InputError
from stego.lab.sweeps.provenance import Provenance, check_unchanged
from stego.lab.training.run_folder import RunFolder
from stego.lab.training.settings import Settings, load_settings
from stego.system.files import check_writable_folder

MAX_RUNS = 1000
_LONGEST_NAME = 80
_OUR_KEYS = {"seed": "give --seeds", "out_dir": "give -o"}


@dataclass(frozen=True)
class Run:
    settings: Settings
    folder: RunFolder
    provenance: dict[str, str]


@dataclass(frozen=True)
class Combination:
    values: dict[str, str]
    """Each varied key's value, as it was typed."""
    runs: list[Run]
    """One for each seed."""


def plan(
    config: str,
    overrides: Mapping[str, Any],
    varied: Sequence[str],
    seeds: Sequence[int],
    folder: Path,
) -> list[Combination]:
    """`varied` holds texts such as `train.beta=0.5,1`. With no seeds, the settings' own is used."""
    choices = _choices(varied)
    for key in choices.keys() & overrides.keys():
        raise InputError(f"{key} is given to both --vary and --set; keep one")
    for key in _OUR_KEYS.keys() & {*choices, *(overrides if seeds else {*overrides} - {"seed"})}:
        raise InputError(f"a sweep sets {key} for each run; {_OUR_KEYS[key]} in its place")
    _refuse_repeats("--seeds", seeds)
    if (count := math.prod(map(len, choices.values())) * max(1, len(seeds))) > MAX_RUNS:
        raise InputError(f"the sweep has {count:,} runs, and the limit is {MAX_RUNS:,}")
    check_writable_folder(folder)
    combinations, provenance = [], Provenance()
    for chosen in product(*choices.values()):
        values = dict(zip(choices, chosen, strict=True))
        changes = {**overrides, **parse_overrides(map("=".join, values.items())), "out_dir": None}
        settings = load_settings(config, changes)
        each_seed = [load_settings(settings, {"seed": seed}) for seed in seeds or [settings.seed]]
        folders = (RunFolder(folder / "runs" / _name(values, x.seed)) for x in each_seed)
        runs = [
            Run(*each, provenance.of(settings)) for each in zip(each_seed, folders, strict=True)
        ]
        combinations.append(Combination(values, runs))
    for run in (run for combination in combinations for run in combination.runs):
        _check_unchanged(run)
    return combinations


def holds_sweep(folder: Path) -> bool:
    return any(RunFolder(path).holds_run() for path in folder.glob("runs/*seed=*"))


def _choices(varied: Sequence[str]) -> dict[str, list[str]]:
    choices = {}
    for text in varied:
        key, _, listed = (part.strip() for part in text.partition("="))
        values = _split(listed)
        if not key or not all(values):
            raise InputError(f"--vary {text}: write KEY=V1,V2, as in train.beta=0.5,1")
        if key in choices:
            raise InputError(f"--vary has {key} twice; list all its values once")
        _refuse_repeats(f"--vary {key}", values)
        choices[key] = values
    return choices


def _split(listed: str) -> list[str]:
    """Splits at the commas that are outside brackets and quotes."""
    values, depth = [""], 0
    for token in re.findall(r""""[^"]*"|'[^']*'|.""", listed, re.DOTALL):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == "," and not depth:
            values.append("")
        else:
            values[-1] += token
    return [value.strip() for value in values]


def _refuse_repeats(flag: str, values: Sequence[object]) -> None:
    if len(set(values)) < len(values):
        raise InputError(f"{flag} has a value twice")


def _name(values: Mapping[str, str], seed: int) -> str:
    """The same whatever else the sweep holds, so that it can grow."""
    exact = "_".join(f"{key}={value}" for key, value in sorted(values.items()))
    name = re.sub(r"[^a-z0-9_.=+-]", "-", exact)[:_LONGEST_NAME]
    if name != exact:
        name += f"-{zlib.crc32(ascii(exact).encode()):08x}"
    return f"{name}_seed={seed}".lstrip("_")


def _check_unchanged(run: Run) -> None:
    """Refuses to go on with a run of other settings, which would end up in the wrong row."""
    if not run.folder.holds_run():
        return
    stored = load_settings(run.folder.config)
    if run.settings.data.batch_size == "auto":
        stored = stored.with_batch_size("auto")
    if key := _first_difference(*(x.model_dump(mode="json") for x in (stored, run.settings))):
        raise InputError(
            f"{run.folder.path} was trained with another {key}; "
            "give the sweep's first command again, or choose another folder"
        )
    check_unchanged(run.folder, run.provenance)


def _first_difference(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> str | None:
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(before := stored.get(key), dict):
            if inner := _first_difference(before, value):
                return f"{key}.{inner}"
        elif stored.get(key) != value and key != "device":
            return key
    return None
