"""Gaussian noise."""

from typing import Annotated, Literal

import numpy as np
import torch
from numpy.random import Generator

from stego.attacks.base import Attack, Batch, Picture
from stego.attacks.strengths import Range, draw_for_each, within
from stego.tensors import as_saved, to_images, to_tensor


class NoiseAttack(Attack):
    spec_fields = ("sigma",)

    kind: Literal["noise"] = "noise"
    """Adds Gaussian noise to every channel of every pixel."""
    sigma: Annotated[Range, within(0, 0.5)] = (0.02, 0.02)
    """Its standard deviation, from 0 to 0.5. White is 1, so 0.02 is five grey levels."""

    def real(self, picture: Picture, random: Generator) -> Picture:
        image = to_tensor(picture.image)
        noise = torch.from_numpy(random.standard_normal(image.shape, np.float32))
        return picture.with_image(to_images(image + random.uniform(*self.sigma) * noise)[0])

    def differentiable(self, batch: Batch, random: Generator) -> Batch:
        noise = draw_for_each(self.sigma, batch.image, random) * torch.randn_like(batch.image)
        return batch.with_image(as_saved(batch.image + noise))
