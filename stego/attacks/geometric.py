"""Attacks that move pixels. None is undone: the revealing side is not told what happened."""

import math
from typing import Annotated, Literal

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageOps
from pydantic import Field

from stego.attacks.base import Attack, Attacked, AttackedImage, ImageT, Move, Range, Share, within
from stego.config.fields import Int
from stego.images.geometry import Box, Size, cut_out, scaled_size
from stego.images.homographies import Homography, corners_moved, rotation

_BILINEAR = Image.Resampling.BILINEAR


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
        return cropped(picture, self.draw_box(picture.size, random))

    def draw_box(self, size: Size, random: Generator) -> Box:
        return draw_box(size, self.keep, random, self.aspect)


def cropped(picture: AttackedImage, box: Box) -> AttackedImage:
    return picture.reframed(lambda image: cut_out(image, box), box)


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
        return picture.mirrored(ImageOps.mirror)


class TurnAttack(Attack):
    spec_fields = ("degrees",)

    kind: Literal["turn"] = "turn"
    """Turns the picture by whole quarters, with its frame, and loses nothing."""
    degrees: Annotated[Int, Field(multiple_of=90, ge=-270, le=270)] = 90
    """Anticlockwise: a multiple of 90, from -270 to 270."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        return self.turned(picture, lambda image: image.transpose(Image.Transpose.ROTATE_90))

    def turned(self, picture: Attacked[ImageT], quarter: Move[ImageT]) -> Attacked[ImageT]:
        for _ in range(self.degrees // 90 % 4):
            step = np.array([[0, 1, 0], [-1, 0, picture.size[0]], [0, 0, 1]], float)
            picture = picture.moved(quarter, step, (*picture.margins[1:], picture.margins[0]))
        return picture


class RotateAttack(Attack):
    spec_fields = ("degrees",)

    kind: Literal["rotate"] = "rotate"
    """Turns the picture about its centre, with bilinear filtering, and keeps its size."""
    degrees: Annotated[Range, within(-180, 180)] = (-2, 2)
    """Anticlockwise, from -180 to 180."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        angle = random.uniform(*self.degrees)
        return picture.moved(lambda x: x.rotate(angle, _BILINEAR), rotation(angle, picture.size))


class PerspectiveAttack(Attack):
    spec_fields = ("shift",)

    kind: Literal["perspective"] = "perspective"
    """Moves each corner at random, with bilinear filtering, and keeps the picture's size."""
    # At 0.25 three corners could come to lie on one line.
    shift: Annotated[Range, within(0, 0.2)] = (0.02, 0.02)
    """The most that a corner moves, as a share of the width and the height, from 0 to 0.2."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        return warped(picture, self.draw(picture.size, random))

    def draw(self, size: Size, random: Generator) -> Homography:
        most = random.uniform(*self.shift)
        return corners_moved(random.uniform(-most, most, (4, 2)), size)


def warped(picture: AttackedImage, step: Homography) -> AttackedImage:
    back = np.linalg.inv(step)
    coefficients = (back / back[2, 2]).flatten()[:8].tolist()
    return picture.moved(
        lambda x: x.transform(x.size, Image.Transform.PERSPECTIVE, coefficients, _BILINEAR), step
    )
