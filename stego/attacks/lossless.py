"""The mildest thing that happens to a container: it is saved in 8 bits."""

from typing import Literal

from numpy.random import Generator

from stego.attacks.base import Attack, Batch, Picture


class NoAttack(Attack):
    kind: Literal["none"] = "none"
    """Only the rounding to 8 bits, as in a PNG."""

    def real(self, picture: Picture, random: Generator) -> Picture:
        return picture

    def differentiable(self, batch: Batch, random: Generator) -> Batch:
        return batch
