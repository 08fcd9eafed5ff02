"""Marks as secrets: bits that must be found again, wherever the attack has moved them."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from stego.attacks.base import Attack
from stego.formats.mark.v2.chips import BLOCK, CHIPS
from stego.lab.attacks.differentiable import on_batch
from stego.lab.attacks.geometric import AttackedBatch
from stego.lab.nets.base import padded
from stego.lab.tasks.base import Exchange, Rnet
from stego.lab.tasks.bits import BitTask, repeated_to
from stego.lab.tensors import constant_like

# Hnet is told an attack's scale to within this logarithm, and a price of error from this range.
_SCALE_DOUBT, _SCALES, _PRICES = 0.12, (0.45, 1), (0.1, 0.9)
# In this share of batches it is told one scale, below all others, whatever the attack. The smallest
# true ones then also outlast a hard JPEG at full size.
_UNTOLD_SHARE, _UNTOLD_SCALE = 0.3, 0.36


class MarkTask(BitTask):
    name = "marks"
    nets_remedy = "set model.kind to mark-2"

    @property
    def text_bytes(self) -> int:
        return 16

    def reveal_batch(self, rnet: Rnet, attacked: AttackedBatch, secrets: Tensor) -> Tensor:
        """Tells Rnet where the container went, which the coder's search must find by itself."""
        back = np.broadcast_to(np.linalg.inv(attacked.warp), (len(secrets), 3, 3)).copy()
        images = padded(self.coder.runtime.rnet_contract, attacked.image)
        return rnet(images, constant_like(back, images)).float()


class ChipTask(MarkTask):
    """Trains with a bit on every chip, so that the nets serve a secret of any length."""

    def exchange(
        self, hnet: Rnet, rnet: Rnet, covers: Tensor, secrets: Tensor, draw: Callable[[], Attack]
    ) -> Exchange:
        attack, seed, (count, _, height, width) = (
            draw(),
            int(torch.randint(2**62, ())),
            covers.shape,
        )
        random, chips = np.random.default_rng([seed, 1]), CHIPS * height * width // BLOCK**2
        bits = repeated_to(chips, secrets)
        # The same seed moves the containers as it does the covers.
        warps = np.broadcast_to(on_batch(attack, covers, covers, seed).warp, (count, 3, 3)).copy()
        scales = np.sqrt(np.abs(np.linalg.det(warps[:, :2, :2])))
        scales *= np.exp(random.uniform(-_SCALE_DOUBT, _SCALE_DOUBT, count))
        scales = (
            np.full(count, _UNTOLD_SCALE)
            if random.random() < _UNTOLD_SHARE
            else scales.clip(*_SCALES)
        )
        aims = np.column_stack([scales, np.full(count, random.uniform(*_PRICES))])
        containers = hnet(covers, bits, constant_like(aims, covers)).float()
        attacked = on_batch(attack, containers, covers, seed)
        images = padded(self.coder.runtime.rnet_contract, attacked.image)
        revealed = rnet(images, constant_like(warps, images), (width, height)).float()
        return Exchange(containers, attacked, bits, revealed)
