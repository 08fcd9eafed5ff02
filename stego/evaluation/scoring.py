"""From trials to figures."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from stego.attacks.specs import parse_attacks
from stego.codec.model import Model
from stego.codec.strengths import DEFAULT_STRENGTH
from stego.data.finding import find_photos
from stego.evaluation.trials import Trial, read_pairs, run_trials
from stego.metrics import Quality, average, compare
from stego.version import __version__

FORMAT_VERSION = 1
DEFAULT_ATTACKS = ("none", "jpeg:90", "jpeg:80", "jpeg:70", "jpeg:50")

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Score:
    """The figures of one trial."""

    cover: str
    secret: str
    label: str
    container: Quality
    revealed: dict[str, Quality]
    found: set[str]


def score_trial(trial: Trial) -> Score:
    return Score(
        trial.cover.name,
        trial.secret.name,
        trial.secret.label,
        compare(trial.container, trial.cover.image),
        {spec: compare(image, trial.secret.image) for spec, image in trial.revealed.items()},
        trial.found,
    )


def score(
    model: Model,
    images: PathLike | Iterable[PathLike],
    attacks: str | Iterable[str] = DEFAULT_ATTACKS,
    *,
    strength: str = DEFAULT_STRENGTH,
    size: int = 256,
) -> dict[str, Any]:
    """Score a model on folders, lists or images. Returns what `stego evaluate --json` saves."""
    specs = [attacks] if isinstance(attacks, str) else list(attacks)
    real_attacks = parse_attacks(specs)
    photos = find_photos(map(Path, [images] if isinstance(images, str | os.PathLike) else images))
    trials = run_trials(model, read_pairs(photos, size), real_attacks, strength)
    with tqdm(trials, "Scoring", len(photos), leave=False, delay=2, disable=None) as bar:
        scores = [score_trial(trial) for trial in bar]
    worst = min(scores, key=lambda score: score.container.psnr)
    return {
        "version": FORMAT_VERSION,
        "stego_version": __version__,
        "model_sha256": model.sha256,
        "size": size,
        "strength": strength,
        "images": len(scores),
        "container": {
            **figures(score.container for score in scores),
            "worst": {"image": worst.cover, **figures([worst.container])},
        },
        "attacks": {spec: _attack_figures(scores, spec) for spec in specs},
    }


def figures(qualities: Iterable[Quality]) -> dict[str, float]:
    mean = average(qualities)
    return {"psnr": mean.psnr, "ssim": mean.ssim}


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
    worst = min(scores, key=lambda score: score.revealed[spec].psnr)
    labels = figures_by_label(scores, spec)
    return {
        **figures(score.revealed[spec] for score in scores),
        "found": sum(spec in score.found for score in scores),
        "worst": {"image": worst.secret, "cover": worst.cover, **figures([worst.revealed[spec]])},
        **({"labels": labels} if labels else {}),
    }
