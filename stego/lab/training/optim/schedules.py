"""Learning-rate schedules. Each gives a factor per net, so a changed rate always takes effect."""

import math
from typing import Annotated, Literal

from pydantic import Field

from stego.config.fields import Count, Int, Part, by_kind
from stego.lab.training.progress import Plateau, Progress

Steps = Annotated[Int, Field(ge=0)]
Cut = Annotated[float, Field(gt=0, lt=1)]


class Schedule(Part):
    warmup_steps: Steps = 100
    """Steps in which the rate rises from zero."""

    def factors(self, progress: Progress, done: float) -> tuple[float, float]:
        """Returns each net's share of its peak rate, `done` (0 to 1) of the way through."""
        warmup = (progress.step + 1) / max(1, self.warmup_steps)
        hnet, rnet = self._decay(progress, done)
        return min(1.0, warmup, hnet), min(1.0, warmup, rnet)

    def observe(self, progress: Progress, loss_sum: float, loss_r: float) -> None:
        """Takes note of a validation."""

    def _decay(self, progress: Progress, done: float) -> tuple[float, float]:
        return 1.0, 1.0


class ConstantSchedule(Schedule):
    kind: Literal["constant"] = "constant"
    """Hold the rate."""


class LinearSchedule(Schedule):
    kind: Literal["linear"] = "linear"
    """Hold the rate, then let it fall to zero at whichever limit ends the run."""
    decay_share: Annotated[float, Field(gt=0, le=1)] = 0.7
    """The last share of the run, in which the rate falls."""

    def _decay(self, progress: Progress, done: float) -> tuple[float, float]:
        factor = (1 - done) / self.decay_share
        return factor, factor


class CosineSchedule(Schedule):
    kind: Literal["cosine"] = "cosine"
    """Half a cosine, over the whole run."""
    floor: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The share of the peak rate that it ends at."""

    def _decay(self, progress: Progress, done: float) -> tuple[float, float]:
        factor = self.floor + (1 - self.floor) * (1 + math.cos(math.pi * done)) / 2
        return factor, factor


class StepSchedule(Schedule):
    kind: Literal["step"] = "step"
    """Cut the rate at regular steps."""
    every: Count = 10_000
    """Steps between cuts."""
    factor: Cut = 0.5
    """What a cut multiplies the rate by."""

    def _decay(self, progress: Progress, done: float) -> tuple[float, float]:
        factor = self.factor ** (progress.step // self.every)
        return factor, factor


class PlateauSchedule(Schedule):
    kind: Literal["plateau"] = "plateau"
    """Cut Hnet's rate when the validation loss stalls, and Rnet's when the secret's part does."""
    factor: Cut = 0.2
    """What a cut multiplies the rate by."""
    hnet_patience: Steps = 5
    """Epochs without a better loss that Hnet's rate outlasts."""
    rnet_patience: Steps = 8
    """The same for Rnet."""

    def _decay(self, progress: Progress, done: float) -> tuple[float, float]:
        return self.factor**progress.hnet_plateau.cuts, self.factor**progress.rnet_plateau.cuts

    def observe(self, progress: Progress, loss_sum: float, loss_r: float) -> None:
        _track(progress.hnet_plateau, loss_sum, self.hnet_patience)
        _track(progress.rnet_plateau, loss_r, self.rnet_patience)


def _track(plateau: Plateau, loss: float, patience: int) -> None:
    if plateau.best is None or loss < plateau.best:
        plateau.best, plateau.stalled = loss, 0
    elif plateau.stalled < patience:
        plateau.stalled += 1
    else:
        plateau.cuts, plateau.stalled = plateau.cuts + 1, 0


AnySchedule = Annotated[
    Schedule,
    by_kind(LinearSchedule, CosineSchedule, StepSchedule, PlateauSchedule, ConstantSchedule),
]
