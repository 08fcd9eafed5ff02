"""The interface that the trainer uses for every kind of secret."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from stego.attacks.base import Attack
from stego.images.geometry import Size
from stego.lab.attacks.differentiable import StepShapes, draw_plan
from stego.lab.attacks.plans import AttackPlan
from stego.lab.data.holdout import Example
from stego.lab.data.samplers import SecretSampler
from stego.lab.nets.base import Net, Nets
from stego.lab.runtime.torch_runtime import scheme_of
from stego.lab.seeding import seeded
from stego.registry import TASKS


class Plan(NamedTuple):
    """All that is drawn for one batch, on its device. The pass that follows it only computes."""

    secrets: Tensor
    attack: AttackPlan
    hnet_arguments: dict[str, Any]
    rnet_arguments: dict[str, Any]
    """The keyword arguments of each net's `forward`."""


class Task(ABC):
    """Plans a pair of nets' training batches, and fits attacked pictures to their Rnet."""

    name: ClassVar[str]
    """What messages call its secrets."""
    default_sampler: ClassVar[str]
    nets_remedy: ClassVar[str]
    """How to get nets for this task."""
    shape_source: ClassVar[str]
    """What decides the shape of its secrets."""
    stall: ClassVar[str]
    """What a remark says of a run whose `skill` stays near 0."""
    has_steady_shapes: ClassVar[bool] = True
    """Whether a compiled graph of its nets can serve every step."""

    def __init__(self, nets: Nets) -> None:
        self._nets = nets
        self._rnet_contract = nets.contracts[1]
        self.secrets_per_cover = self._rnet_contract.secrets

    @abstractmethod
    def secret_shapes(self, side: int) -> list[tuple[int, ...]]:
        """Returns the shape of a secret for a crop of `side`, and any that a sampler may give."""

    def as_hnet_takes(self, sampled: Tensor) -> Tensor:
        """Returns a sampler's batch of secrets in the first of `secret_shapes`."""
        return sampled

    def as_loss_takes(self, secrets: Tensor) -> Tensor:
        """Returns a batch of secrets, or of Rnet's outputs, with one secret in each row."""
        return secrets

    def validation_secrets(self, sampler: SecretSampler, count: int, side: int) -> list[Example]:
        """Returns the secrets that validation takes from a sampler, if it takes any."""
        with seeded(0):
            sampler.sample(1)  # So that a wrong one is refused before the run begins.
        return []

    def draw(
        self, covers: Tensor, secrets: Tensor, attack: Attack, shapes: Sequence[StepShapes] = ()
    ) -> Plan:
        """Plans a batch, with a seed from torch's global generator."""
        random = np.random.default_rng(int(torch.randint(2**62, ())))
        attacked = draw_plan(attack, covers, random, shapes)
        count, _, height, width = covers.shape
        plan = Plan(
            secrets,
            attacked,
            _drawn_by(self._nets.hnet, count, (width, height), covers.device),
            _drawn_by(self._nets.rnet, count, self.rnet_size(attacked.size), covers.device),
        )
        return self._completed(plan, covers, random)

    def _completed(self, plan: Plan, covers: Tensor, random: Generator) -> Plan:
        """Adds what this task's nets must be told of the attack."""
        return plan

    @abstractmethod
    def rnet_size(self, attacked: Size) -> Size:
        """Returns the size of `rnet_input` for pictures of this size."""

    @abstractmethod
    def rnet_input(self, attacked: Tensor) -> Tensor:
        """Does to attacked containers what the scheme does before Rnet, differentiably."""

    def _as_rnet_takes(self, attacked: Size) -> Size:
        """Returns the size to which pictures are scaled, before any cutting or padding."""
        side = self._rnet_contract.fixed_side
        return (side, side) if side else attacked

    def aligned(self, revealed: Tensor, plan: Plan) -> Tensor:
        """Does to Rnet's output what scoring does before it compares that with the secrets."""
        return revealed

    def batch_metrics(self, revealed: Tensor, secrets: Tensor) -> dict[str, Tensor]:
        """Returns what each step logs beside its losses."""
        return {}

    @abstractmethod
    def skill(self, revealed: Tensor, secrets: Tensor) -> Tensor:
        """Returns 1 for perfect secrets, and about 0 or less for what a blind guess would give."""

    def as_images(self, secrets: Tensor, revealed: Tensor, side: int) -> list[Tensor]:
        """Draws a batch's secrets and Rnet's outputs, as rows of a result grid."""
        pairs = zip(secrets.split(3, dim=1), revealed.split(3, dim=1), strict=True)
        return [row for pair in pairs for row in pair]


def _drawn_by(net: nn.Module, count: int, size: Size, device: torch.device) -> dict[str, Any]:
    return net.draw(count, size, device) if isinstance(net, Net) else {}


def task_of(nets: Nets) -> Task:
    return TASKS[scheme_of(nets).format.task](nets)


def task_named(name: str) -> type[Task]:
    return next(task for task in TASKS.values() if task.name == name)
