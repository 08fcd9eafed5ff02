"""The forward pass: hide, attack, reveal, and the losses."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from stego.attacks.base import Attack
from stego.attacks.jpeg.layer import JPEG
from stego.attacks.mix import draw_attack
from stego.models.nets import LOGITS_PER_UNIT, Nets
from stego.training.adversary import adversarial_losses, new_adversary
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
    """One module, so that DistributedDataParallel sees all nets as one."""

    def __init__(
        self, nets: Nets, attacks: Sequence[Attack], settings: TrainSettings, precision: Precision
    ) -> None:
        super().__init__()
        self.nets = nets
        self.adversary = new_adversary(precision.device) if settings.adversarial else None
        self.attacks = attacks
        self._settings = settings
        self._precision = precision
        # Wrappers, kept in a list: the nets' names, and validation, stay as they are.
        compiled = settings.compile
        self._hnet_rnet = [torch.compile(n) if compiled else n for n in (nets.hnet, nets.rnet)]

    def forward(self, covers: Tensor, secrets: Tensor) -> tuple[Tensor, dict[str, Tensor], Stages]:
        """What to minimise, what to log, and the pictures along the way."""
        settings, (hnet, rnet) = self._settings, self._hnet_rnet
        assert isinstance(rnet, nn.Module)
        given = JPEG()(covers, settings.cover_quality) if settings.cover_jpeg else covers
        with self._precision.autocast():
            containers = hnet(given, secrets).float()
        attacked = draw_attack(self.attacks).on_batch(containers, given)
        with self._precision.autocast():
            revealed = reveal_batch(rnet, attacked, secrets)
        loss_h, loss_r = mse_loss(containers, given), self._secret_loss(revealed, secrets)
        total = loss_h + settings.beta * loss_r
        measures = {"loss_h": loss_h, "loss_r": loss_r, "loss_sum": total}
        if self.nets.bits:
            measures["bit_accuracy"] = ((revealed > 0) == (secrets > 0.5)).float().mean()
        if self.adversary is not None:
            with self._precision.autocast():
                fooling, telling = adversarial_losses(self.adversary, given, containers)
            loss_sum = total + settings.adversarial * fooling
            measures |= {"loss_sum": loss_sum, "loss_fooling": fooling, "loss_adversary": telling}
            total = loss_sum + telling
        rows = (covers, containers, attacked.image, secrets, revealed)
        measures = {name: value.detach() for name, value in measures.items()}
        return total, measures, Stages(*(row.detach() for row in rows))

    def _secret_loss(self, revealed: Tensor, secrets: Tensor) -> Tensor:
        if not self.nets.bits:
            return mse_loss(revealed, secrets)
        if self._settings.bit_loss == "mse":
            return mse_loss(0.5 + revealed / LOGITS_PER_UNIT, secrets)
        return binary_cross_entropy_with_logits(revealed, secrets)
