"""Tilting: the picture keeps its size, so its corners are lost and black ones come in."""

from typing import Annotated, Literal

from kornia.geometry.transform import rotate
from numpy.random import Generator
from PIL import Image

from stego.attacks.base import Attack, Attacked, Batch, Picture
from stego.attacks.strengths import Range, draw_for_each, within
from stego.tensors import as_saved


class RotateAttack(Attack):
    spec_fields = ("degrees",)

    kind: Literal["rotate"] = "rotate"
    """Turns the picture about its centre, with bilinear filtering, and keeps its size."""
    degrees: Annotated[Range, within(-180, 180)] = (-2, 2)
    """Anticlockwise, from -180 to 180."""

    def real(self, picture: Picture, random: Generator) -> Picture:
        angle, both = random.uniform(*self.degrees), (picture.image, picture.cover)
        image, cover = (each.rotate(angle, Image.Resampling.BILINEAR) for each in both)
        return Attacked(image, cover, picture.margins)

    def differentiable(self, batch: Batch, random: Generator) -> Batch:
        angles = draw_for_each(self.degrees, batch.image, random).flatten()
        image, cover = (rotate(each, angles) for each in (batch.image, batch.cover))
        return Attacked(as_saved(image), cover, batch.margins)
