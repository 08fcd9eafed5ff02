"""The threshold of detection, and its check on photos that hold nothing."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stego.attacks.base import Attacked
from stego.images.arrays import checksum
from stego.lab.evaluation.intervals import interval
from stego.lab.evaluation.scores import Score, Unmarked
from stego.lab.scorers.base import Trial

DEFAULT_FPR = 0.001


def read_unmarked(trial: Trial, count: int) -> list[Unmarked]:
    """Reads the cover, and then crops of at least half its sides, for the trial's own secret.

    A method that only remembers what it has hidden then scores as high here.
    """
    cover, readings = trial.cover.image, []
    random = np.random.default_rng(checksum(cover))
    for number in range(count):
        size = np.array(cover.size)
        sides = random.integers(size // 2 if number else size, size, endpoint=True)
        corner = random.integers(0, size - sides, endpoint=True)
        left, top, right, bottom = map(int, [*corner, *corner + sides])
        outcome = trial.outcome_of(Attacked(cover.crop((left, top, right, bottom))))
        readings.append(Unmarked(outcome.p_value(), trial.can_tell and outcome.is_found))
    return readings


class Threshold:
    """A p-value of `fpr`, or as much less as it takes for unmarked photos to keep to that rate."""

    def __init__(self, scores: Sequence[Score], fpr: float) -> None:
        self._unmarked, self._fpr = [x for score in scores for x in score.unmarked], fpr
        p_values = sorted(each.p_value for each in self._unmarked)
        self._bound = p_values[math.floor(fpr * len(p_values))] if p_values else math.inf

    def passes(self, p_value: float) -> bool:
        return p_value <= self._fpr and p_value < self._bound

    def report(self) -> dict[str, Any]:
        if not (passed := [each.p_value <= self._fpr for each in self._unmarked]):
            return {}
        return {
            "photos": len(passed),
            "found": sum(each.is_found for each in self._unmarked),
            "detected": sum(passed),
            "interval": interval(passed),
            "threshold": min(self._fpr, self._bound),
            "are_enough": len(passed) >= least_photos(self._fpr),
        }


def least_photos(fpr: float) -> int:
    """So many give one false positive, on average."""
    return math.ceil(round(1 / fpr, 6))
