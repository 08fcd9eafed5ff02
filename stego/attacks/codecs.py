"""JPEG, lossy WebP, and the video codecs H.264 and H.265."""

from typing import Annotated, Literal, Self

from numpy.random import Generator
from PIL import Image
from pydantic import BeforeValidator, model_validator

from stego.attacks.base import Attack, AttackedImage, QualityRange, WholeRange, draw_whole, within
from stego.attacks.jpeg_options import Backend, Gradient, Subsampling, check_options, with_colons
from stego.images.writing import through_jpeg, through_webp
from stego.video.paths import require_pyav

CrfRange = Annotated[WholeRange, within(0, 51, "whole number")]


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


class VideoCodecAttack(Attack):
    """A picture is encoded as a video of one frame. `evaluate --videos` encodes the whole clip."""

    spec_fields = ("crf",)

    crf: CrfRange = (23, 23)
    """The constant rate factor, from 0 to 51. A higher one is harsher."""

    @model_validator(mode="after")
    def _has_pyav(self) -> Self:
        require_pyav(self.kind)
        return self

    def through(self, image: Image.Image, crf: int) -> Image.Image:
        from stego.video.codecs import CODECS, through_codec

        return through_codec(image, crf, CODECS[self.kind])

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        return picture.with_image(self.through(picture.image, draw_whole(self.crf, random)))


class H264Attack(VideoCodecAttack):
    kind: Literal["h264"] = "h264"
    """Real H.264, by x264 on the CPU. It needs the extra `video`."""


class H265Attack(VideoCodecAttack):
    kind: Literal["h265"] = "h265"
    """Real H.265, by x265 on the CPU. It needs the extra `video`."""
