"""Changes of brightness and contrast."""

from typing import Annotated, Literal

from kornia.enhance import adjust_brightness_accumulative, adjust_contrast_with_mean_subtraction
from numpy.random import Generator
from PIL import ImageEnhance

from stego.attacks.base import Attack, Batch, Picture
from stego.attacks.strengths import Range, draw_for_each, within
from stego.tensors import as_saved

_Factor = Annotated[Range, within(0.1, 4)]


class BrightnessAttack(Attack):
    spec_fields = ("factor",)

    kind: Literal["brightness"] = "brightness"
    """Multiplies every value."""
    factor: _Factor = (0.9, 1.1)
    """From 0.1 to 4; 1 changes nothing."""

    def real(self, picture: Picture, random: Generator) -> Picture:
        factor = random.uniform(*self.factor)
        return picture.with_image(ImageEnhance.Brightness(picture.image).enhance(factor))

    def differentiable(self, batch: Batch, random: Generator) -> Batch:
        factors = draw_for_each(self.factor, batch.image, random).flatten()
        return batch.with_image(as_saved(adjust_brightness_accumulative(batch.image, factors)))


class ContrastAttack(Attack):
    spec_fields = ("factor",)

    kind: Literal["contrast"] = "contrast"
    """Multiplies every value's distance from the picture's mean grey."""
    factor: _Factor = (0.9, 1.1)
    """From 0.1 to 4; 1 changes nothing."""

    def real(self, picture: Picture, random: Generator) -> Picture:
        factor = random.uniform(*self.factor)
        return picture.with_image(ImageEnhance.Contrast(picture.image).enhance(factor))

    def differentiable(self, batch: Batch, random: Generator) -> Batch:
        factors = draw_for_each(self.factor, batch.image, random).flatten()
        adjusted = adjust_contrast_with_mean_subtraction(batch.image, factors)
        return batch.with_image(as_saved(adjusted))
