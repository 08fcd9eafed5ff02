"""Result pictures: labelled grids, and every picture in them as a file of its own."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from PIL import Image

from stego.attacks.suites import chosen_attacks
from stego.formats.base import DEFAULT_STRENGTH, Strength
from stego.images.difference import residual
from stego.images.writing import encode
from stego.lab.evaluation.evaluator import Evaluator, Paths, Specs, size_for
from stego.lab.evaluation.grids import MAX_COLUMNS, labelled_grid, trial_rows
from stego.lab.scorers.base import Trial
from stego.model import Model, PathLike
from stego.system.files import slug, write_folder

_DEFAULT_ATTACK = "jpeg:80"
_MAX_GRID_WIDTH = 4096


def export_pictures(
    model: Model,
    images: Paths,
    folder: PathLike,
    *,
    secrets: Paths | None = None,
    attacks: Specs = (),
    suite: PathLike | None = None,
    strength: Strength = DEFAULT_STRENGTH,
    size: int | None = None,
    force: bool = False,
) -> list[Path]:
    """Writes what `stego export pictures` does: all of it, or nothing. Returns the files."""
    specs, folder = chosen_attacks(attacks, suite, [_DEFAULT_ATTACK]), Path(folder).expanduser()
    size = size_for([model], size)
    evaluator = Evaluator(images, specs, strength, size, secrets=secrets, output=folder)
    pictures = _pictures(model, evaluator)
    files = ((name, encode(image, "PNG")) for name, image in pictures)
    return [folder / name for name in write_folder(folder, files, replace=force)]


def _pictures(model: Model, evaluator: Evaluator) -> Iterator[tuple[str, Image.Image]]:
    """Yields each picture, with the relative path to save it at."""
    trials, size = evaluator.trials(model), evaluator.size
    # Full-size photos get a grid each, which keeps memory within bounds.
    columns = max(1, min(MAX_COLUMNS, _MAX_GRID_WIDTH // size)) if size else 1
    digits = max(2, len(str(evaluator.count)))
    page = 0
    while shown := list(islice(trials, columns)):
        for number, trial in enumerate(shown, start=page * columns + 1):
            folder = f"{number:0{digits}}_{slug(Path(trial.cover.name).stem)[:40]}"
            for name, image in _single_pictures(trial):
                yield f"{folder}/{name}.png", image
        page += 1
        for spec in evaluator.attacks:
            grid = labelled_grid(trial_rows(shown, spec))
            yield f"grid_{slug(spec)}_{page:0{digits}}.png", grid


def _single_pictures(trial: Trial) -> Iterator[tuple[str, Image.Image]]:
    yield "cover", trial.cover.image
    if not trial.is_refused:
        yield "container", trial.container
        yield "residual", residual(trial.container, trial.cover.image)
    for spec, outcome in trial.outcomes.items():
        yield f"attacked_{slug(spec)}", outcome.attacked
    for place, secret in enumerate(trial.secret.each()):
        number = f"_{place + 1}" if trial.secret.further else ""
        yield f"secret{number}", secret.image
        for spec, outcome in trial.outcomes.items():
            name, revealed = f"{number}_{slug(spec)}", outcome.each()[place].revealed
            yield f"revealed{name}", revealed
            if trial.secret_is_photo:
                yield f"revealed_residual{name}", residual(revealed, secret.image)
