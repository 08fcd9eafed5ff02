"""The forward pass: hide, attack, reveal, and the losses.

`draw` makes all of a batch's choices on the host. `forward` then only computes with tensors, so
that its parts can be compiled once, and replayed.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from stego.attacks.codecs import JpegAttack
from stego.errors import InputError
from stego.lab.adversaries import adversarial_losses, gradient_penalty
from stego.lab.attacks.differentiable import draw_plan
from stego.lab.attacks.plans import AttackPlan, Operation, apply_plan
from stego.lab.devices import use_channels_last
from stego.lab.losses import Loss, Mse, term_names
from stego.lab.nets.base import Nets, output_and_terms
from stego.lab.seeding import seeded
from stego.lab.tasks.base import Plan, Task, task_of
from stego.lab.tensors import as_saved, constant_like
from stego.lab.training.phases import Timeline
from stego.lab.training.precision import Precision
from stego.lab.training.runners import CompiledRunner, Runner
from stego.lab.training.settings import Settings, TrainSettings
from stego.registry import LOSSES

_OUR_TERMS = "[hr](_.*)?|sum|scale|fooling|adversary"

Terms = dict[str, Tensor]


class GridRows(NamedTuple):
    """The five rows of a result grid."""

    covers: Tensor
    containers: Tensor
    attacked: Tensor
    secrets: Tensor
    revealed: Tensor


class PassResult(NamedTuple):
    loss: Tensor
    """What to minimise."""
    metrics: Terms
    """What to log, and the task's `skill`."""
    rows: GridRows


class PassPlan(NamedTuple):
    batch: Plan
    cover_jpeg: AttackPlan | None
    losses: Sequence[Loss]
    """The terms of `loss_h`, and then those of `loss_r`."""
    factors: Tensor
    """Their weights, `beta`, and the adversary's weight. As a tensor, they can ramp in a graph."""


class Objective(nn.Module):
    """One module, so that DistributedDataParallel sees all nets as one."""

    def __init__(self, nets: Nets, timeline: Timeline, precision: Precision) -> None:
        super().__init__()
        train, device = timeline.at(0).train, precision.device
        self.nets = nets
        self.task = task_of(nets)
        has_adversary = any(stage.train.adversarial for stage in timeline.stages)
        self.adversary = new_adversary(train, device) if has_adversary else None
        self.runner = CompiledRunner(self.task, device) if train.compile else Runner()
        self._train = train
        self._precision = precision
        of_containers, of_secrets = losses_of(self.task, train)
        self._container_terms = len(of_containers)
        self._measures = [loss.on(device) for loss in (*of_containers, *of_secrets)]
        self._logged_as = [
            f"loss_{side}_{name}" if is_listed else None
            for side, losses, is_listed in [
                ("h", of_containers, train.container_loss),
                ("r", of_secrets, train.secret_loss),
            ]
            for name in term_names(losses)
        ]

    def draw(
        self, covers: Tensor, secrets: Tensor, settings: Settings, attack: int | None = None
    ) -> PassPlan:
        """Plans a batch from torch's global generator. `attack` is a number, or else is drawn."""
        train, cover_jpeg = settings.train, None
        if attack is None:
            weights = torch.tensor([each.weight for each in settings.attacks], dtype=torch.float64)
            attack = int(torch.multinomial(weights, 1))
        if train.cover_jpeg:
            jpeg = JpegAttack.model_construct(quality=(train.cover_quality,) * 2)
            cover_jpeg = draw_plan(jpeg, covers, np.random.default_rng(0))
        losses = [loss for side in losses_of(self.task, train) for loss in side]
        factors = [*(loss.weight for loss in losses), train.beta, train.adversarial]
        batch = self.task.draw(
            covers, secrets, settings.attacks[attack], self.runner.shapes_of(attack)
        )
        return PassPlan(batch, cover_jpeg, losses, constant_like(factors, covers))

    def forward(self, covers: Tensor, plan: PassPlan) -> PassResult:
        run, task, batch = self.runner.run, self.task, plan.batch
        given = covers
        if plan.cover_jpeg is not None:
            given = apply_plan(plan.cover_jpeg, covers, covers, self._attack)
        containers, saved, hnet_terms = run(
            "hnet", self._hide, given, batch.secrets, batch.hnet_arguments
        )
        attacked = apply_plan(batch.attack, saved, given, self._attack)
        revealed, rnet_terms = run(
            "rnet", self._reveal, task.rnet_input(attacked), batch.rnet_arguments
        )
        revealed = task.aligned(revealed, batch)

        of_secrets = task.as_loss_takes(revealed), task.as_loss_takes(batch.secrets)
        pairs = (containers, given), of_secrets
        early_terms = run("losses", self._early_terms, pairs, plan.losses, is_compilable=False)
        net_terms = _logged_terms(hnet_terms, rnet_terms)
        loss, metrics = run("losses", self._losses, pairs, early_terms, net_terms, plan.factors)
        if self.adversary is not None:
            fooling, telling = run("adversary", self._contest, given, containers)
            if self._train.adversary_loss == "wasserstein":
                # A compiled graph has no second derivative.
                inputs = self.adversary, given, containers
                telling = telling + run("adversary", gradient_penalty, *inputs, is_compilable=False)
            loss_sum = loss + plan.factors[-1] * fooling
            logged = {"loss_sum": loss_sum, "loss_fooling": fooling, "loss_adversary": telling}
            metrics |= {name: value.detach() for name, value in logged.items()}
            loss = loss_sum + telling
        rows = (covers, containers, attacked, batch.secrets, revealed)
        return PassResult(loss, metrics, GridRows(*(row.detach() for row in rows)))

    def _hide(
        self, covers: Tensor, secrets: Tensor, arguments: dict[str, Any]
    ) -> tuple[Tensor, Tensor, Terms]:
        """Returns the containers, the same as a file would hold them, and Hnet's own terms."""
        with self._precision.autocast():
            output, terms = output_and_terms(self.nets.hnet(covers, secrets, **arguments))
        containers = output.float()
        return containers, as_saved(containers), terms

    def _attack(self, operation: Operation, *images: Tensor) -> Tensor:
        function, arguments = operation.function, (*images, *operation.arguments)
        return self.runner.run(
            "attack", function, *arguments, is_compilable=operation.is_compilable
        )

    def _reveal(self, images: Tensor, arguments: dict[str, Any]) -> tuple[Tensor, Terms]:
        with self._precision.autocast():
            output, terms = output_and_terms(self.nets.rnet(images, **arguments))
        return output.float(), terms

    def _early_terms(
        self, pairs: Sequence[tuple[Tensor, Tensor]], losses: Sequence[Loss]
    ) -> dict[int, Tensor]:
        """Returns, by their numbers, the terms that are worked out before the compiled ones."""
        terms = {}
        for number, loss in enumerate(losses):
            output, target = pairs[number >= self._container_terms]
            # A term that is only logged needs no gradient, but a graph must be ready for its ramp.
            if not (loss.weight or self.runner.is_compiled) and output.requires_grad:
                terms[number] = loss(output.detach(), target) + 0 * output.flatten()[0]
            elif not loss.is_compilable:
                terms[number] = loss(output, target)
        return terms

    def _losses(
        self,
        pairs: Sequence[tuple[Tensor, Tensor]],
        early_terms: dict[int, Tensor],
        net_terms: Terms,
        factors: Tensor,
    ) -> tuple[Tensor, Terms]:
        """`pairs` are the containers with their covers, and what was revealed with the secrets."""
        split = self._container_terms
        terms = [
            early_terms[number] if number in early_terms else measure(*pairs[number >= split])
            for number, measure in enumerate(self._measures)
        ]
        weighted = torch.stack(terms) * factors[: len(terms)]
        loss_h, loss_r = weighted[:split].sum(), weighted[split:].sum()
        total = sum(net_terms.values(), loss_h + factors[-2] * loss_r)
        metrics = {"loss_h": loss_h, "loss_r": loss_r, "loss_sum": total, **net_terms}
        metrics |= {name: x for name, x in zip(self._logged_as, terms, strict=True) if name}
        revealed, secrets = pairs[1][0].detach(), pairs[1][1]
        metrics |= self.task.batch_metrics(revealed, secrets)
        metrics["skill"] = self.task.skill(revealed, secrets)
        return total, {name: value.detach() for name, value in metrics.items()}

    def _contest(self, covers: Tensor, containers: Tensor) -> tuple[Tensor, Tensor]:
        assert self.adversary is not None
        with self._precision.autocast():
            return adversarial_losses(
                self.adversary, covers, containers, self._train.adversary_loss
            )


def _logged_terms(*of_nets: Terms) -> Terms:
    """Returns the terms that the nets have returned, under their names in the logs."""
    logged: Terms = {}
    for name, term in (each for terms in of_nets for each in terms.items()):
        if f"loss_{name}" in logged or re.fullmatch(_OUR_TERMS, str(name)):
            raise InputError(f"the loss term {name!r} is logged already; rename it")
        logged[f"loss_{name}"] = term
    return logged


def losses_of(task: Task, settings: TrainSettings) -> tuple[Sequence[Loss], Sequence[Loss]]:
    """Returns the terms of `loss_h` and of `loss_r`."""
    of_secrets = LOSSES["mse" if task.name == "pictures" else settings.bit_loss].model_validate({})
    return settings.container_loss or [Mse()], settings.secret_loss or [of_secrets]


def new_adversary(settings: TrainSettings, device: torch.device) -> nn.Module:
    """Returns the net that learns to spot containers, with weights from the run's seed alone."""
    with seeded(torch.initial_seed()):
        adversary = settings.adversary.build().to(device).train()
    use_channels_last(adversary)
    return adversary
