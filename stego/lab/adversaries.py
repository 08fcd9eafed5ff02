"""Adversaries, which learn to tell containers from covers, and the losses of that game."""

from abc import abstractmethod
from typing import Annotated, Literal

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import relu, softplus

from stego.config.fields import ByKind, Part
from stego.lab.nets.hidden import Adversary
from stego.registry import ADVERSARIES

AdversaryLoss = Literal["logistic", "hinge", "wasserstein"]

# As in WGAN-GP (Gulrajani and others, 2017).
_GRADIENT_PENALTY_WEIGHT = 10


class AdversarySettings(Part):
    @abstractmethod
    def build(self) -> nn.Module:
        """Returns a net from pictures to scores (N, ...), which are high for a container."""


AnyAdversary = Annotated[AdversarySettings, ByKind(ADVERSARIES, "hidden")]


class HiddenAdversary(AdversarySettings):
    kind: Literal["hidden"] = "hidden"
    """HiDDeN's: three convolutions, and a mean over the picture."""

    def build(self) -> nn.Module:
        return Adversary()


def adversarial_losses(
    adversary: nn.Module, covers: Tensor, containers: Tensor, kind: AdversaryLoss = "logistic"
) -> tuple[Tensor, Tensor]:
    """Returns Hnet's loss and the adversary's. Each reaches only its own net, in one pass."""
    # One batch: apart, batch norm would take away much of what tells the two halves apart.
    both = torch.cat([covers, containers])
    weights = {name: weight.detach() for name, weight in adversary.named_parameters()}
    # Copies, since the second call may change a buffer that the first one's gradient needs.
    buffers = {name: buffer.clone() for name, buffer in adversary.named_buffers()}
    _, judged = functional_call(adversary, weights | buffers, (both,)).float().chunk(2)
    for_covers, for_containers = adversary(both.detach()).float().chunk(2)
    if kind == "logistic":
        return softplus(judged).mean(), (
            softplus(for_covers) + softplus(-for_containers)
        ).mean() / 2
    if kind == "hinge":
        return judged.mean(), (relu(1 + for_covers) + relu(1 - for_containers)).mean() / 2
    return judged.mean(), (for_covers - for_containers).mean()


def gradient_penalty(adversary: nn.Module, covers: Tensor, containers: Tensor) -> Tensor:
    """Holds the adversary's slope near 1 between covers and containers, as `wasserstein` needs."""
    blends = torch.lerp(covers, containers.detach(), torch.rand_like(covers[:, :1, :1, :1]))
    scores = adversary(blends.requires_grad_()).reshape(len(blends), -1).mean(dim=1)
    [slopes] = torch.autograd.grad(scores.sum(), blends, create_graph=True)
    penalty: Tensor = (slopes.flatten(1).norm(dim=1) - 1).square().mean()
    return _GRADIENT_PENALTY_WEIGHT * penalty
