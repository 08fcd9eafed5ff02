"""The interface that the trainer, the evaluator and the report use for every kind of secret."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from PIL import Image
from torch import Tensor

from stego.attacks.app_chains import CHAT
from stego.attacks.base import Attack
from stego.attacks.channel import Channel
from stego.errors import naming
from stego.formats.coder import Coder, Request, Strength
from stego.hiding import container_to_score
from stego.lab.attacks.differentiable import on_batch
from stego.lab.attacks.geometric import AttackedBatch
from stego.lab.data.holdout import Example
from stego.lab.data.samplers import SecretSampler
from stego.lab.metrics import Metrics
from stego.lab.seeding import seeded
from stego.registry import TASKS
from stego.secrets import Secret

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
    name: ClassVar[str]
    """What results and settings call it."""
    default_sampler: ClassVar[str]
    nets_remedy: ClassVar[str]
    """How to get nets for this task."""
    shape_source: ClassVar[str]
    """What decides the shape of its secrets."""
    units: ClassVar[str]
    """What `cell` shows."""
    axes: ClassVar[dict[str, tuple[str, str]]]
    """For each metric that is charted, what it measures and its axis's label. The first leads."""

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
        attacked = on_batch(draw(), containers, covers)
        return Exchange(containers, attacked, secrets, self.reveal_batch(rnet, attacked, secrets))

    @abstractmethod
    def reveal_batch(self, rnet: Rnet, attacked: AttackedBatch, secrets: Tensor) -> Tensor:
        """Does what the coder and scoring do to an attacked container, differentiably."""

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

    def hidden(self, cover: Image.Image, secret: Secret, strength: Strength) -> Image.Image | None:
        """Hides as `hide` does. Only a rate that adapts is told what it must survive."""
        spec = self.survive or CHAT if self.coder.adapts_rate else None
        return container_to_score(self.coder, Request(secret, strength, None, Channel(cover, spec)))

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
    return TASKS[coder.trained_for or coder.hides[0].kind](coder, survive)


def task_named(name: str) -> type[Task[Any]]:
    return next(task for task in TASKS.values() if task.name == name)
