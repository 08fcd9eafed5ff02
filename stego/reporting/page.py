"""From runs and models to the page."""

import base64
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from PIL import Image

from stego.devices import pick_device
from stego.errors import naming
from stego.evaluation.grids import RESIDUAL_GAIN, residual
from stego.evaluation.table import cells, heading, units
from stego.images.writing import encode
from stego.reporting.charts import draw_charts, quality_series, swatch, training_series
from stego.reporting.findings import SHOWN, SWEEP, Findings, examine
from stego.reporting.subjects import Subject, default_photos, read_subject
from stego.tasks.base import task_of_result
from stego.tasks.pictures import PictureTask
from stego.terminal import printable
from stego.version import __version__


def report_page(names: Sequence[str], images: Sequence[Path] | None, size: int, device: str) -> str:
    pick_device(device)  # A wrong one must not pass for a run without weights.
    subjects = [read_subject(name, device) for name in names]
    photos, about_photos = (images, "") if images else default_photos(subjects)
    findings = [_examined(subject, photos, size) for subject in subjects]
    scored = next(filter(None, findings), None)
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "png": _png,
        "svg": lambda content: _data_url("image/svg+xml", content),
        "file_name": lambda path: Path(path).name,
        "duration": lambda seconds: timedelta(seconds=round(seconds)),
    }
    environment.globals |= {
        "cells": cells,
        "picture_cell": PictureTask.cell,
        "task_of": task_of_result,
        "residual": residual,
        "swatch": swatch,
    }
    return environment.get_template("page.html").render(
        version=__version__,
        entries=list(zip(subjects, findings, strict=True)),
        method=f"{heading(scored.result)}. {about_photos}" if scored else "",
        quality_charts=draw_charts(quality_series(each) if each else () for each in findings),
        training_charts=draw_charts(
            training_series(each.history) if each.history else () for each in subjects
        ),
        settings=_settings_rows(subjects),
        units=units(each.result for each in findings if each),
        shown=SHOWN,
        columns=[SHOWN, SWEEP[50]],
        residual_gain=RESIDUAL_GAIN,
    )


def _examined(subject: Subject, photos: Sequence[Path], size: int) -> Findings | None:
    with naming(subject.name):
        return examine(subject.model, photos, size) if subject.model else None


def _settings_rows(subjects: Sequence[Subject]) -> dict[str, list[tuple[str, list[str]]]]:
    """Returns each setting with its value in each run, apart by whether the runs agree."""
    runs = [subject.settings for subject in subjects if subject.settings]
    keys = list({key: None for settings in runs for key in settings})
    sections = list({_section(key): None for key in keys})
    rows: dict[str, list[tuple[str, list[str]]]] = {"differing": [], "shared": []}
    for key in sorted(keys, key=lambda key: sections.index(_section(key))):
        values = [settings.get(key, "") for settings in runs]
        rows["differing" if len(set(values)) > 1 else "shared"].append((key, values))
    return rows


def _section(key: str) -> str:
    return key.partition(".")[0]


def _png(picture: Image.Image) -> Markup:
    # Lossless, since the flaws are the point.
    return _data_url("image/png", encode(picture, "PNG"))


def _data_url(kind: str, content: bytes) -> Markup:
    return Markup(f"data:{kind};base64,{base64.b64encode(content).decode()}")
