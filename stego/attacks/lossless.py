"""The mildest thing that happens to a container: it is saved in 8 bits."""

from typing import Literal

from torch import Tensor

from stego.attacks.base import TrainingAttack
from stego.tensors import from_bytes, to_bytes, with_gradient_of


class NoAttack(TrainingAttack):
    kind: Literal["none"] = "none"
    """Only the rounding to 8 bits, as in a PNG."""

    def __call__(self, images: Tensor) -> Tensor:
        return with_gradient_of(from_bytes(to_bytes(images)), images)
