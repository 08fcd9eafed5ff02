"""Suites: lists of attack specs, by name or from a YAML file."""

import os
from collections.abc import Iterable
from pathlib import Path

from stego.attacks.app_chains import APP_CHAINS
from stego.config.reader import MAX_BYTES, parse_yaml
from stego.errors import InputError, listed
from stego.system.text_files import read_text

SUITES = {
    "jpeg": ("none", *(f"jpeg:{quality}" for quality in (95, 90, 80, 70, 60, 50, 40, 30))),
    "chat": (
        *("chat", "fit:1600:lanczos+jpeg:75", "fit:1080:bilinear+jpeg:70", "webp:75"),
        # These shrink a photo of any size.
        *("resize:0.75+jpeg:80", "resize:0.5+jpeg:70", "jpeg:85+resize:0.5+jpeg:70"),
    ),
    "apps": tuple(APP_CHAINS),
    "edits": (
        *("crop:0.9", "crop:0.5:2", "flip", "rotate:3", "stretch:1.1", "perspective:0.02"),
        *("border:40", "page:0.8", "caption:0.15", "brightness:1.1", "contrast:0.9", "gamma:0.7"),
        *("saturation:1.5", "grey", "blur:1", "sharpen:2", "median:3", "noise:0.02"),
    ),
}


def read_suite(suite: str | os.PathLike[str]) -> list[str]:
    """A file holds a list of specs, or several lists under names, of which all are taken."""
    if isinstance(suite, str) and suite in SUITES:
        return list(SUITES[suite])
    path = Path(suite).expanduser()
    if not os.path.exists(path):
        raise InputError(f"{path} is neither a file nor a suite ({', '.join(SUITES)})")
    content = parse_yaml(read_text(path, MAX_BYTES), str(path), path.parent)
    lists = content.values() if isinstance(content, dict) else [content]
    specs = [spec for each in lists for spec in (each if isinstance(each, list) else [None])]
    if not specs or not all(isinstance(spec, str) for spec in specs):
        raise InputError(f"{path} should hold a list of attack specs, as in [jpeg:80, crop:0.5]")
    return list(map(str, specs))


def chosen_attacks(
    specs: str | Iterable[str] | None, suite: str | os.PathLike[str] | None, default: Iterable[str]
) -> list[str]:
    """Returns the suite's specs and then the others, each once; or with neither, the default."""
    others = listed(specs or (), (str,), "attacks are given as specs")
    return list(dict.fromkeys([*(() if suite is None else read_suite(suite)), *others] or default))
