"""Methods, which hide pictures without nets or training, and the plainest of them."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Literal, Protocol

import numpy as np
from PIL import Image
from pydantic import Field

from stego.config.checking import check_settings
from stego.config.fields import Count, Part
from stego.errors import InputError
from stego.formats.generic import FittingCoder
from stego.registry import METHODS


class Method(Protocol):
    def hide(self, cover: Image.Image, secret: Image.Image, /) -> Image.Image: ...

    def reveal(self, container: Image.Image, /) -> Image.Image: ...


class MethodSettings(Part):
    spec_fields: ClassVar[tuple[str, ...]] = ()
    """The settings that may follow its name, as in `lsb:2`."""

    @abstractmethod
    def build(self) -> Method: ...


class Lsb(MethodSettings):
    spec_fields = ("bits",)

    kind: Literal["lsb"] = "lsb"
    """The secret's highest bits replace the cover's lowest. Any JPEG wipes them out."""
    bits: Annotated[Count, Field(le=7)] = 4

    def build(self) -> Method:
        return self

    def hide(self, cover: Image.Image, secret: Image.Image) -> Image.Image:
        kept = np.asarray(cover) >> self.bits << self.bits
        return Image.fromarray(kept | np.asarray(secret) >> 8 - self.bits)

    def reveal(self, container: Image.Image) -> Image.Image:
        # The middle of the levels that the lost bits could spell.
        return Image.fromarray(np.asarray(container) << 8 - self.bits | 128 >> self.bits)


class MethodCoder(FittingCoder):
    """The method gets RGB copies, and a secret that is fitted to the cover's size."""

    def __init__(self, spec: str) -> None:
        self.name, (kind, *values) = spec, spec.split(":")
        settings = METHODS[kind]
        if len(values) > len(settings.spec_fields):
            form = "".join(f"[:{field.upper()}]" for field in settings.spec_fields)
            raise InputError(f"method {spec!r}: write it as {kind}{form}")
        named = dict(zip(settings.spec_fields, values, strict=False))
        self._kind, self._method = kind, check_settings(settings, named, f"method {spec!r}").build()

    def hide(self, cover: Image.Image, fitted: Image.Image) -> Image.Image:
        container = self._picture("hide", self._method.hide(cover.convert("RGB"), fitted))
        if container.size != cover.size:
            raise InputError(
                f"the method {self._kind!r} should return a container of the cover's size, "
                f"{cover.size}, not {container.size}"
            )
        return container

    def reveal(self, container: Image.Image) -> Image.Image:
        return self._picture("reveal", self._method.reveal(container.copy()))

    def _picture(self, job: str, result: object) -> Image.Image:
        if not isinstance(result, Image.Image):
            raise InputError(
                f"the method {self._kind!r} should return a PIL image from {job}, "
                f"not {type(result).__name__}"
            )
        return result.convert("RGB")
