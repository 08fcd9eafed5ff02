"""Attacks that move pixels. None is undone: the revealing side is not told what happened."""

import math
from functools import partial
from typing import Annotated, Literal

import numpy as np
import torch
from kornia.geometry.transform import hflip, rotate
from numpy.random import Generator
from PIL import Image, ImageOps
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from stego.attacks.base import (
    Attack,
    Attacked,
    AttackedBatch,
    AttackedImage,
    ImageT,
    Range,
    Share,
    within,
)
from stego.attacks.homographies import Homography, corners_moved, mirror, rotation
from stego.images.geometry import Box, Size, cut_out, scaled_size
from stego.tensors import as_saved, constant_like, with_mps_fallback


class CropAttack(Attack):
    spec_fields = ("keep", "aspect")

    kind: Literal["crop"] = "crop"
    """Cuts the picture down to a random box."""
    keep: Share = (0.5, 0.5)
    """The box's share of the area, from 0.01 to 1."""
    aspect: Annotated[float, Field(ge=1, le=10)] | None = None
    """From 1 to 10: the box's width over its height is drawn from 1/aspect to aspect. With null
    it is the picture's."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        box = draw_box(picture.size, self.keep, random, self.aspect)
        return picture.reframed(cut_out(picture.image, box), cut_out(picture.cover, box), box)

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        left, top, right, bottom = box = draw_box(batch.size, self.keep, random, self.aspect)
        image, cover = (each[..., top:bottom, left:right] for each in (batch.image, batch.cover))
        return batch.reframed(image, cover, box)


def draw_box(size: Size, keep: Share, random: Generator, aspect: float | None = None) -> Box:
    share = random.uniform(*keep)
    if aspect is None:
        return draw_place(scaled_size(size, math.sqrt(share)), size, random)
    area = share * math.prod(size)
    # From a box as high as the picture to one as wide.
    ends = np.clip([1 / aspect, aspect], area / size[1] ** 2, size[0] ** 2 / area)
    ratio = math.exp(random.uniform(*np.log(ends)))
    width, height = (max(1, round(math.sqrt(area * each))) for each in (ratio, 1 / ratio))
    return draw_place((width, height), size, random)


def draw_place(size: Size, frame: Size, random: Generator) -> Box:
    """Draws a box of `size` inside `frame`."""
    left, top = random.integers(0, np.subtract(frame, size), endpoint=True).tolist()
    return left, top, left + size[0], top + size[1]


class FlipAttack(Attack):
    kind: Literal["flip"] = "flip"
    """Mirrors the picture from left to right."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        return _mirrored(picture, ImageOps.mirror(picture.image), ImageOps.mirror(picture.cover))

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        return _mirrored(batch, hflip(batch.image), hflip(batch.cover))


def _mirrored(old: Attacked[ImageT], image: ImageT, cover: ImageT) -> Attacked[ImageT]:
    left, top, right, bottom = old.margins
    return old.moved(image, cover, mirror(old.size), (right, top, left, bottom))


class RotateAttack(Attack):
    spec_fields = ("degrees",)

    kind: Literal["rotate"] = "rotate"
    """Turns the picture about its centre, with bilinear filtering, and keeps its size."""
    degrees: Annotated[Range, within(-180, 180)] = (-2, 2)
    """Anticlockwise, from -180 to 180."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        angle, both = random.uniform(*self.degrees), (picture.image, picture.cover)
        image, cover = (each.rotate(angle, Image.Resampling.BILINEAR) for each in both)
        return picture.moved(image, cover, rotation(angle, picture.size))

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        drawn = random.uniform(*self.degrees, len(batch.image))
        angles = constant_like(drawn, batch.image)
        image, cover = (rotate(each, angles) for each in (batch.image, batch.cover))
        steps = np.stack([rotation(angle, batch.size) for angle in drawn])
        return batch.moved(as_saved(image), cover, steps)


class PerspectiveAttack(Attack):
    spec_fields = ("shift",)

    kind: Literal["perspective"] = "perspective"
    """Moves each corner at random, with bilinear filtering, and keeps the picture's size."""
    # At 0.25 three corners could come to lie on one line.
    shift: Annotated[Range, within(0, 0.2)] = (0.02, 0.02)
    """The most that a corner moves, as a share of the width and the height, from 0 to 0.2."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        step = self._draw(picture.size, random)
        back = np.linalg.inv(step)
        coefficients = (back / back[2, 2]).flatten()[:8].tolist()
        image, cover = (
            each.transform(
                picture.size, Image.Transform.PERSPECTIVE, coefficients, Image.Resampling.BILINEAR
            )
            for each in (picture.image, picture.cover)
        )
        return picture.moved(image, cover, step)

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        steps = np.stack([self._draw(batch.size, random) for _ in range(len(batch.image))])
        grid = _sources(steps, batch)
        # Pillow repeats the edge's pixels up to the edge itself, and is black beyond it.
        inside = (grid.abs() <= 1).all(-1).unsqueeze(1)
        sample = partial(functional.grid_sample, padding_mode="border", align_corners=False)
        image, cover = (
            with_mps_fallback(sample, x, grid) * inside for x in (batch.image, batch.cover)
        )
        return batch.moved(as_saved(image), cover, steps)

    def _draw(self, size: Size, random: Generator) -> Homography:
        most = random.uniform(*self.shift)
        return corners_moved(random.uniform(-most, most, (4, 2)), size)


def _sources(steps: Homography, batch: AttackedBatch) -> Tensor:
    """Returns `grid_sample`'s grid. kornia's warp would invert the matrices on the device."""
    width, height = batch.size
    to_grid = np.array([[2 / width, 0, -1], [0, 2 / height, -1], [0, 0, 1]])
    back = constant_like(to_grid @ np.linalg.inv(steps), batch.image)[:, None, None]
    x, y = (torch.arange(side, device=back.device) + 0.5 for side in batch.size)
    # No matrix product: a GPU may round that to 10 bits, which is a pixel in a thousand.
    points = back[..., 0] * x[:, None] + back[..., 1] * y[:, None, None] + back[..., 2]
    return points[..., :2] / points[..., 2:]
