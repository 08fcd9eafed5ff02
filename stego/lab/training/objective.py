"""The forward pass: hide, attack, reveal, and the losses."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import softplus

from stego.attacks.base import Attack
from stego.errors import InputError
from stego.lab.attacks.differentiable import draw_attack
from stego.lab.attacks.jpeg.layer import JPEG
from stego.lab.devices import use_channels_last
from stego.lab.losses import Loss, Mse, weighted_sum
from stego.lab.nets.base import Nets, output_and_terms
from stego.lab.nets.hidden import Adversary
from stego.lab.runtime.torch_runtime import coder_of
from stego.lab.seeding import seeded
from stego.lab.tasks.base import Task, task_for
from stego.lab.training.precision import Precision
from stego.lab.training.settings import TrainSettings
from stego.registry import LOSSES

_OUR_TERMS = "[hr](_.*)?|sum|scale|fooling|adversary"


class GridRows(NamedTuple):
    """The five rows of a result grid."""

    covers: Tensor
    containers: Tensor
    attacked: Tensor
    secrets: Tensor
    revealed: Tensor


class Objective(nn.Module):
    """One module, so that DistributedDataParallel sees all nets as one."""

    def __init__(
        self, nets: Nets, attacks: Sequence[Attack], settings: TrainSettings, precision: Precision
    ) -> None:
        super().__init__()
        self.nets = nets
        self.task = task_of(nets)
        self.adversary = new_adversary(precision.device) if settings.adversarial else None
        self.attacks = attacks
        self._losses = losses_of(self.task, settings)
        self._settings = settings
        self._precision = precision
        # Wrappers, kept in a list: the nets' names, and validation, stay as they are.
        compiled = settings.compile
        self._hnet_rnet = [torch.compile(n) if compiled else n for n in (nets.hnet, nets.rnet)]

    def forward(
        self, covers: Tensor, secrets: Tensor
    ) -> tuple[Tensor, dict[str, Tensor], GridRows]:
        """Returns what to minimise, what to log, and the pictures along the way."""
        settings, task, (hnet, rnet) = self._settings, self.task, self._hnet_rnet
        terms: dict[str, Tensor] = {}

        def call(net: Any, *inputs: object) -> Tensor:
            with self._precision.autocast():
                output, own_terms = output_and_terms(net(*inputs))
            for name, term in own_terms.items():
                if f"loss_{name}" in terms or re.fullmatch(_OUR_TERMS, str(name)):
                    raise InputError(f"the loss term {name!r} is logged already; rename it")
                terms[f"loss_{name}"] = term
            return output

        given = JPEG()(covers, settings.cover_quality) if settings.cover_jpeg else covers
        containers, attacked, secrets, revealed = task.exchange(
            partial(call, hnet),
            partial(call, rnet),
            given,
            secrets,
            partial(draw_attack, self.attacks),
        )
        loss_h, terms_h = weighted_sum(self._losses[0], containers, given)
        loss_r, terms_r = weighted_sum(self._losses[1], revealed, secrets)
        total = sum(terms.values(), loss_h + settings.beta * loss_r)
        metrics = {"loss_h": loss_h, "loss_r": loss_r, "loss_sum": total, **terms}
        if settings.container_loss:
            metrics |= {f"loss_h_{name}": term for name, term in terms_h.items()}
        if settings.secret_loss:
            metrics |= {f"loss_r_{name}": term for name, term in terms_r.items()}
        metrics |= task.batch_metrics(revealed, secrets)
        if self.adversary is not None:
            with self._precision.autocast():
                fooling, telling = adversarial_losses(self.adversary, given, containers)
            loss_sum = total + settings.adversarial * fooling
            metrics |= {"loss_sum": loss_sum, "loss_fooling": fooling, "loss_adversary": telling}
            total = loss_sum + telling
        rows = (covers, containers, attacked.image, secrets, revealed)
        metrics = {name: value.detach() for name, value in metrics.items()}
        return total, metrics, GridRows(*(row.detach() for row in rows))


def task_of(nets: Nets) -> Task[Any]:
    return task_for(coder_of(nets))


def losses_of(task: Task[Any], settings: TrainSettings) -> tuple[Sequence[Loss], Sequence[Loss]]:
    """Returns the terms of `loss_h` and of `loss_r`."""
    of_secrets = LOSSES["mse" if task.name == "pictures" else settings.bit_loss].model_validate({})
    return settings.container_loss or [Mse()], settings.secret_loss or [of_secrets]


def new_adversary(device: torch.device) -> Adversary:
    """Returns the net that learns to spot containers, with weights from the run's seed alone."""
    with seeded(torch.initial_seed()):
        adversary = Adversary().to(device)
    use_channels_last(adversary)
    return adversary


def adversarial_losses(
    adversary: Adversary, covers: Tensor, containers: Tensor
) -> tuple[Tensor, Tensor]:
    """Returns Hnet's loss and the adversary's. Each reaches only its own net, in one pass."""
    # One batch: apart, batch norm would take away much of what tells the two halves apart.
    both = torch.cat([covers, containers])
    frozen = {name: weight.detach() for name, weight in adversary.named_parameters()}
    _, judged = functional_call(adversary, frozen, (both,)).chunk(2)
    for_covers, for_containers = adversary(both.detach()).chunk(2)
    return softplus(judged).mean(), (softplus(for_covers) + softplus(-for_containers)).mean() / 2
