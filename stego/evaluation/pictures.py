"""Result pictures: labelled grids, and every picture in them as a file of its own."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from PIL import Image

from stego.api.model import Model
from stego.attacks.base import Attack
from stego.data.finding import Photo
from stego.data.holdout import read_pairs
from stego.evaluation.grids import MAX_COLUMNS, RESIDUAL_GAIN, Cell, labelled_grid, residual
from stego.metrics import psnr
from stego.models.coders import Strength
from stego.tasks.base import Trial, task_for

_MAX_CAPTION = 24
_MAX_GRID_WIDTH = 4096


def result_pictures(
    model: Model,
    photos: Sequence[Photo],
    attacks: Mapping[str, Attack],
    strength: Strength,
    size: int,
) -> Iterator[tuple[str, Image.Image]]:
    """Yields each picture, with the relative path to save it at."""
    trials = task_for(model.coder).trials(read_pairs(photos, size), attacks, strength)
    # Full-size photos get a grid each, which keeps memory within bounds.
    columns = max(1, min(MAX_COLUMNS, _MAX_GRID_WIDTH // size)) if size else 1
    digits = max(2, len(str(len(photos))))
    page = 0
    while shown := list(islice(trials, columns)):
        for number, trial in enumerate(shown, start=page * columns + 1):
            folder = f"{number:0{digits}}_{_file_name(Path(trial.cover.name).stem)[:40]}"
            for name, image in _single_pictures(trial):
                yield f"{folder}/{name}.png", image
        page += 1
        for spec in attacks:
            grid = labelled_grid(_rows(shown, spec))
            yield f"grid_{_file_name(spec)}_{page:0{digits}}.png", grid


def _single_pictures(trial: Trial) -> Iterator[tuple[str, Image.Image]]:
    yield "cover", trial.cover.image
    yield "container", trial.container
    yield "residual", residual(trial.container, trial.cover.image)
    yield "secret", trial.secret.image
    for spec, outcome in trial.outcomes.items():
        name = _file_name(spec)
        yield f"attacked_{name}", outcome.attacked
        yield f"revealed_{name}", outcome.revealed
        if trial.secret_is_photo:
            yield f"revealed_residual_{name}", residual(outcome.revealed, trial.secret.image)


def _rows(trials: Sequence[Trial], spec: str) -> dict[str, Sequence[Cell]]:
    return {
        "cover": [_named(t.cover.image, t.cover.name) for t in trials],
        "container": [_measured(t.container, t.cover.image) for t in trials],
        f"residual x{RESIDUAL_GAIN}": [(residual(t.container, t.cover.image), "") for t in trials],
        f"after {spec}": [(t.outcomes[spec].attacked, "") for t in trials],
        "secret": [_named(t.secret.image, t.secret.name) for t in trials],
        "revealed": [(t.outcomes[spec].revealed, t.outcomes[spec].caption()) for t in trials],
    }


def _named(image: Image.Image, path: str) -> Cell:
    # Pillow's own font has little beyond ASCII.
    return image, re.sub(r"[^ -~]", "?", Path(path).name)[:_MAX_CAPTION]


def _measured(image: Image.Image, original: Image.Image) -> Cell:
    return image, f"{psnr(image, original):.1f} dB"


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.+-]", "-", text).rstrip(".")
