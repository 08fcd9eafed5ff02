"""Marks as secrets: bits that must be found again, wherever the attack has moved them."""

from contextlib import suppress

import numpy as np
from PIL import Image
from torch import Tensor

from stego.attacks.base import AttackedBatch
from stego.errors import StegoError
from stego.models.coders import Strength
from stego.models.nets import padded
from stego.payload.code import Bits
from stego.tasks.base import Rnet
from stego.tasks.bits import BitTask
from stego.tensors import constant_like


class MarkTask(BitTask):
    nets_remedy = "set model.kind to mark"

    @property
    def text_bytes(self) -> int:
        return 16

    def reveal_batch(self, rnet: Rnet, attacked: AttackedBatch, secrets: Tensor) -> Tensor:
        """Tells Rnet where the container went, which the coder's search must find by itself."""
        back = np.broadcast_to(np.linalg.inv(attacked.warp), (len(secrets), 3, 3)).copy()
        images = padded(self.coder.runtime.rnet_contract, attacked.image)
        return rnet(images, constant_like(back, images)).float()

    def container(
        self, cover: Image.Image, text: str, bits: Bits, strength: Strength
    ) -> Image.Image:
        """A cover that `hide` refuses is scored all the same, with a plain mark."""
        with suppress(StegoError):
            return self.coder.hide(cover, text, strength, None)
        return super().container(cover, text, bits, strength)
