"""Gaussian blur."""

import math
from typing import Annotated, Literal

from kornia.filters import gaussian_blur2d
from numpy.random import Generator
from PIL import ImageFilter

from stego.attacks.base import Attack, Batch, Picture
from stego.attacks.strengths import Range, draw_for_each, within
from stego.tensors import as_saved

_LEAST_SIGMA = 0.01  # kornia refuses 0.


class BlurAttack(Attack):
    spec_fields = ("sigma",)

    kind: Literal["blur"] = "blur"
    """Gaussian blur."""
    sigma: Annotated[Range, within(0, 20)] = (1.0, 1.0)
    """Its standard deviation in pixels, from 0 to 20."""

    def real(self, picture: Picture, random: Generator) -> Picture:
        blur = ImageFilter.GaussianBlur(random.uniform(*self.sigma))
        return picture.with_image(picture.image.filter(blur))

    def differentiable(self, batch: Batch, random: Generator) -> Batch:
        sigmas = draw_for_each(self.sigma, batch.image, random).view(-1, 1).clamp(min=_LEAST_SIGMA)
        side = 2 * math.ceil(3 * self.sigma[1]) + 1
        blurred = gaussian_blur2d(batch.image, side, sigmas.expand(-1, 2), "replicate")
        return batch.with_image(as_saved(blurred))
