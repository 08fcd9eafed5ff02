"""From trials to figures."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from stego.attacks.specs import parse_attacks
from stego.codec.bits import BitCoder
from stego.codec.model import Model
from stego.codec.strengths import DEFAULT_STRENGTH
from stego.data.finding import find_photos
from stego.evaluation.trials import Trial, read_pairs, run_trials, text_bytes
from stego.metrics import BitQuality, Quality, SecretQuality, average, compare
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
    coder = model.coder
    bits = (
        {"bits": coder.bits, "text_bytes": text_bytes(coder)} if isinstance(coder, BitCoder) else {}
    )
    return {
        "version": FORMAT_VERSION,
        "stego_version": __version__,
        "model_sha256": model.sha256,
        "size": size,
        "strength": strength,
        "images": len(scores),
        **bits,
        "container": {
            **figures(score.container for score in scores),
            "worst": {"image": worst.cover, **figures([worst.container])},
        },
        "attacks": {spec: _attack_figures(scores, spec) for spec in specs},
    }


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
