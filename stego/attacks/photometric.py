"""Attacks that change values, and leave each pixel in its place."""

import math
from typing import Annotated, Literal

import numpy as np
import torch
from kornia.enhance import adjust_brightness_accumulative, adjust_contrast_with_mean_subtraction
from kornia.filters import gaussian_blur2d
from numpy.random import Generator
from PIL import ImageEnhance, ImageFilter

from stego.attacks.base import Attack, AttackedBatch, AttackedImage, Range, draw_for_each, within
from stego.tensors import as_saved, to_images, to_tensor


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


_MIN_SIGMA = 0.01  # kornia refuses 0.


class BlurAttack(Attack):
    spec_fields = ("sigma",)

    kind: Literal["blur"] = "blur"
    """Gaussian blur."""
    sigma: Annotated[Range, within(0, 20)] = (1.0, 1.0)
    """Its standard deviation in pixels, from 0 to 20."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        blur = ImageFilter.GaussianBlur(random.uniform(*self.sigma))
        return picture.with_image(picture.image.filter(blur))

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        sigmas = draw_for_each(self.sigma, batch.image, random).view(-1, 1).clamp(min=_MIN_SIGMA)
        side = 2 * math.ceil(3 * self.sigma[1]) + 1
        blurred = gaussian_blur2d(batch.image, side, sigmas.expand(-1, 2), "replicate")
        return batch.with_image(as_saved(blurred))


_Factor = Annotated[Range, within(0.1, 4)]


class BrightnessAttack(Attack):
    spec_fields = ("factor",)

    kind: Literal["brightness"] = "brightness"
    """Multiplies every value."""
    factor: _Factor = (0.9, 1.1)
    """From 0.1 to 4; 1 changes nothing."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        factor = random.uniform(*self.factor)
        return picture.with_image(ImageEnhance.Brightness(picture.image).enhance(factor))

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        factors = draw_for_each(self.factor, batch.image, random).flatten()
        return batch.with_image(as_saved(adjust_brightness_accumulative(batch.image, factors)))


class ContrastAttack(Attack):
    spec_fields = ("factor",)

    kind: Literal["contrast"] = "contrast"
    """Multiplies every value's distance from the picture's mean grey."""
    factor: _Factor = (0.9, 1.1)
    """From 0.1 to 4; 1 changes nothing."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        factor = random.uniform(*self.factor)
        return picture.with_image(ImageEnhance.Contrast(picture.image).enhance(factor))

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        factors = draw_for_each(self.factor, batch.image, random).flatten()
        adjusted = adjust_contrast_with_mean_subtraction(batch.image, factors)
        return batch.with_image(as_saved(adjusted))
