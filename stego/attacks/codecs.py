"""JPEG and lossy WebP."""

from typing import Annotated, Literal, Self

from numpy.random import Generator
from pydantic import BeforeValidator, model_validator

from stego.attacks.base import Attack, AttackedImage, QualityRange, draw_whole
from stego.attacks.jpeg_options import Backend, Gradient, Subsampling, check_options, with_colons
from stego.images.writing import through_jpeg, through_webp


class JpegAttack(Attack):
    spec_fields = ("quality", "subsampling")

    kind: Literal["jpeg"] = "jpeg"
    """Real JPEG, through `stego.JPEG`."""
    quality: QualityRange = (80, 80)
    """From 1 to 100."""
    subsampling: Annotated[Subsampling, BeforeValidator(with_colons)] = "4:2:0"
    """Chroma subsampling: `4:2:0`, `4:2:2` or `4:4:4`."""
    backend: Backend = "auto"
    """`auto`, `libjpeg` or `tensor` for the real codec; `imitation` or `kornia` to compare."""
    gradient: Gradient = "straight"
    """`straight`, `cubic`, `noise`, `mask` or `drop`."""

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        check_options(self.subsampling, self.backend, self.gradient)
        return self

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        quality = draw_whole(self.quality, random)
        return picture.with_image(through_jpeg(picture.image, quality, self.subsampling))


class WebpAttack(Attack):
    spec_fields = ("quality",)

    kind: Literal["webp"] = "webp"
    """Real lossy WebP, always on the CPU."""
    quality: QualityRange = (80, 80)
    """From 1 to 100."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        return picture.with_image(through_webp(picture.image, draw_whole(self.quality, random)))
