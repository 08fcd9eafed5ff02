"""Attacks that change values, and leave each pixel in its place."""

from abc import abstractmethod
from typing import Annotated, Literal

import numpy as np
import torch
from kornia.color import rgb_to_grayscale
from kornia.enhance import (
    adjust_brightness_accumulative,
    adjust_contrast_with_mean_subtraction,
    adjust_hue,
    adjust_saturation_with_gray_subtraction,
)
from numpy.random import Generator
from PIL import Image, ImageEnhance
from torch import Tensor

from stego.attacks.base import Attack, AttackedBatch, AttackedImage, Range, draw_for_each, within
from stego.tensors import as_saved, to_images, to_tensor, with_gradient_of


class NoiseAttack(Attack):
    spec_fields = ("sigma",)

    kind: Literal["noise"] = "noise"
    """Adds Gaussian noise to every channel of every pixel."""
    sigma: Annotated[Range, within(0, 0.5)] = (0.02, 0.02)
    """Its standard deviation, from 0 to 0.5. White is 1, so 0.02 is five grey levels."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        image = to_tensor(picture.image)
        noise = torch.from_numpy(random.standard_normal(image.shape, np.float32))
        return picture.with_image(to_images(image + random.uniform(*self.sigma) * noise)[0])

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        noise = draw_for_each(self.sigma, batch.image, random) * torch.randn_like(batch.image)
        return batch.with_image(as_saved(batch.image + noise))


class FactorAttack(Attack):
    """One of Pillow's `ImageEnhance` classes, and its counterpart in kornia."""

    spec_fields = ("factor",)

    factor: Range

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        return picture.with_image(self._with_pillow(picture.image, random.uniform(*self.factor)))

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        factors = draw_for_each(self.factor, batch.image, random).flatten()
        return batch.with_image(as_saved(self._with_kornia(batch.image, factors)))

    @abstractmethod
    def _with_pillow(self, image: Image.Image, factor: float) -> Image.Image: ...

    @abstractmethod
    def _with_kornia(self, images: Tensor, factors: Tensor) -> Tensor: ...


_Factor = Annotated[Range, within(0.1, 4)]


class BrightnessAttack(FactorAttack):
    kind: Literal["brightness"] = "brightness"
    """Multiplies every value."""
    factor: _Factor = (0.9, 1.1)
    """From 0.1 to 4; 1 changes nothing."""

    def _with_pillow(self, image: Image.Image, factor: float) -> Image.Image:
        return ImageEnhance.Brightness(image).enhance(factor)

    def _with_kornia(self, images: Tensor, factors: Tensor) -> Tensor:
        return adjust_brightness_accumulative(images, factors)


class ContrastAttack(FactorAttack):
    kind: Literal["contrast"] = "contrast"
    """Multiplies every value's distance from the picture's mean grey."""
    factor: _Factor = (0.9, 1.1)
    """From 0.1 to 4; 1 changes nothing."""

    def _with_pillow(self, image: Image.Image, factor: float) -> Image.Image:
        return ImageEnhance.Contrast(image).enhance(factor)

    def _with_kornia(self, images: Tensor, factors: Tensor) -> Tensor:
        return adjust_contrast_with_mean_subtraction(images, factors)


class SaturationAttack(FactorAttack):
    kind: Literal["saturation"] = "saturation"
    """Multiplies every value's distance from its pixel's grey."""
    factor: Annotated[Range, within(0, 4)] = (0.5, 1.5)
    """From 0 to 4; 1 changes nothing."""

    def _with_pillow(self, image: Image.Image, factor: float) -> Image.Image:
        return ImageEnhance.Color(image).enhance(factor)

    def _with_kornia(self, images: Tensor, factors: Tensor) -> Tensor:
        return adjust_saturation_with_gray_subtraction(images, factors)


class GammaAttack(Attack):
    spec_fields = ("gamma",)

    kind: Literal["gamma"] = "gamma"
    """Raises every value to a power, where white is 1."""
    gamma: _Factor = (0.8, 1.25)
    """From 0.1 to 4; less than 1 brightens."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        gamma = random.uniform(*self.gamma)
        return picture.with_image(picture.image.point(lambda v: round(255 * (v / 255) ** gamma)))

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        # Not kornia's, which checks the powers on the device.
        gammas = draw_for_each(self.gamma, batch.image, random)
        # The slope at black can be infinite, so black takes that of the next level.
        lifted = with_gradient_of(batch.image.clamp(min=1 / 255), batch.image)
        return batch.with_image(as_saved(with_gradient_of(batch.image**gammas, lifted**gammas)))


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

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        angles = draw_for_each(self.degrees, batch.image, random).flatten().deg2rad()
        return batch.with_image(as_saved(adjust_hue(batch.image, angles)))


class GreyAttack(Attack):
    kind: Literal["grey"] = "grey"
    """Keeps only JPEG's luma."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        return picture.with_image(picture.image.convert("L").convert("RGB"))

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        return batch.with_image(as_saved(rgb_to_grayscale(batch.image)).repeat(1, 3, 1, 1))
