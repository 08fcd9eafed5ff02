"""Validation: the method of `stego evaluate`, on the held-out photos."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from PIL import Image

from stego.attacks.chain import parse_attacks
from stego.data.settings import UNNAMED
from stego.evaluation.grids import plain_grid
from stego.evaluation.scoring import Score, metrics_by_label, score_trial
from stego.metrics import Fidelity, Metrics, average
from stego.models.coders import DEFAULT_STRENGTH
from stego.models.nets import Nets
from stego.tasks.base import Trial
from stego.tensors import to_tensor
from stego.training.data import Pairs
from stego.training.objective import task_of
from stego.training.settings import TrainSettings

_GRID_COLUMNS = 4


@dataclass(frozen=True)
class SetResult:
    container: Fidelity
    secret: Metrics
    loss_sum: float
    labels: dict[str, dict[str, float]]


@dataclass(frozen=True)
class Validation:
    attack: str
    overall: SetResult
    """Each set counts the same, whatever its size."""
    sets: dict[str, SetResult]
    """The named ones."""
    grid: Image.Image
    """The same pairs every time."""


def validate(nets: Nets, sets: Mapping[str, Pairs], settings: TrainSettings) -> Validation:
    spec, task = settings.val_attack, task_of(nets)
    scores: dict[str, list[Score]] = {name: [] for name in sets}
    shown = []
    for name, pairs in sets.items():
        for trial in task.trials(pairs, parse_attacks([spec]), DEFAULT_STRENGTH):
            if len(scores[name]) < max(1, _GRID_COLUMNS // len(sets)):
                shown.append(trial)
            scores[name].append(score_trial(trial))
    named = {name: _result([each], settings) for name, each in scores.items() if name != UNNAMED}
    return Validation(spec, _result(list(scores.values()), settings), named, _grid(shown, spec))


def criterion(sets: Mapping[str, Pairs], settings: TrainSettings) -> str:
    """Returns a digest that is equal whenever validation losses can be compared."""
    sizes = list(map(len, sets.values()))
    digest = hashlib.sha256(repr((settings.val_attack, settings.beta, sizes)).encode())
    for pairs in sets.values():
        for cover, secret in pairs:
            digest.update(cover.image.tobytes() + secret.image.tobytes())
    return digest.hexdigest()


def _result(sets: Sequence[Sequence[Score]], settings: TrainSettings) -> SetResult:
    spec = settings.val_attack
    container = average(average(score.container for score in each) for each in sets)
    secret = average(average(score.revealed[spec] for score in each) for each in sets)
    labels = metrics_by_label([score for each in sets for score in each], spec)
    return SetResult(container, secret, container.mse + settings.beta * secret.error, labels)


def _grid(trials: Sequence[Trial], spec: str) -> Image.Image:
    columns = [
        (t.cover.image, t.container, outcome.attacked, t.secret.image, outcome.revealed)
        for t in trials
        for outcome in [t.outcomes[spec]]
    ]
    return plain_grid([torch.cat(list(map(to_tensor, row))) for row in zip(*columns, strict=True)])
