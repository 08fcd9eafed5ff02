"""Attacks that move pixels. None is undone: the revealing side is not told what happened."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from kornia.geometry.transform import rotate
from numpy.random import Generator
from PIL import Image
from pydantic import PlainSerializer, PlainValidator
from torch import Tensor

from stego.attacks.base import (
    Attack,
    AttackedBatch,
    AttackedImage,
    Range,
    Share,
    within,
)
from stego.attacks.homographies import rotation, scaling, shift
from stego.images.geometry import Box
from stego.tensors import as_saved, constant_like

MAX_SCALE = 4

_FILTERS = {resampling.name.lower(): resampling for resampling in Image.Resampling}


def _filter_names(value: Any) -> tuple[str, ...]:
    names = tuple(map(str, value if isinstance(value, list | tuple) else [value]))
    if not names or not _FILTERS.keys() >= set(names):
        raise ValueError(f"should be one of {', '.join(_FILTERS)}")
    return names


_Filters = Annotated[
    tuple[str, ...],
    PlainValidator(_filter_names),
    PlainSerializer(lambda names: names[0] if len(names) == 1 else list(names)),
]


class ResizeAttack(Attack):
    spec_fields = ("scale", "filter")

    kind: Literal["resize"] = "resize"
    """Scales the picture."""
    scale: Annotated[Range, within(0.01, MAX_SCALE)] = (0.5, 0.5)
    """What each side is multiplied by, from 0.01 to 4."""
    filter: _Filters = ("bicubic",)
    """`nearest`, `box`, `bilinear`, `hamming`, `bicubic` or `lanczos`, or a list to draw from."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        size, resampling, margins = self._draw(picture.image.size, picture.margins, random)
        image, cover = (each.resize(size, resampling) for each in (picture.image, picture.cover))
        return picture.moved(image, cover, scaling(picture.image.size, size), margins)

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        height, width = batch.image.shape[-2:]
        size, resampling, margins = self._draw((width, height), batch.margins, random)
        across = _weights(width, size[0], resampling, batch.image)
        down = _weights(height, size[1], resampling, batch.image).T
        # Rows first, and 8 bits after each pass, as in Pillow.
        image = as_saved(down @ as_saved(batch.image @ across))
        cover = down @ (batch.cover @ across)
        return batch.moved(image, cover, scaling((width, height), size), margins)

    def _draw(
        self, size: tuple[int, int], margins: tuple[float, ...], random: Generator
    ) -> tuple[tuple[int, int], Image.Resampling, tuple[float, ...]]:
        scale = random.uniform(*self.scale)
        width, height = (max(1, round(side * scale)) for side in size)
        factors = (width / size[0], height / size[1]) * 2
        scaled = tuple(margin * factor for margin, factor in zip(margins, factors, strict=True))
        return (width, height), _FILTERS[random.choice(self.filter)], scaled


def _weights(old: int, new: int, resampling: Image.Resampling, like: Tensor) -> Tensor:
    """Returns Pillow's (old, new) weights. kornia's resize lacks its filters and antialiasing."""
    impulses = Image.fromarray(np.eye(old, dtype=np.float32))
    return constant_like(np.asarray(impulses.resize((new, old), resampling)), like)


class CropAttack(Attack):
    spec_fields = ("keep",)

    kind: Literal["crop"] = "crop"
    """Cuts the picture down to a random box of the same proportions."""
    keep: Share = (0.5, 0.5)
    """The box's share of the area, from 0.01 to 1."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        box = draw_box(picture.image.size, self.keep, random)
        margins = _widened(picture.margins, box, picture.image.size)
        image, cover = picture.image.crop(box), picture.cover.crop(box)
        return picture.moved(image, cover, shift(-box[0], -box[1]), margins)

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        height, width = batch.image.shape[-2:]
        left, top, right, bottom = box = draw_box((width, height), self.keep, random)
        image, cover = (each[..., top:bottom, left:right] for each in (batch.image, batch.cover))
        margins = _widened(batch.margins, box, (width, height))
        return batch.moved(image, cover, shift(-left, -top), margins)


def draw_box(size: tuple[int, int], keep: Share, random: Generator) -> Box:
    scale = math.sqrt(random.uniform(*keep))
    width, height = (max(1, round(side * scale)) for side in size)
    left, top = random.integers(0, (size[0] - width, size[1] - height), endpoint=True).tolist()
    return left, top, left + width, top + height


def _widened(margins: tuple[float, ...], box: Box, size: tuple[int, int]) -> tuple[float, ...]:
    cut = (box[0], box[1], size[0] - box[2], size[1] - box[3])
    return tuple(margin + more for margin, more in zip(margins, cut, strict=True))


class RotateAttack(Attack):
    spec_fields = ("degrees",)

    kind: Literal["rotate"] = "rotate"
    """Turns the picture about its centre, with bilinear filtering, and keeps its size."""
    degrees: Annotated[Range, within(-180, 180)] = (-2, 2)
    """Anticlockwise, from -180 to 180."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        angle, both = random.uniform(*self.degrees), (picture.image, picture.cover)
        image, cover = (each.rotate(angle, Image.Resampling.BILINEAR) for each in both)
        return picture.moved(image, cover, rotation(angle, image.size))

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        height, width = batch.image.shape[-2:]
        drawn = random.uniform(*self.degrees, len(batch.image))
        angles = constant_like(drawn, batch.image)
        image, cover = (rotate(each, angles) for each in (batch.image, batch.cover))
        steps = np.stack([rotation(angle, (width, height)) for angle in drawn])
        return batch.moved(as_saved(image), cover, steps)
