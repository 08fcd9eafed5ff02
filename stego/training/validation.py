"""Validation: the method of `stego evaluate`, on the held-out photos."""

from collections.abc import Sequence
from dataclasses import dataclass

from stego.attacks.specs import parse_attacks
from stego.codec import DEFAULT_STRENGTH, Model
from stego.data.holdout import Example
from stego.evaluation.scoring import figures_by_label, score_trial
from stego.evaluation.trials import run_trials
from stego.metrics import Quality, average
from stego.models.nets import Nets
from stego.training.settings import TrainSettings


@dataclass(frozen=True)
class Validation:
    attack: str
    container: Quality
    secret: Quality
    loss_sum: float
    labels: dict[str, dict[str, float]]


def validate(
    nets: Nets, pairs: Sequence[tuple[Example, Example]], settings: TrainSettings
) -> Validation:
    spec = settings.val_attack
    trials = run_trials(Model(nets), pairs, parse_attacks([spec]), DEFAULT_STRENGTH)
    scores = [score_trial(trial) for trial in trials]
    container = average(score.container for score in scores)
    secret = average(score.revealed[spec] for score in scores)
    loss_sum = container.mse + settings.beta * secret.mse
    return Validation(spec, container, secret, loss_sum, figures_by_label(scores, spec))
