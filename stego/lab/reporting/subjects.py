"""What a report is about: run folders, and models that have none."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stego.catalog import versions_of
from stego.config.reader import read_yaml
from stego.errors import InputError, PluginNeeded
from stego.images.finding import find_photos
from stego.lab.reporting.history import History, read_history
from stego.lab.training.run_folder import RunFolder
from stego.model import Model, PathLike, is_method, load
from stego.system.bundled import SAMPLES
from stego.system.terminal import counted

_MAX_PHOTOS = 24


@dataclass
class Subject:
    name: str
    model: Model | None = None
    history: History | None = None
    settings: dict[str, str] = field(default_factory=dict)
    val_photos: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_subject(model: PathLike, device: str) -> Subject:
    name, run = os.fspath(model), RunFolder(Path(model).expanduser())
    if versions_of(model) or is_method(model) or not os.path.isfile(run.config):
        return Subject(name, load(model, device=device))
    history, settings = read_history(run.metrics), dict(_flattened(read_yaml(run.config)))
    subject = Subject(name, history=history, settings=settings)
    if history.damaged_lines:
        lines = counted(history.damaged_lines, "damaged line")
        subject.notes.append(f"the curves leave out {lines} of {run.metrics.name}")
    if history.skipped_steps:
        subject.notes.append(f"{counted(history.skipped_steps, 'step')} skipped as not finite")
    try:
        subject.model = load(run.path, device=device)
    except PluginNeeded:
        raise
    except InputError as error:
        subject.notes.append(f"not scored, since {error}")
    with suppress(InputError):
        listed = (photo.path for photo in find_photos([run.val_list]))
        subject.val_photos = list(filter(os.path.isfile, listed))
    return subject


def default_photos(subjects: Sequence[Subject]) -> tuple[list[Path], str]:
    """Picks one set for all, so that their metrics can be compared, and says what it is."""
    for subject in subjects:
        if photos := subject.val_photos:
            count = min(len(photos), _MAX_PHOTOS)
            chosen = [photos[len(photos) * n // count] for n in range(count)]
            is_shared = all(set(chosen) <= set(each.val_photos) for each in subjects)
            caveat = "" if is_shared else " The others may have been trained on them."
            return chosen, f"They are validation photos of {subject.name}.{caveat}"
    return [SAMPLES], "They are the sample photos, which a model may have been trained on."


def _flattened(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _flattened(each, f"{key}.{name}" if key else name)
    elif isinstance(value, list) and any(isinstance(each, dict) for each in value):
        for number, each in enumerate(value):
            yield from _flattened(each, f"{key}.{number}")
    elif isinstance(value, list):
        yield key, f"[{', '.join(map(str, value))}]"
    else:
        yield key, "null" if value is None else str(value)
