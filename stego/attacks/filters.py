"""Attacks that mix each pixel with its neighbours."""

from typing import Annotated, Literal

from numpy.random import Generator
from PIL import ImageEnhance, ImageFilter
from pydantic import AfterValidator

from stego.attacks.base import Attack, AttackedImage, Range, WholeRange, draw_whole, within
from stego.attacks.photometric import FactorAttack


class BlurAttack(Attack):
    spec_fields = ("sigma",)

    kind: Literal["blur"] = "blur"
    """Gaussian blur."""
    sigma: Annotated[Range, within(0, 20)] = (1.0, 1.0)
    """Its standard deviation in pixels, from 0 to 20."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        blur = ImageFilter.GaussianBlur(random.uniform(*self.sigma))
        return picture.with_image(picture.image.filter(blur))


class SharpenAttack(FactorAttack):
    enhancer = ImageEnhance.Sharpness

    kind: Literal["sharpen"] = "sharpen"
    """Multiplies every value's distance from a smoothed picture."""
    factor: Annotated[Range, within(0, 8)] = (2.0, 2.0)
    """From 0 to 8; 1 changes nothing, and less smooths."""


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
        median = ImageFilter.MedianFilter(2 * self.draw_reach(random) + 1)
        return picture.with_image(picture.image.filter(median))

    def draw_reach(self, random: Generator) -> int:
        return draw_whole((self.window[0] // 2, self.window[1] // 2), random)
