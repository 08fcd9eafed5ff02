"""How far a run has come, and how far it may go."""

import math
from dataclasses import dataclass

from pydantic import BaseModel, Field


class Plateau(BaseModel):
    best: float | None = None
    stalled: int = 0
    cuts: int = 0


class Progress(BaseModel):
    """The trainer's state, apart from tensors. Checkpoints store it."""

    step: int = 0
    """Steps done."""
    skipped: int = 0
    """Those of them that were not finite, and changed nothing."""
    seconds: float = 0.0
    steps_per_pass: int = 0
    """As the run began: a batch size changed later must not move the run's end."""
    criterion: str = ""
    """A digest of all that validation losses depend on, besides the weights."""
    best_loss: float | None = None
    hnet_plateau: Plateau = Field(default_factory=Plateau)
    rnet_plateau: Plateau = Field(default_factory=Plateau)
    log_sizes: dict[str, int] = Field(default_factory=dict)
    """Where to cut each log on resuming, so that it holds each step once."""

    def judge_by(self, criterion: str) -> None:
        """Forgets the best losses, if they cannot be compared with those to come."""
        if criterion != self.criterion:
            self.criterion = criterion
            self.best_loss = self.hnet_plateau.best = self.rnet_plateau.best = None


@dataclass(frozen=True)
class Position:
    """Where the step just done lies. Epoch and batch count from 0."""

    step: int
    done: float
    epoch: int
    epochs: int
    batch: int
    batches: int

    def is_due(self, every: int) -> bool:
        """Returns whether it is time for what happens `every` so many steps, and at the end."""
        return self.step % every == 0 or self.done == 1


@dataclass(frozen=True)
class Budget:
    steps_per_epoch: int
    epochs: int | None
    max_steps: int | None
    max_minutes: float | None

    @property
    def steps(self) -> float:
        return min(self.max_steps or math.inf, (self.epochs or math.inf) * self.steps_per_epoch)

    def done(self, progress: Progress) -> float:
        """Returns the share done, by the limit that is nearest."""
        by_time = progress.seconds / (60 * (self.max_minutes or math.inf))
        return min(1.0, max(progress.step / self.steps, by_time))

    def advance(self, progress: Progress, seconds: float, skipped: bool) -> Position:
        """Counts a step that ended `seconds` into the run."""
        epoch, batch = divmod(progress.step, self.steps_per_epoch)
        progress.step, progress.seconds = progress.step + 1, seconds
        progress.skipped += skipped
        done = self.done(progress)
        # Under a time limit alone, the number of epochs can only be an estimate.
        steps = self.steps if self.steps < math.inf else progress.step / done
        epochs = self.epochs or math.ceil(steps / self.steps_per_epoch)
        return Position(progress.step, done, epoch, epochs, batch, self.steps_per_epoch)
