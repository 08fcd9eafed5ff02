"""Attacks that mix each pixel with its neighbours."""

import math
from typing import Annotated, Literal

import torch
from kornia.enhance import sharpness
from kornia.filters import filter2d_separable, get_gaussian_kernel1d, median_blur
from numpy.random import Generator
from PIL import Image, ImageEnhance, ImageFilter
from pydantic import AfterValidator
from torch import Tensor
from torch.nn import functional

from stego.attacks.base import (
    Attack,
    AttackedBatch,
    AttackedImage,
    Range,
    WholeRange,
    draw_whole,
    within,
)
from stego.attacks.photometric import FactorAttack
from stego.tensors import as_saved, sent_to, to_levels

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
        # The kernels are made on the host: kornia's own blur would read the sigmas back from a GPU.
        sigmas = torch.tensor(random.uniform(*self.sigma, (len(batch.image), 1))).float()
        side = 2 * math.ceil(3 * self.sigma[1]) + 1
        kernels = get_gaussian_kernel1d(side, sigmas.clamp(min=_MIN_SIGMA))
        kernels = sent_to(kernels, batch.image.device)
        blurred = filter2d_separable(batch.image, kernels, kernels, "replicate")
        return batch.with_image(as_saved(blurred))


class SharpenAttack(FactorAttack):
    kind: Literal["sharpen"] = "sharpen"
    """Multiplies every value's distance from a smoothed picture."""
    factor: Annotated[Range, within(0, 8)] = (2.0, 2.0)
    """From 0 to 8; 1 changes nothing, and less smooths."""

    def _with_pillow(self, image: Image.Image, factor: float) -> Image.Image:
        return ImageEnhance.Sharpness(image).enhance(factor)

    def _with_kornia(self, images: Tensor, factors: Tensor) -> Tensor:
        # The outermost pixels stay, and kornia refuses a picture that has no others.
        return sharpness(images, factors) if min(images.shape[-2:]) > 2 else images


def _odd(ends: WholeRange) -> WholeRange:
    if not all(end % 2 for end in ends):
        raise ValueError("should be odd")
    return ends


_Window = Annotated[WholeRange, within(3, 9, "whole number"), AfterValidator(_odd)]


class MedianAttack(Attack):
    spec_fields = ("window",)

    kind: Literal["median"] = "median"
    """Takes each channel's median in a square around every pixel."""
    window: _Window = (3, 3)
    """The square's side: 3, 5, 7 or 9."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        median = ImageFilter.MedianFilter(2 * self._draw_reach(random) + 1)
        return picture.with_image(picture.image.filter(median))

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        reach = self._draw_reach(random)
        side, padded = 2 * reach + 1, functional.pad(batch.image, (reach,) * 4, "replicate")
        levels = to_levels(padded)
        medians = median_blur(levels, side)[..., reach:-reach, reach:-reach, None, None]
        # Pixels that tie share the gradient. kornia's goes to one, which depends on the device.
        tied = _windows(levels, side) == medians.round()
        means = (_windows(padded, side) * tied).sum((-2, -1)) / tied.sum((-2, -1))
        return batch.with_image(as_saved(means))

    def _draw_reach(self, random: Generator) -> int:
        return draw_whole((self.window[0] // 2, self.window[1] // 2), random)


def _windows(images: Tensor, side: int) -> Tensor:
    return images.unfold(2, side, 1).unfold(3, side, 1)
