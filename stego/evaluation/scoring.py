"""From trials to figures."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from stego.attacks.specs import parse_attacks
from stego.codec.bits import BitCoder
from stego.codec.model import Model
from stego.codec.strengths import DEFAULT_STRENGTH
from stego.data.finding import find_photos
from stego.evaluation.detectability import check_enough, detectability
from stego.evaluation.trials import Trial, read_pairs, run_trials, text_bytes
from stego.metrics import BitQuality, Quality, SecretQuality, average, compare
from stego.version import __version__

FORMAT_VERSION = 1
DEFAULT_ATTACKS = ("none", "jpeg:90", "jpeg:80", "jpeg:70", "jpeg:50")

PathLike = str | os.PathLike[str]
Specs = str | Iterable[str]


@dataclass(frozen=True)
class Score:
    """The figures of one trial."""

    cover: str
    secret: str
    label: str
    container: Quality
    revealed: dict[str, SecretQuality]
    found: set[str]


def score_trial(trial: Trial) -> Score:
    return Score(
        trial.cover.name,
        trial.secret.name,
        trial.secret.label,
        compare(trial.container, trial.cover.image),
        {spec: trial.quality(spec) for spec in trial.outcomes},
        {spec for spec, outcome in trial.outcomes.items() if outcome.is_found},
    )


class Method:
    """The photos, attacks and settings that models are scored on. Making one checks them."""

    def __init__(
        self,
        images: PathLike | Iterable[PathLike],
        attacks: Specs,
        strength: str,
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
        trials = run_trials(model, pairs, self._attacks, self._strength)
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
                **figures(score.container for score in scores),
                "worst": {"image": worst.cover, **figures([worst.container])},
            },
            "attacks": {spec: _attack_figures(scores, spec) for spec in self._attacks},
        }
        if isinstance(model.coder, BitCoder):
            result |= {"bits": model.coder.bits, "text_bytes": text_bytes(model.coder)}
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
    strength: str = DEFAULT_STRENGTH,
    size: int = 256,
    detectability: Specs = (),
) -> dict[str, Any]:
    """Score a model on folders, lists or images. Returns what `stego evaluate --json` saves."""
    method = Method(images, attacks, strength, size, detectability)
    return method.result(model, method.scores(model))


def figures(qualities: Iterable[SecretQuality]) -> dict[str, float]:
    return average(qualities).figures()


def figures_by_label(scores: Sequence[Score], spec: str) -> dict[str, dict[str, float]]:
    """The secrets' figures for each label, or nothing if all have one label."""
    groups = defaultdict(list)
    for score in scores:
        groups[score.label].append(score.revealed[spec])
    if len(groups) < 2:
        return {}
    return {
        label: {**figures(groups[label]), "images": len(groups[label])} for label in sorted(groups)
    }


def _attack_figures(scores: Sequence[Score], spec: str) -> dict[str, Any]:
    worst = max(scores, key=lambda score: score.revealed[spec].error)
    labels = figures_by_label(scores, spec)
    is_bits = isinstance(worst.revealed[spec], BitQuality)
    culprit = {"image": worst.cover} if is_bits else {"image": worst.secret, "cover": worst.cover}
    return {
        **figures(score.revealed[spec] for score in scores),
        "found": sum(spec in score.found for score in scores),
        "worst": {**culprit, **worst.revealed[spec].figures()},
        **({"labels": labels} if labels else {}),
    }
