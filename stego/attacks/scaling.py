"""Attacks that scale the picture. A batch gets one size."""

from abc import abstractmethod
from typing import Annotated, Any, Literal

import numpy as np
from numpy.random import Generator
from PIL import Image
from pydantic import PlainSerializer, PlainValidator
from torch import Tensor

from stego.attacks.base import (
    Attack,
    Attacked,
    AttackedBatch,
    AttackedImage,
    ImageT,
    Range,
    WholeRange,
    draw_whole,
    within,
)
from stego.attacks.homographies import scaling
from stego.attacks.limits import MAX_SCALE, Extent, check_pixel_limit
from stego.images.geometry import Size, scaled_size
from stego.tensors import as_saved, constant_like

Scale = Annotated[Range, within(0.01, MAX_SCALE)]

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


class _ScalingAttack(Attack):
    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        return resized_image(picture, *self._draw(picture.size, random))

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        return resized_batch(batch, *self._draw(batch.size, random))

    @abstractmethod
    def _draw(self, size: Size, random: Generator) -> tuple[Size, Image.Resampling]: ...


class ResizeAttack(_ScalingAttack):
    spec_fields = ("scale", "filter")

    kind: Literal["resize"] = "resize"
    """Scales the picture."""
    scale: Scale = (0.5, 0.5)
    """What each side is multiplied by, from 0.01 to 4."""
    filter: _Filters = ("bicubic",)
    """`nearest`, `box`, `bilinear`, `hamming`, `bicubic` or `lanczos`, or a list to draw from."""

    def extent_after(self, extent: Extent) -> Extent:
        return extent.times(self.scale[1])

    def _draw(self, size: Size, random: Generator) -> tuple[Size, Image.Resampling]:
        return scaled_size(size, random.uniform(*self.scale)), _FILTERS[random.choice(self.filter)]


class FitAttack(_ScalingAttack):
    spec_fields = ("side", "filter")

    kind: Literal["fit"] = "fit"
    """Shrinks the picture to a long side, and never enlarges it."""
    side: Annotated[WholeRange, within(8, 65535, "whole number")] = (1280, 1280)
    """In pixels, from 8 to 65535."""
    filter: _Filters = ("bicubic",)
    """As for `resize`."""

    def _draw(self, size: Size, random: Generator) -> tuple[Size, Image.Resampling]:
        scale = min(1, draw_whole(self.side, random) / max(size))
        return scaled_size(size, scale), _FILTERS[random.choice(self.filter)]


class StretchAttack(_ScalingAttack):
    spec_fields = ("factor",)

    kind: Literal["stretch"] = "stretch"
    """Scales the width or the height, by chance, with bicubic filtering."""
    factor: Annotated[Range, within(1 / MAX_SCALE, MAX_SCALE)] = (0.9, 1.1)
    """What that side is multiplied by, from 0.25 to 4."""

    def extent_after(self, extent: Extent) -> Extent:
        # The other side stays, so a squeeze makes no room for a later enlargement.
        return extent.times(max(1, self.factor[1]))

    def _draw(self, size: Size, random: Generator) -> tuple[Size, Image.Resampling]:
        width, height = scaled_size(size, random.uniform(*self.factor))
        stretched = (width, size[1]) if random.integers(2) else (size[0], height)
        return stretched, Image.Resampling.BICUBIC


def resized_image(
    picture: AttackedImage, size: Size, resampling: Image.Resampling
) -> AttackedImage:
    check_pixel_limit(size)
    image, cover = (each.resize(size, resampling) for each in (picture.image, picture.cover))
    return _rescaled(picture, image, cover, size)


def resized_batch(batch: AttackedBatch, size: Size, resampling: Image.Resampling) -> AttackedBatch:
    check_pixel_limit(size)
    (width, height), image, cover = batch.size, batch.image, batch.cover
    # Rows first, and 8 bits after each pass, as in Pillow.
    if size[0] != width:
        across = _weights(width, size[0], resampling, image)
        image, cover = as_saved(image @ across), cover @ across
    if size[1] != height:
        down = _weights(height, size[1], resampling, image).T
        image, cover = as_saved(down @ image), down @ cover
    return _rescaled(batch, image, cover, size)


def _rescaled(old: Attacked[ImageT], image: ImageT, cover: ImageT, size: Size) -> Attacked[ImageT]:
    factors = (size[0] / old.size[0], size[1] / old.size[1]) * 2
    margins = tuple(margin * factor for margin, factor in zip(old.margins, factors, strict=True))
    return old.moved(image, cover, scaling(old.size, size), margins)


def _weights(old: int, new: int, resampling: Image.Resampling, like: Tensor) -> Tensor:
    """Returns Pillow's (old, new) weights. kornia's resize lacks its filters and antialiasing."""
    impulses = Image.fromarray(np.eye(old, dtype=np.float32))
    return constant_like(np.asarray(impulses.resize((new, old), resampling)), like)
