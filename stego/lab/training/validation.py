"""Validation: the method of `stego evaluate`, on the held-out photos."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import torch
from PIL import Image
from torch.nn.functional import mse_loss

from stego.attacks.chain import parse_attacks
from stego.formats.base import DEFAULT_STRENGTH
from stego.lab.data.settings import UNNAMED
from stego.lab.evaluation.grids import labelled_grid, trial_rows
from stego.lab.evaluation.results import metrics_by_label
from stego.lab.evaluation.scores import Score, score_trial
from stego.lab.losses import Mse
from stego.lab.metrics import Fidelity, Metrics, average
from stego.lab.nets.base import Nets, output_and_terms
from stego.lab.runtime.torch_runtime import scheme_of
from stego.lab.scorers.base import Terms, Trial, scorer_for
from stego.lab.tasks.base import Task, task_of
from stego.lab.tensors import to_tensor
from stego.lab.training.data import Pairs
from stego.lab.training.objective import losses_of
from stego.lab.training.settings import TrainSettings

_GRID_COLUMNS = 4


@dataclass(frozen=True)
class SetResult:
    container: Fidelity | None
    """Of the covers that `hide` takes. None if it refuses them all."""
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


class _Scored(NamedTuple):
    score: Score
    loss: float


def validate(nets: Nets, sets: Mapping[str, Pairs], settings: TrainSettings) -> Validation:
    spec, task, scheme = settings.val_attack, task_of(nets), scheme_of(nets)
    scorer = scorer_for(
        scheme, Terms(survive=spec if scheme.format.adapts_rate else None, is_raw=True)
    )
    scored: dict[str, list[_Scored]] = {name: [] for name in sets}
    attacks = parse_attacks([spec])
    shown, device = [], next(nets.parameters()).device
    with _returned_terms(nets) as terms:
        for name, pairs in sets.items():
            for pair in pairs:
                trial = scorer.trial(*pair, attacks, DEFAULT_STRENGTH)
                if len(scored[name]) < max(1, _GRID_COLUMNS // len(sets)):
                    shown.append(trial)
                if scheme.format.adapts_rate:
                    # The bits' loss says nothing at a rate that adapts. The picture that fits does.
                    loss = float(mse_loss(*trial.outcomes[spec].output_and_target()))
                else:
                    loss = _loss(trial, task, settings, device)
                loss += sum(map(fmean, terms.values()))
                scored[name].append(_Scored(score_trial(trial), loss))
                terms.clear()
    named = {name: _result([each], spec) for name, each in scored.items() if name != UNNAMED}
    grid = labelled_grid(trial_rows(shown, spec))
    return Validation(spec, _result(list(scored.values()), spec), named, grid)


def criterion(sets: Mapping[str, Pairs], task: Task, settings: TrainSettings) -> str:
    """Returns a digest that is equal whenever validation losses can be compared."""
    sizes = list(map(len, sets.values()))
    digest = hashlib.sha256(repr((settings.val_attack, settings.beta, sizes)).encode())
    losses = [[loss.model_dump(mode="json") for loss in x] for x in losses_of(task, settings)]
    # Stored runs of pictures have digests without the losses, which were always these.
    if task.name != "pictures" or losses != [[Mse().model_dump()]] * 2:
        digest.update(json.dumps(losses).encode())
    for pairs in sets.values():
        for cover, secret in pairs:
            digest.update(cover.image.tobytes() + secret.image.tobytes())
    return digest.hexdigest()


@torch.no_grad()
def _loss(trial: Trial, task: Task, settings: TrainSettings, device: torch.device) -> float:
    """Returns the loss that is trained, of the 8-bit container and what the real attack left."""
    pairs = (
        (to_tensor(trial.container), to_tensor(trial.cover.image)),
        trial.outcomes[settings.val_attack].output_and_target(),
    )
    loss_h, loss_r = (
        sum(x.weight * float(x(output.to(device), target.to(device))) for x in losses if x.weight)
        for losses, (output, target) in zip(losses_of(task, settings), pairs, strict=True)
    )
    return loss_h + settings.beta * loss_r


@contextmanager
def _returned_terms(nets: Nets) -> Iterator[dict[str, list[float]]]:
    """Collects the loss terms that the nets return, which their scheme drops."""
    terms: dict[str, list[float]] = {}

    def collect(net: object, inputs: object, result: object) -> None:
        for name, term in output_and_terms(result)[1].items():
            terms.setdefault(name, []).append(float(term))

    with nets.hnet.register_forward_hook(collect), nets.rnet.register_forward_hook(collect):
        yield terms


def _result(sets: Sequence[Sequence[_Scored]], spec: str) -> SetResult:
    made = ([x.score.container for x in each if x.score.container is not None] for each in sets)
    means = [average(containers) for containers in made if containers]
    container = average(means) if means else None
    secret = average(average(x.score.revealed[spec] for x in each) for each in sets)
    labels = metrics_by_label([x.score for each in sets for x in each], spec)
    return SetResult(container, secret, fmean(fmean(x.loss for x in each) for each in sets), labels)
