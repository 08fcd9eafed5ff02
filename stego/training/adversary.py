"""The adversarial loss: a third net learns to tell containers from covers, and Hnet to fool it."""

import torch
from torch import Tensor
from torch.func import functional_call
from torch.nn.functional import softplus

from stego.models.hidden import Adversary
from stego.seeding import seeded
from stego.training.tuning import use_channels_last


def new_adversary(device: torch.device) -> Adversary:
    """Its weights follow from the run's seed, whatever has been drawn since."""
    with seeded(torch.initial_seed()):
        adversary = Adversary().to(device)
    use_channels_last(adversary)
    return adversary


def adversarial_losses(
    adversary: Adversary, covers: Tensor, containers: Tensor
) -> tuple[Tensor, Tensor]:
    """Hnet's loss and the adversary's. Each reaches only its own net, so one backward pass does."""
    # One batch: apart, batch norm would take away much of what tells the two halves apart.
    both = torch.cat([covers, containers])
    frozen = {name: weight.detach() for name, weight in adversary.named_parameters()}
    _, judged = functional_call(adversary, frozen, (both,)).chunk(2)
    for_covers, for_containers = adversary(both.detach()).chunk(2)
    return softplus(judged).mean(), (softplus(for_covers) + softplus(-for_containers)).mean() / 2
