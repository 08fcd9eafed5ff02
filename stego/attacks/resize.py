"""Scaling, which is not undone: the revealing side gets the smaller or larger picture."""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.random import Generator
from PIL import Image
from pydantic import PlainSerializer, PlainValidator
from torch import Tensor

from stego.attacks.base import Attack, Attacked, Batch, Picture
from stego.attacks.strengths import Range, within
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

    def real(self, picture: Picture, random: Generator) -> Picture:
        size, resampling, margins = self._draw(picture.image.size, picture.margins, random)
        image, cover = (each.resize(size, resampling) for each in (picture.image, picture.cover))
        return Attacked(image, cover, margins)

    def differentiable(self, batch: Batch, random: Generator) -> Batch:
        height, width = batch.image.shape[-2:]
        size, resampling, margins = self._draw((width, height), batch.margins, random)
        across = _weights(width, size[0], resampling, batch.image)
        down = _weights(height, size[1], resampling, batch.image).T
        # Rows first, and 8 bits after each pass, as in Pillow.
        image = as_saved(down @ as_saved(batch.image @ across))
        return Attacked(image, down @ (batch.cover @ across), margins)

    def _draw(
        self, size: tuple[int, int], margins: tuple[float, ...], random: Generator
    ) -> tuple[tuple[int, int], Image.Resampling, tuple[float, ...]]:
        scale = random.uniform(*self.scale)
        width, height = (max(1, round(side * scale)) for side in size)
        factors = (width / size[0], height / size[1]) * 2
        scaled = tuple(margin * factor for margin, factor in zip(margins, factors, strict=True))
        return (width, height), _FILTERS[random.choice(self.filter)], scaled


def _weights(old: int, new: int, resampling: Image.Resampling, like: Tensor) -> Tensor:
    """(old, new), from Pillow itself. kornia's resize lacks its filters and its antialiasing."""
    impulses = Image.fromarray(np.eye(old, dtype=np.float32))
    return constant_like(np.asarray(impulses.resize((new, old), resampling)), like)
