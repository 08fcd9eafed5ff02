"""Attacks that change values, and leave each pixel in its place."""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageEnhance

from stego.attacks.base import Attack, AttackedImage, Range, within
from stego.images.arrays import image_of, pixels_of, to_floats, to_pixels


class NoiseAttack(Attack):
    spec_fields = ("sigma",)

    kind: Literal["noise"] = "noise"
    """Adds Gaussian noise to every channel of every pixel."""
    sigma: Annotated[Range, within(0, 0.5)] = (0.02, 0.02)
    """Its standard deviation, from 0 to 0.5. White is 1, so 0.02 is five grey levels."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        floats = to_floats(pixels_of(picture.image))
        floats += random.standard_normal(floats.shape, np.float32) * random.uniform(*self.sigma)
        return picture.with_image(image_of(to_pixels(floats)))


class FactorAttack(Attack):
    spec_fields = ("factor",)
    enhancer: ClassVar[Any]
    """One of Pillow's `ImageEnhance` classes."""

    factor: Range

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        factor = random.uniform(*self.factor)
        return picture.with_image(self.enhancer(picture.image).enhance(factor))


_Factor = Annotated[Range, within(0.1, 4)]


class BrightnessAttack(FactorAttack):
    enhancer = ImageEnhance.Brightness

    kind: Literal["brightness"] = "brightness"
    """Multiplies every value."""
    factor: _Factor = (0.9, 1.1)
    """From 0.1 to 4; 1 changes nothing."""


class ContrastAttack(FactorAttack):
    enhancer = ImageEnhance.Contrast

    kind: Literal["contrast"] = "contrast"
    """Multiplies every value's distance from the picture's mean grey."""
    factor: _Factor = (0.9, 1.1)
    """From 0.1 to 4; 1 changes nothing."""


class SaturationAttack(FactorAttack):
    enhancer = ImageEnhance.Color

    kind: Literal["saturation"] = "saturation"
    """Multiplies every value's distance from its pixel's grey."""
    factor: Annotated[Range, within(0, 4)] = (0.5, 1.5)
    """From 0 to 4; 1 changes nothing."""


class GammaAttack(Attack):
    spec_fields = ("gamma",)

    kind: Literal["gamma"] = "gamma"
    """Raises every value to a power, where white is 1."""
    gamma: _Factor = (0.8, 1.25)
    """From 0.1 to 4; less than 1 brightens."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        gamma = random.uniform(*self.gamma)
        return picture.with_image(picture.image.point(lambda v: round(255 * (v / 255) ** gamma)))


_PILLOW_HUES = 255  # In a full turn.


class HueAttack(Attack):
    spec_fields = ("degrees",)

    kind: Literal["hue"] = "hue"
    """Turns every pixel's hue, in HSV."""
    degrees: Annotated[Range, within(-180, 180)] = (-30, 30)
    """From -180 to 180; 120 makes red green."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        turn = round(random.uniform(*self.degrees) / 360 * _PILLOW_HUES)
        hue, *others = picture.image.convert("HSV").split()
        turned = hue.point(lambda level: (level + turn) % _PILLOW_HUES)
        return picture.with_image(Image.merge("HSV", (turned, *others)).convert("RGB"))


class GreyAttack(Attack):
    kind: Literal["grey"] = "grey"
    """Keeps only JPEG's luma."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        return picture.with_image(picture.image.convert("L").convert("RGB"))
