"""From a trial to its metrics."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from stego.errors import InputError
from stego.lab.metrics import Fidelity, Metrics, compare
from stego.lab.scorers.base import Trial
from stego.lab.scorers.pictures import PictureOutcome
from stego.lab.tensors import described
from stego.registry import METRICS


class Unmarked(NamedTuple):
    """What was read from a photo without the secret."""

    p_value: float
    is_found: bool


@dataclass(frozen=True)
class Score:
    """The metrics of one trial."""

    cover: str
    secret: str
    label: str
    secret_is_photo: bool
    container: Fidelity | None
    """None if `hide` refuses the cover."""
    revealed: dict[str, Metrics]
    found: dict[str, bool]
    """Empty for a model that cannot tell."""
    hide_seconds: float
    unmarked: list[Unmarked] = field(default_factory=list)

    @property
    def is_refused(self) -> bool:
        return self.container is None


def score_trial(trial: Trial, metrics: Sequence[str] = ()) -> Score:
    """`metrics` are measured on the container, and on what is revealed if that is a photo."""
    revealed = {spec: outcome.metrics() for spec, outcome in trial.outcomes.items()}
    for spec, outcome in trial.outcomes.items():
        if isinstance(outcome, PictureOutcome) and isinstance(fidelity := revealed[spec], Fidelity):
            of_each = [measured(metrics, each.revealed, each.secret) for each in outcome.each()]
            means = {name: fmean(each[name] for each in of_each) for name in metrics}
            revealed[spec] = replace(fidelity, more=means | fidelity.more)
    container = None
    if not trial.is_refused:
        pair = trial.container, trial.cover.image
        container = replace(compare(*pair), more=measured(metrics, *pair))
    return Score(
        trial.cover.name,
        trial.secret.name,
        trial.secret.label,
        trial.secret_is_photo,
        container,
        revealed,
        {spec: outcome.is_found for spec, outcome in trial.outcomes.items() if trial.can_tell},
        trial.hide_seconds,
    )


def measured(metrics: Sequence[str], output: Image.Image, target: Image.Image) -> dict[str, float]:
    values = {}
    for name in metrics:
        value: Any = METRICS[name](output.copy(), target.copy())
        is_number = hasattr(value, "__float__") and math.prod(np.shape(value)) == 1
        if not is_number or not math.isfinite(number := np.asarray(value).item()):
            shown = value if is_number else described(value)
            raise InputError(f"the metric {name!r} should return one finite number, not {shown}")
        values[name] = float(number)
    return values
