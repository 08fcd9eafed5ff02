"""Lossy WebP."""

from functools import partial
from typing import Literal

from numpy.random import Generator
from PIL import Image

from stego.attacks.base import Attack, AttackedBatch, AttackedImage, QualityRange, draw_qualities
from stego.attacks.host import on_host
from stego.attacks.jpeg.straight import straight_through
from stego.images.reading import decode
from stego.images.writing import encode


class WebpAttack(Attack):
    spec_fields = ("quality",)

    kind: Literal["webp"] = "webp"
    """Real lossy WebP, always on the CPU."""
    quality: QualityRange = (80, 80)
    """From 1 to 100."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        [quality] = draw_qualities(self.quality, 1, random)
        return picture.with_image(_round_trip(picture.image, quality))

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        qualities = draw_qualities(self.quality, len(batch.image), random)
        codec = partial(on_host, _round_trip, qualities=qualities)
        # WebP has JPEG's luma, and halves and doubles chroma with the same weights.
        return batch.with_image(straight_through(codec, batch.image, "4:2:0"))


def _round_trip(image: Image.Image, quality: int) -> Image.Image:
    return decode(encode(image, "WEBP", quality=quality))
