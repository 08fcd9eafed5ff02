"""From runs and models to the page."""

import base64
import os
import re
from collections.abc import Iterable, Sequence
from datetime import timedelta
from itertools import chain
from pathlib import Path
from typing import Unpack

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from PIL import Image

from stego.attacks.suites import chosen_attacks
from stego.errors import InputError, listed, naming
from stego.images.difference import RESIDUAL_GAIN, residual
from stego.images.geometry import middle
from stego.images.writing import encode
from stego.lab.devices import pick_device
from stego.lab.evaluation.evaluator import Options, Paths, Specs, listed_paths, size_for
from stego.lab.evaluation.table import heading, notes, units
from stego.lab.reporting.charts import (
    curve_series,
    draw_charts,
    quality_series,
    swatch,
    training_series,
)
from stego.lab.reporting.findings import DEFAULT_ATTACKS, Examiner, Findings
from stego.lab.reporting.groups import Group, grouped
from stego.lab.reporting.subjects import Subject, default_photos, read_subject
from stego.lab.scorers.base import scorer_named
from stego.lab.scorers.pictures import PictureScorer
from stego.model import PathLike
from stego.system.files import ResultFile
from stego.system.terminal import printable
from stego.version import __version__

# With more groups than this, each shows only its worst container and its worst secret.
_MOST_SHOWN_IN_FULL = 2
_LARGEST_SIDE = 512
_QUALITY = 90


def report(
    runs: Paths,
    output: PathLike,
    *,
    images: Paths | None = None,
    attacks: Specs = (),
    suite: PathLike | None = None,
    size: int | None = None,
    device: str = "auto",
    force: bool = False,
    **options: Unpack[Options],
) -> None:
    """Writes the page of `stego report`. An earlier report at `output` is replaced."""
    output = Path(output).expanduser()
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output} should end in .html")
    file = ResultFile(output, b".*<title>stego report", force)
    pick_device(device)  # A wrong one must not pass for a run without weights.
    specs = chosen_attacks(
        attacks, suite, [x] if (x := options.get("survive")) else DEFAULT_ATTACKS
    )
    names = listed(runs, (str, os.PathLike), "runs are given as names or paths")
    if not names:
        raise InputError("a report needs at least one run")
    subjects = [read_subject(name, device) for name in names]
    photos, about_photos = (listed_paths(images), "") if images else default_photos(subjects)
    if secrets := options.get("secrets"):
        options["secrets"] = listed_paths(secrets)
    size = size_for((each.model for each in subjects if each.model), size)
    examiner = Examiner(photos, specs, size, options)
    groups = grouped((subject, _examined(subject, examiner)) for subject in subjects)
    file.write(_page(groups, specs, examiner.shown, about_photos).lstrip().encode())


def _examined(subject: Subject, examiner: Examiner) -> Findings | None:
    if subject.model is None:
        return None
    with naming(subject.name):
        findings = examiner.examine(subject.model)
    if caveat := examiner.evaluator.caveat(subject.model):
        subject.notes.append(caveat)
    return findings


def _page(groups: Sequence[Group], specs: Sequence[str], shown: str, about_photos: str) -> str:
    results = [findings.result for group in groups for findings in group.findings]
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else _shown(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "webp": _webp,
        "svg": lambda content: _data_url("image/svg+xml", content),
        "file_name": lambda path: Path(path).name,
        "duration": lambda seconds: timedelta(seconds=round(seconds)),
    }
    environment.globals |= {
        "picture_cell": PictureScorer.cell,
        "scorer_named": scorer_named,
        "residual": residual,
        "swatch": swatch,
    }
    return environment.get_template("page.html").render(
        version=__version__,
        groups=groups,
        method=f"{heading(results[0])}. {about_photos}" if results else "",
        quality_charts=draw_charts(
            chain(quality_series(x.findings, shown), curve_series(x.findings)) for x in groups
        ),
        training_charts=draw_charts(training_series(group.histories) for group in groups),
        val_attacks=dict.fromkeys(
            x.val_attack for g in groups for x in g.histories if x.val_attack
        ),
        settings=_settings_rows(group.settings for group in groups),
        units=units(results),
        shown=shown,
        specs=[*specs, *dict.fromkeys(name for x in results for name in x.get("tampering", ()))],
        fpr=next((f"{each['fpr']:g}" for each in results if "fpr" in each), ""),
        notes=notes({group.name: group.findings[0].result for group in groups if group.findings}),
        columns=specs if len(specs) <= len(DEFAULT_ATTACKS) else [shown],
        cases=None if len(groups) <= _MOST_SHOWN_IN_FULL else 1,
        largest_side=_LARGEST_SIDE,
        residual_gain=RESIDUAL_GAIN,
    )


def _shown(value: object) -> str:
    """Writes `~` for the home folder, since a page that is shared should not name the account."""
    home = os.path.expanduser("~").rstrip(os.sep)
    text = str(value)
    if home:
        text = re.sub(rf"(?<![\w.]){re.escape(home)}(?![\w.-])", "~", text)
    return printable(text)


def _settings_rows(each: Iterable[dict[str, str]]) -> dict[str, list[tuple[str, list[str]]]]:
    """Returns each setting with its value in each group, apart by whether the groups agree."""
    runs = list(filter(None, each))
    keys = list({key: None for settings in runs for key in settings})
    sections = list({_section(key): None for key in keys})
    rows: dict[str, list[tuple[str, list[str]]]] = {"differing": [], "shared": []}
    for key in sorted(keys, key=lambda key: sections.index(_section(key))):
        values = [settings.get(key, "") for settings in runs]
        rows["differing" if len(set(values)) > 1 else "shared"].append((key, values))
    return rows


def _section(key: str) -> str:
    return key.partition(".")[0]


def _webp(picture: Image.Image, is_exact: bool) -> Markup:
    """Only where a faint change is the point is a picture worth five times the bytes."""
    options = {"lossless": True} if is_exact else {"quality": _QUALITY}
    return _data_url("image/webp", encode(middle(picture, _LARGEST_SIDE), "WEBP", **options))


def _data_url(kind: str, content: bytes) -> Markup:
    return Markup(f"data:{kind};base64,{base64.b64encode(content).decode()}")
