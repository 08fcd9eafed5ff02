"""The forward pass: hide, attack, reveal, and the losses."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from stego.attacks.base import Attack
from stego.attacks.jpeg.layer import JPEG
from stego.attacks.mix import draw_attack
from stego.models.nets import Nets
from stego.training.precision import Precision
from stego.training.revealing import reveal_batch
from stego.training.settings import TrainSettings


class Stages(NamedTuple):
    """The five rows of a result grid."""

    covers: Tensor
    containers: Tensor
    attacked: Tensor
    secrets: Tensor
    revealed: Tensor


class Objective(nn.Module):
    """One module, so that DistributedDataParallel sees both nets as one."""

    def __init__(
        self, nets: Nets, attacks: Sequence[Attack], settings: TrainSettings, precision: Precision
    ) -> None:
        super().__init__()
        self.nets = nets
        self.attacks = attacks
        self._settings = settings
        self._precision = precision
        # Wrappers, kept in a list: the nets' names, and validation, stay as they are.
        compiled = settings.compile
        self._hnet_rnet = [torch.compile(n) if compiled else n for n in (nets.hnet, nets.rnet)]

    def forward(self, covers: Tensor, secrets: Tensor) -> tuple[Tensor, Stages]:
        """`loss_h`, `loss_r` and `loss_sum` in one tensor, and the pictures along the way."""
        settings, (hnet, rnet) = self._settings, self._hnet_rnet
        assert isinstance(rnet, nn.Module)
        given = JPEG()(covers, settings.cover_quality) if settings.cover_jpeg else covers
        with self._precision.autocast():
            containers = hnet(given, secrets).float()
        attacked = draw_attack(self.attacks).on_batch(containers, given)
        with self._precision.autocast():
            revealed = reveal_batch(rnet, attacked, secrets.shape[-2:])
        loss_h, loss_r = mse_loss(containers, given), mse_loss(revealed, secrets)
        losses = torch.stack([loss_h, loss_r, loss_h + settings.beta * loss_r])
        rows = (covers, containers, attacked.image, secrets, revealed)
        return losses, Stages(*(row.detach() for row in rows))
