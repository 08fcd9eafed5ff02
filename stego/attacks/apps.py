"""The steps by which phones' apps shrink a photo. None enlarges it."""

from abc import abstractmethod
from typing import Annotated, Literal

import numpy as np
from numpy.random import Generator
from PIL import Image

from stego.attacks.base import (
    Attack,
    Attacked,
    AttackedBatch,
    AttackedImage,
    ImageT,
    WholeRange,
    draw_whole,
    within,
)
from stego.attacks.scaling import resized_batch, resized_image
from stego.images.geometry import Box, Size, cut_out, scaled_size
from stego.images.resampling import Resampling, bilinear_sampling, box_averaging, halving
from stego.tensors import as_saved, constant_like

Side = Annotated[WholeRange, within(8, 65535, "whole number")]

_WIDEST, _TALLEST = 1.91, 4 / 5


class _ResamplingAttack(Attack):
    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        resampling = self._draw(picture.size, random)
        return _resampled(picture, resampling(picture.image), resampling(picture.cover), resampling)

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        resampling = self._draw(batch.size, random)
        across, down = (constant_like(resampling.weights(axis), batch.image) for axis in (0, 1))
        image, cover = (down.T @ each @ across for each in (batch.image, batch.cover))
        return _resampled(batch, as_saved(image), cover, resampling)

    @abstractmethod
    def _draw(self, size: Size, random: Generator) -> Resampling: ...


def _resampled(
    old: Attacked[ImageT], image: ImageT, cover: ImageT, resampling: Resampling
) -> Attacked[ImageT]:
    margins = tuple(np.divide(old.margins, resampling.pitches * 2).tolist())
    return old.moved(image, cover, np.diag(1 / np.array([*resampling.pitches, 1])), margins)


class HalveAttack(_ResamplingAttack):
    spec_fields = ("side",)

    kind: Literal["app-halve"] = "app-halve"
    """Shrinks to a half, a quarter or an eighth, as a JPEG decoder can. Odd sides are padded."""
    side: Side = (1280, 1280)
    """The long side stays at least this, in pixels, from 8 to 65535."""

    def _draw(self, size: Size, random: Generator) -> Resampling:
        return halving(size, draw_whole(self.side, random))


class SampleAttack(_ResamplingAttack):
    spec_fields = ("side", "factors")

    kind: Literal["app-sample"] = "app-sample"
    """Shrinks to a long side by bilinear sampling, with no antialiasing."""
    side: Side = (1280, 1280)
    """In pixels, from 8 to 65535."""
    factors: Literal["one", "each"] = "one"
    """`one` factor for both axes, on a canvas that is rounded; or one for `each`."""

    def _draw(self, size: Size, random: Generator) -> Resampling:
        return bilinear_sampling(size, draw_whole(self.side, random), self.factors == "one")


class BoxesAttack(_ResamplingAttack):
    spec_fields = ("side",)

    kind: Literal["app-boxes"] = "app-boxes"
    """Shrinks by means over boxes whose edges are rounded up to whole pixels."""
    side: Side = (1280, 1280)
    """The picture gets the area of a square of this side, from 8 to 65535."""

    def _draw(self, size: Size, random: Generator) -> Resampling:
        return box_averaging(size, draw_whole(self.side, random))


class FeedAttack(Attack):
    spec_fields = ("width",)

    kind: Literal["app-feed"] = "app-feed"
    """Crops the middle to between 1.91:1 and 4:5, and shrinks that to a width with Lanczos."""
    width: Side = (1080, 1080)
    """In pixels, from 8 to 65535."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        box = _middle(picture.size)
        cut = picture.reframed(cut_out(picture.image, box), cut_out(picture.cover, box), box)
        return resized_image(cut, self._draw(cut.size, random), Image.Resampling.LANCZOS)

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        left, top, right, bottom = box = _middle(batch.size)
        image, cover = (each[..., top:bottom, left:right] for each in (batch.image, batch.cover))
        cut = batch.reframed(image, cover, box)
        return resized_batch(cut, self._draw(cut.size, random), Image.Resampling.LANCZOS)

    def _draw(self, size: Size, random: Generator) -> Size:
        return scaled_size(size, min(1, draw_whole(self.width, random) / size[0]))


def _middle(size: Size) -> Box:
    width, height = min(size[0], round(size[1] * _WIDEST)), min(size[1], round(size[0] / _TALLEST))
    left, top = (size[0] - width) // 2, (size[1] - height) // 2
    return left, top, left + width, top + height
