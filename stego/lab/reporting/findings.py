"""What a report measures of each model, by the method of `stego evaluate`."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

from stego.formats.base import DEFAULT_STRENGTH
from stego.lab.evaluation.evaluator import Evaluator, Options, Paths
from stego.lab.evaluation.scores import Score
from stego.lab.scorers.base import Result, Trial
from stego.model import Model

QUALITIES = {quality: f"jpeg:{quality}" for quality in (30, 40, 50, 60, 70, 80, 90, 100)}
DEFAULT_ATTACKS = (QUALITIES[80], QUALITIES[50])

_WORST_SECRETS = 3
_WORST_CONTAINERS = 2

Case = tuple[Score, Trial]


@dataclass(frozen=True)
class Findings:
    result: Result
    """At normal strength, for the report's attacks and every JPEG quality."""
    scores: list[Score]
    strengths: Sequence[Result]
    """At each strength, from the faintest, after the attack that is shown."""
    worst_secrets: list[Case]
    worst_containers: list[Case]


class Examiner:
    def __init__(
        self,
        photos: Paths,
        attacks: Sequence[str],
        size: int,
        options: Options,
    ) -> None:
        self.shown = DEFAULT_ATTACKS[0] if DEFAULT_ATTACKS[0] in attacks else attacks[0]
        self.evaluator = Evaluator(
            photos, attacks, DEFAULT_STRENGTH, size, also=[*QUALITIES.values()], **options
        )
        self._photos, self._size = photos, size
        self._options = options | {"metrics": (), "curves": (), "tamper": (), "unmarked": None}

    def examine(self, model: Model) -> Findings:
        scores: list[Score] = []
        secrets: list[Case] = []
        containers: list[Case] = []
        for score, trial in self.evaluator.scored(model):
            scores.append(score)
            case = score, trial
            secrets = heapq.nlargest(_WORST_SECRETS, [*secrets, case], key=self._secret_error)
            if not score.is_refused:
                containers = heapq.nsmallest(_WORST_CONTAINERS, [*containers, case], key=_likeness)
        result = self.evaluator.result(model, scores)
        strengths = [
            result if each == DEFAULT_STRENGTH else self._at(each, model)
            for each in ([DEFAULT_STRENGTH] if "psnr" in result else model.scheme.format.strengths)
        ]
        return Findings(result, scores, strengths, secrets, containers)

    def _at(self, strength: str, model: Model) -> Result:
        evaluator = Evaluator(self._photos, self.shown, strength, self._size, **self._options)
        return evaluator.result(model, evaluator.scores(model))

    def _secret_error(self, case: Case) -> float:
        return case[0].revealed[self.shown].error


def _likeness(case: Case) -> float:
    # Not PSNR, which a strength holds about equal.
    assert case[0].container is not None
    return case[0].container.ssim
