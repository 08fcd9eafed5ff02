"""What a report measures of each model, by the method of `stego evaluate`."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stego.api.model import Model
from stego.evaluation.scoring import Evaluator, Score, score, score_trial
from stego.models.coders import DEFAULT_STRENGTH
from stego.tasks.base import Result, Trial

SWEEP = {quality: f"jpeg:{quality}" for quality in (30, 40, 50, 60, 70, 80, 90, 100)}
SHOWN = SWEEP[80]

_WORST_SECRETS = 3
_WORST_CONTAINERS = 2

Case = tuple[Score, Trial]


@dataclass(frozen=True)
class Findings:
    result: Result
    """At normal strength, over the sweep."""
    scores: list[Score]
    strengths: Sequence[Result]
    """At each strength, from the faintest, after the attack that is shown."""
    worst_secrets: list[Case]
    worst_containers: list[Case]


def examine(model: Model, photos: Sequence[Path], size: int) -> Findings:
    evaluator = Evaluator(photos, SWEEP.values(), DEFAULT_STRENGTH, size)
    scores: list[Score] = []
    secrets: list[Case] = []
    containers: list[Case] = []
    for trial in evaluator.trials(model):
        scores.append(score_trial(trial))
        case = scores[-1], trial
        secrets = heapq.nlargest(_WORST_SECRETS, [*secrets, case], key=_secret_error)
        containers = heapq.nsmallest(_WORST_CONTAINERS, [*containers, case], key=_likeness)
    result = evaluator.result(model, scores)
    strengths = [
        result
        if each == DEFAULT_STRENGTH
        else score(model, photos, SHOWN, strength=each, size=size)
        for each in model.coder.strengths
    ]
    return Findings(result, scores, strengths, secrets, containers)


def _secret_error(case: Case) -> float:
    return case[0].revealed[SHOWN].error


def _likeness(case: Case) -> float:
    # Not PSNR, which a strength holds about equal.
    return case[0].container.ssim
