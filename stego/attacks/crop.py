"""Cropping: the revealing side gets a part of the picture, and is not told which."""

import math
from typing import Literal

from numpy.random import Generator

from stego.attacks.base import Attack, Attacked, Batch, Picture
from stego.attacks.strengths import Share
from stego.images.geometry import Box


class CropAttack(Attack):
    spec_fields = ("keep",)

    kind: Literal["crop"] = "crop"
    """Cuts the picture down to a random box of the same proportions."""
    keep: Share = (0.5, 0.5)
    """The box's share of the area, from 0.01 to 1."""

    def real(self, picture: Picture, random: Generator) -> Picture:
        box = draw_box(picture.image.size, self.keep, random)
        margins = _widened(picture.margins, box, picture.image.size)
        return Attacked(picture.image.crop(box), picture.cover.crop(box), margins)

    def differentiable(self, batch: Batch, random: Generator) -> Batch:
        height, width = batch.image.shape[-2:]
        left, top, right, bottom = box = draw_box((width, height), self.keep, random)
        image, cover = (each[..., top:bottom, left:right] for each in (batch.image, batch.cover))
        return Attacked(image, cover, _widened(batch.margins, box, (width, height)))


def draw_box(size: tuple[int, int], keep: Share, random: Generator) -> Box:
    scale = math.sqrt(random.uniform(*keep))
    width, height = (max(1, round(side * scale)) for side in size)
    left, top = random.integers(0, (size[0] - width, size[1] - height), endpoint=True).tolist()
    return left, top, left + width, top + height


def _widened(margins: tuple[float, ...], box: Box, size: tuple[int, int]) -> tuple[float, ...]:
    cut = (box[0], box[1], size[0] - box[2], size[1] - box[3])
    return tuple(margin + more for margin, more in zip(margins, cut, strict=True))
