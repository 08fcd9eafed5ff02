"""The steps by which phones' apps shrink a photo. None enlarges it."""

from abc import abstractmethod
from typing import Literal

from numpy.random import Generator
from PIL import Image

from stego.attacks.base import Attack, AttackedImage, Side, draw_whole
from stego.attacks.geometric import cropped
from stego.attacks.scaling import resized
from stego.images.geometry import Box, Size, scaled_size
from stego.images.resampling import Resampling, bilinear_sampling, box_averaging, halving

_WIDEST, _TALLEST = 1.91, 4 / 5


class ResamplingAttack(Attack):
    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        resampling = self.draw(picture.size, random)
        return picture.rescaled(resampling, resampling.exact_size)

    @abstractmethod
    def draw(self, size: Size, random: Generator) -> Resampling: ...


class HalveAttack(ResamplingAttack):
    spec_fields = ("side",)

    kind: Literal["app-halve"] = "app-halve"
    """Shrinks to a half, a quarter or an eighth, as a JPEG decoder can. Odd sides are padded."""
    side: Side = (1280, 1280)
    """The long side stays at least this, in pixels, from 8 to 65535."""

    def draw(self, size: Size, random: Generator) -> Resampling:
        return halving(size, draw_whole(self.side, random))


class SampleAttack(ResamplingAttack):
    spec_fields = ("side", "factors")

    kind: Literal["app-sample"] = "app-sample"
    """Shrinks to a long side by bilinear sampling, with no antialiasing."""
    side: Side = (1280, 1280)
    """In pixels, from 8 to 65535."""
    factors: Literal["one", "each"] = "one"
    """`one` factor for both axes, on a canvas that is rounded; or one for `each`."""

    def draw(self, size: Size, random: Generator) -> Resampling:
        return bilinear_sampling(size, draw_whole(self.side, random), self.factors == "one")


class BoxesAttack(ResamplingAttack):
    spec_fields = ("side",)

    kind: Literal["app-boxes"] = "app-boxes"
    """Shrinks by means over boxes whose edges are rounded up to whole pixels."""
    side: Side = (1280, 1280)
    """The picture gets the area of a square of this side, from 8 to 65535."""

    def draw(self, size: Size, random: Generator) -> Resampling:
        return box_averaging(size, draw_whole(self.side, random))


class FeedAttack(Attack):
    spec_fields = ("width",)

    kind: Literal["app-feed"] = "app-feed"
    """Crops the middle to between 1.91:1 and 4:5, and shrinks that to a width with Lanczos."""
    width: Side = (1080, 1080)
    """In pixels, from 8 to 65535."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        box, size = self.draw(picture.size, random)
        return resized(cropped(picture, box), size, Image.Resampling.LANCZOS)

    def draw(self, size: Size, random: Generator) -> tuple[Box, Size]:
        width = min(size[0], round(size[1] * _WIDEST))
        height = min(size[1], round(size[0] / _TALLEST))
        left, top = (size[0] - width) // 2, (size[1] - height) // 2
        scale = min(1, draw_whole(self.width, random) / width)
        return (left, top, left + width, top + height), scaled_size((width, height), scale)
