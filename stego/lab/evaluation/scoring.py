"""From trials to metrics."""

import math
import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from stego.attacks.chain import parse_attacks
from stego.attacks.channel import attacks_of
from stego.attacks.suites import chosen_attacks
from stego.errors import InputError, listed
from stego.formats.coder import DEFAULT_STRENGTH, Strength, as_strength
from stego.images.finding import find_photos, output_filter
from stego.lab.data.holdout import read_pairs
from stego.lab.evaluation.detectability import check_enough, detectability
from stego.lab.metrics import Fidelity, Metrics, average, compare
from stego.lab.tasks.base import Trial, task_for
from stego.lab.tensors import described
from stego.model import Model, PathLike, checked_model
from stego.registry import METRICS
from stego.secrets import Picture
from stego.version import __version__

FORMAT_VERSION = 1
DEFAULT_ATTACKS = ("none", "jpeg:90", "jpeg:80", "jpeg:70", "jpeg:50")

_ALWAYS_MEASURED = ("psnr", "ssim")

Specs = str | Iterable[str]
Paths = PathLike | Iterable[PathLike]


@dataclass(frozen=True)
class Score:
    """The metrics of one trial."""

    cover: str
    secret: str
    label: str
    secret_is_photo: bool
    container: Fidelity
    revealed: dict[str, Metrics]
    found: dict[str, bool]
    """Empty for a model that cannot tell."""


def score_trial(trial: Trial, metrics: Sequence[str] = ()) -> Score:
    """`metrics` are measured on the container, and on what is revealed if that is a photo."""
    revealed = {spec: outcome.metrics() for spec, outcome in trial.outcomes.items()}
    for spec, outcome in trial.outcomes.items():
        if isinstance(fidelity := revealed[spec], Fidelity):
            more = _measured(metrics, outcome.revealed, trial.secret.image)
            revealed[spec] = replace(fidelity, more=more)
    pair = trial.container, trial.cover.image
    return Score(
        trial.cover.name,
        trial.secret.name,
        trial.secret.label,
        trial.secret_is_photo,
        replace(compare(*pair), more=_measured(metrics, *pair)),
        revealed,
        {spec: outcome.is_found for spec, outcome in trial.outcomes.items() if trial.can_tell},
    )


def _measured(metrics: Sequence[str], output: Image.Image, target: Image.Image) -> dict[str, float]:
    values = {}
    for name in metrics:
        value: Any = METRICS[name](output.copy(), target.copy())
        is_number = hasattr(value, "__float__") and math.prod(np.shape(value)) == 1
        if not is_number or not math.isfinite(number := np.asarray(value).item()):
            shown = value if is_number else described(value)
            raise InputError(f"the metric {name!r} should return one finite number, not {shown}")
        values[name] = float(number)
    return values


def listed_paths(paths: Paths) -> list[Path]:
    return list(map(Path, listed(paths, (str, os.PathLike), "images are given as paths")))


def _listed(specs: Specs) -> list[str]:
    return list(dict.fromkeys(listed(specs, (str,), "attacks and metrics are given by name")))


class Evaluator:
    """The photos, attacks and settings that models are scored on. Making one checks them."""

    def __init__(
        self,
        images: Paths,
        attacks: Specs,
        strength: Strength,
        size: int,
        detectability: Specs = (),
        *,
        secrets: Paths | None = None,
        metrics: Specs = (),
        output: Path | None = None,
        survive: str | None = None,
    ) -> None:
        """What lies in the folder `output` is not taken for a photo."""
        self.attacks, self._saved_as = (parse_attacks(_listed(x)) for x in (attacks, detectability))
        attacks_of(survive)
        self._survive = survive
        self.metrics = [name for name in _listed(metrics) if name not in _ALWAYS_MEASURED]
        for name in (name for name in self.metrics if name not in METRICS):
            raise InputError(
                f"there is no metric {name!r}; choose from {', '.join(METRICS)}, "
                "or for one of your own, add --plugin"
            )
        sources = [listed_paths(images), [] if secrets is None else listed_paths(secrets)]
        self._photos, self._secrets = (find_photos(x, output_filter(output, x)) for x in sources)
        if not self._photos:
            raise InputError("there are no images to score")
        self.inputs: list[os.PathLike[str]] = [*chain(*sources), *self._photos, *self._secrets]
        self._strength, self.size = as_strength(strength), size
        self.count = max(len(self._photos), len(self._secrets))
        if self._saved_as:
            check_enough(self._photos)

    def check(self, model: Model) -> None:
        checked_model(model).coder.check(self._strength, None)
        if self._secrets and Picture not in model.coder.hides:
            hidden = task_for(model.coder).name
            raise InputError(f"this model hides {hidden}, so it takes no --secrets")

    def check_photos(self) -> None:
        """Tries the size, attacks and metrics on a pair, for a caller with long work before it."""
        cover, _ = next(read_pairs(self._photos, self.size, self._secrets))
        attacked = [x.on_image(cover.image, cover.image).image for x in self.attacks.values()]
        _measured(self.metrics, attacked[0].point(lambda level: level ^ 1), attacked[0])

    def caveat(self, model: Model) -> str | None:
        """Says so if the model is given another kind of secret than it was trained on."""
        kind = model.secret_kind
        if kind is None or self._secrets or Picture not in model.coder.hides:
            return None
        return (
            f"{model.name} was trained on secrets of their own (secret.kind {kind}), and is "
            "scored on photos; for secrets of that kind, give --secrets"
        )

    def trials(self, model: Model) -> Iterator[Trial]:
        self.check(model)
        pairs = read_pairs(self._photos, self.size, self._secrets)
        trials = task_for(model.coder, self._survive).trials(pairs, self.attacks, self._strength)
        with tqdm(trials, "Scoring", self.count, leave=False, delay=2, disable=None) as bar:
            yield from bar

    def scores(self, model: Model) -> list[Score]:
        return [score_trial(trial, self.metrics) for trial in self.trials(model)]

    def result(self, model: Model, scores: Sequence[Score]) -> dict[str, Any]:
        worst = min(scores, key=lambda score: score.container.psnr)
        result = {
            "version": FORMAT_VERSION,
            "stego_version": __version__,
            "model_sha256": model.sha256,
            "size": self.size,
            "strength": self._strength,
            "images": len(scores),
            "container": {
                **mean_metrics(score.container for score in scores),
                "worst": {"image": worst.cover, **mean_metrics([worst.container])},
            },
            "attacks": {spec: _attack_metrics(scores, spec) for spec in self.attacks},
            "task": task_for(model.coder).name,
            **task_for(model.coder).description(),
            **({"metrics": self.metrics} if self.metrics else {}),
            **({"survive": self._survive} if self._survive else {}),
        }
        if self._saved_as:
            result["detectability"] = detectability(
                model, self._photos, self._saved_as, self._strength, self.size, self._secrets
            )
        return result


def score(
    model: Model,
    images: Paths,
    attacks: Specs = DEFAULT_ATTACKS,
    *,
    strength: Strength = DEFAULT_STRENGTH,
    size: int = 256,
    detectability: Specs = (),
    secrets: Paths | None = None,
    suite: PathLike | None = None,
    metrics: Specs = (),
    survive: str | None = None,
) -> dict[str, Any]:
    """Scores a model on folders, lists or images. Returns what `stego evaluate --json` saves."""
    if suite is not None or survive is not None:
        given = None if attacks is DEFAULT_ATTACKS else attacks
        attacks = chosen_attacks(given, suite, default_attacks(survive))
    evaluator = Evaluator(
        images,
        attacks,
        strength,
        size,
        detectability,
        secrets=secrets,
        metrics=metrics,
        survive=survive,
    )
    evaluator.check(model)
    if caveat := evaluator.caveat(model):
        warnings.warn(caveat.replace("--secrets", "`secrets`"), stacklevel=2)
    return evaluator.result(model, evaluator.scores(model))


def default_attacks(survive: str | None) -> tuple[str, ...]:
    return DEFAULT_ATTACKS if survive is None else (survive,)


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
        "found": sum(score.found[spec] for score in scores) if scores[0].found else None,
        "worst": {**culprit, **worst.revealed[spec].as_dict()},
        **({"labels": labels} if labels else {}),
    }
