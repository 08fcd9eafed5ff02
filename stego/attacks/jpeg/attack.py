"""JPEG as an attack."""

from typing import Annotated, Literal, Self

from numpy.random import Generator
from pydantic import BeforeValidator, model_validator

from stego.attacks.base import Attack, AttackedBatch, AttackedImage, QualityRange, draw_qualities
from stego.attacks.jpeg.layer import JPEG
from stego.attacks.jpeg.libjpeg import round_trip
from stego.attacks.jpeg.options import Backend, Gradient, Subsampling, check_options, with_colons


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
        [quality] = draw_qualities(self.quality, 1, random)
        return picture.with_image(round_trip(picture.image, quality, self.subsampling))

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        layer = JPEG(self.subsampling, backend=self.backend, gradient=self.gradient)
        qualities = draw_qualities(self.quality, len(batch.image), random)
        return batch.with_image(layer(batch.image, qualities))
