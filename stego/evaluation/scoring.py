"""From trials to metrics."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from stego.api.model import Model, PathLike
from stego.attacks.chain import parse_attacks
from stego.data.finding import find_photos
from stego.data.holdout import read_pairs
from stego.evaluation.detectability import check_enough, detectability
from stego.metrics import Fidelity, Metrics, average, compare
from stego.models.coders import DEFAULT_STRENGTH, Strength
from stego.tasks.base import Trial, task_for
from stego.version import __version__

FORMAT_VERSION = 1
DEFAULT_ATTACKS = ("none", "jpeg:90", "jpeg:80", "jpeg:70", "jpeg:50")

Specs = str | Iterable[str]


@dataclass(frozen=True)
class Score:
    """The metrics of one trial."""

    cover: str
    secret: str
    label: str
    secret_is_photo: bool
    container: Fidelity
    revealed: dict[str, Metrics]
    found: set[str]


def score_trial(trial: Trial) -> Score:
    return Score(
        trial.cover.name,
        trial.secret.name,
        trial.secret.label,
        trial.secret_is_photo,
        compare(trial.container, trial.cover.image),
        {spec: outcome.metrics() for spec, outcome in trial.outcomes.items()},
        {spec for spec, outcome in trial.outcomes.items() if outcome.is_found},
    )


class Evaluator:
    """The photos, attacks and settings that models are scored on. Making one checks them."""

    def __init__(
        self,
        images: PathLike | Iterable[PathLike],
        attacks: Specs,
        strength: Strength,
        size: int,
        detectability: Specs = (),
    ) -> None:
        self._attacks, self._saved_as = (
            parse_attacks([specs] if isinstance(specs, str) else specs)
            for specs in (attacks, detectability)
        )
        sources = [images] if isinstance(images, str | os.PathLike) else images
        self._photos = find_photos(map(Path, sources))
        self._strength, self._size = strength, size
        if self._saved_as:
            check_enough(self._photos)

    def trials(self, model: Model) -> Iterator[Trial]:
        pairs = read_pairs(self._photos, self._size)
        trials = task_for(model.coder).trials(pairs, self._attacks, self._strength)
        with tqdm(trials, "Scoring", len(self._photos), leave=False, delay=2, disable=None) as bar:
            yield from bar

    def scores(self, model: Model) -> list[Score]:
        return list(map(score_trial, self.trials(model)))

    def result(self, model: Model, scores: Sequence[Score]) -> dict[str, Any]:
        worst = min(scores, key=lambda score: score.container.psnr)
        result = {
            "version": FORMAT_VERSION,
            "stego_version": __version__,
            "model_sha256": model.sha256,
            "size": self._size,
            "strength": self._strength,
            "images": len(scores),
            "container": {
                **mean_metrics(score.container for score in scores),
                "worst": {"image": worst.cover, **mean_metrics([worst.container])},
            },
            "attacks": {spec: _attack_metrics(scores, spec) for spec in self._attacks},
            "task": model.coder.task,
            **task_for(model.coder).description(),
        }
        if self._saved_as:
            result["detectability"] = detectability(
                model, self._photos, self._saved_as, self._strength, self._size
            )
        return result


def score(
    model: Model,
    images: PathLike | Iterable[PathLike],
    attacks: Specs = DEFAULT_ATTACKS,
    *,
    strength: Strength = DEFAULT_STRENGTH,
    size: int = 256,
    detectability: Specs = (),
) -> dict[str, Any]:
    """Scores a model on folders, lists or images. Returns what `stego evaluate --json` saves."""
    method = Evaluator(images, attacks, strength, size, detectability)
    return method.result(model, method.scores(model))


def mean_metrics(metrics: Iterable[Metrics]) -> dict[str, float]:
    return average(metrics).as_dict()


def metrics_by_label(scores: Sequence[Score], spec: str) -> dict[str, dict[str, float]]:
    """Returns the secrets' metrics for each label, or nothing if all have one label."""
    groups = defaultdict(list)
    for score in scores:
        groups[score.label].append(score.revealed[spec])
    if len(groups) < 2:
        return {}
    return {
        label: {**mean_metrics(groups[label]), "images": len(groups[label])}
        for label in sorted(groups)
    }


def _attack_metrics(scores: Sequence[Score], spec: str) -> dict[str, Any]:
    worst = max(scores, key=lambda score: score.revealed[spec].error)
    labels = metrics_by_label(scores, spec)
    culprit = {"image": worst.cover}
    if worst.secret_is_photo:
        culprit = {"image": worst.secret, "cover": worst.cover}
    return {
        **mean_metrics(score.revealed[spec] for score in scores),
        "found": sum(spec in score.found for score in scores),
        "worst": {**culprit, **worst.revealed[spec].as_dict()},
        **({"labels": labels} if labels else {}),
    }
