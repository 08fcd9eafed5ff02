"""Marks as secrets: bits that must be found again, wherever the attack has moved them."""

import numpy as np
from torch import Tensor

from stego.lab.attacks.geometric import AttackedBatch
from stego.lab.nets.base import padded
from stego.lab.tasks.base import Rnet
from stego.lab.tasks.bits import BitTask
from stego.lab.tensors import constant_like


class MarkTask(BitTask):
    name = "marks"
    nets_remedy = "set model.kind to mark"

    @property
    def text_bytes(self) -> int:
        return 16

    def reveal_batch(self, rnet: Rnet, attacked: AttackedBatch, secrets: Tensor) -> Tensor:
        """Tells Rnet where the container went, which the coder's search must find by itself."""
        back = np.broadcast_to(np.linalg.inv(attacked.warp), (len(secrets), 3, 3)).copy()
        images = padded(self.coder.runtime.rnet_contract, attacked.image)
        return rnet(images, constant_like(back, images)).float()
