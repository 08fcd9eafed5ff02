"""The interface that the trainer, the evaluator and the report use for every kind of secret."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from PIL import Image
from torch import Tensor

from stego.attacks.base import Attack, AttackedBatch
from stego.data.holdout import Example
from stego.data.samplers import SecretSampler
from stego.errors import naming
from stego.metrics import Metrics
from stego.models.coders import Coder, Strength
from stego.registry import TASKS
from stego.seeding import seeded

Result = Mapping[str, Any]
"""What `stego evaluate --json` saves, or a part of it."""

Rnet = Callable[..., Tensor]
CoderT = TypeVar("CoderT", bound=Coder[Any])


@dataclass(frozen=True)
class Outcome(ABC):
    """What one attack left."""

    attacked: Image.Image
    revealed: Image.Image
    """A picture of what came back, at the size of the trial's secret."""
    is_found: bool

    @abstractmethod
    def metrics(self) -> Metrics: ...

    @abstractmethod
    def output_and_target(self) -> tuple[Tensor, Tensor]:
        """Returns what came back and what was hidden, as a loss takes them."""

    @abstractmethod
    def caption(self) -> str: ...


@dataclass(frozen=True)
class Trial:
    """One cover and one secret, taken along the way that a user's file goes."""

    cover: Example
    secret: Example
    container: Image.Image
    outcomes: Mapping[str, Outcome]
    secret_is_photo: bool
    """If not, `secret` only illustrates what was hidden."""
    can_tell: bool
    """Whether the outcomes' `is_found` means anything."""


class Exchange(NamedTuple):
    """A training batch's way from Hnet to Rnet."""

    containers: Tensor
    attacked: AttackedBatch
    secrets: Tensor
    revealed: Tensor


class Task(ABC, Generic[CoderT]):
    default_sampler: ClassVar[str]
    nets_remedy: ClassVar[str]
    """How to get nets for this task."""
    shape_source: ClassVar[str]
    """What decides the shape of its secrets."""
    units: ClassVar[str]
    """What `cell` shows."""
    axes: ClassVar[dict[str, tuple[str, str]]]
    """For each metric that is charted, what it measures and its axis's label. The first leads."""
    hides_for_attack: ClassVar[bool] = False
    """Whether its containers are made for what they must survive, which validation then names."""

    def __init__(self, coder: CoderT, survive: str | None = None) -> None:
        self.coder, self.survive = coder, survive

    # Training

    @abstractmethod
    def secret_shapes(self, side: int) -> list[tuple[int, ...]]:
        """Returns the shape of a secret for a crop of `side`, and any that expand to it."""

    def validation_secrets(self, sampler: SecretSampler, count: int, side: int) -> list[Example]:
        """Returns the secrets that validation takes from a sampler, if it takes any."""
        with seeded(0):
            sampler.sample(1)  # So that a wrong one is refused before the run begins.
        return []

    def exchange(
        self, hnet: Rnet, rnet: Rnet, covers: Tensor, secrets: Tensor, draw: Callable[[], Attack]
    ) -> Exchange:
        containers = hnet(covers, secrets).float()
        attacked = draw().on_batch(containers, covers)
        return Exchange(containers, attacked, secrets, self.reveal_batch(rnet, attacked, secrets))

    @abstractmethod
    def reveal_batch(self, rnet: Rnet, attacked: AttackedBatch, secrets: Tensor) -> Tensor:
        """Does what the coder and scoring do to an attacked container, differentiably."""

    @abstractmethod
    def loss_kind(self, bit_loss: str) -> str:
        """Names the loss on Rnet's output where there is no `train.secret_loss`."""

    def batch_metrics(self, revealed: Tensor, secrets: Tensor) -> dict[str, Tensor]:
        """Returns what each step logs beside its losses."""
        return {}

    def as_images(self, secrets: Tensor, revealed: Tensor, side: int) -> tuple[Tensor, Tensor]:
        """Draws a batch's secrets and Rnet's outputs, for a result grid."""
        return secrets, revealed

    # Scoring

    def trials(
        self,
        pairs: Iterable[tuple[Example, Example]],
        attacks: Mapping[str, Attack],
        strength: Strength,
    ) -> Iterator[Trial]:
        self.coder.check(strength, None)
        for cover, photo in pairs:
            with naming(cover.name):
                trial = self.trial(cover, photo, attacks, strength)
            yield trial

    @abstractmethod
    def trial(
        self, cover: Example, photo: Example, attacks: Mapping[str, Attack], strength: Strength
    ) -> Trial:
        """Hides `photo`, or a secret that follows from the cover, then attacks and reveals."""

    def description(self) -> dict[str, Any]:
        """Returns what a result must say of the secrets."""
        return {}

    @abstractmethod
    def timed_jobs(
        self, cover: Image.Image, photo: Image.Image
    ) -> tuple[Callable[[], Image.Image], Callable[[Image.Image], object]]:
        """Returns a hiding and a revealing whose times do not depend on the nets' training."""

    # Display

    @staticmethod
    @abstractmethod
    def cell(metrics: Result, images: int) -> str:
        """Formats an attack's metrics in short."""

    @staticmethod
    @abstractmethod
    def table(result: Result, titles: Mapping[str, str]) -> list[str]:
        """Formats the lines that follow the container's. `titles` start each attack's."""


def task_for(coder: Coder[Any], survive: str | None = None) -> Task[Any]:
    return TASKS[coder.task](coder, survive)


def task_of_result(result: Result) -> type[Task[Any]]:
    return TASKS[result["task"]]
