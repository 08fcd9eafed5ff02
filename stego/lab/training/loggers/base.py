"""What the loop tells the loggers after each step."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from stego.lab.training.progress import Position
from stego.lab.training.step import StepResult
from stego.lab.training.validation import Validation


@dataclass(frozen=True)
class Timing:
    images: int
    """In all processes together."""
    data_seconds: float
    model_seconds: float

    @property
    def seconds(self) -> float:
        return self.data_seconds + self.model_seconds


@dataclass(frozen=True)
class StepReport:
    at: Position
    result: StepResult
    timing: Timing
    validation: Validation | None
    is_best: bool
    is_interrupted: bool

    @property
    def metrics(self) -> dict[str, float]:
        """The step's numbers, under the names that every log gives them."""
        result, timing = self.result, self.timing
        return {
            **result.metrics,
            "lr": result.rates[0],
            "rnet_lr": result.rates[1],
            "grad_norm": result.grad_norm,
            "loss_scale": result.loss_scale,
            "data_seconds": round(timing.data_seconds, 6),
            "model_seconds": round(timing.model_seconds, 6),
            "images_per_second": round(timing.images / timing.seconds, 2),
        }


class Logger(ABC):
    @abstractmethod
    def record(self, report: StepReport, /) -> None: ...

    def record_baseline(self, validation: Validation, step: int, /) -> None:  # noqa: B027
        """Takes the validation of the weights that training begins with, as the best so far."""

    def record_stop(self) -> None:  # noqa: B027
        """Takes note that the run must end between two steps, with its state whole."""
