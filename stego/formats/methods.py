"""Methods, which hide pictures or bits without nets or training, and the plainest of them."""

import os
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Protocol

import numpy as np
from PIL import Image
from pydantic import Field

from stego.config.checking import check_settings
from stego.config.fields import Count, Part
from stego.errors import InputError
from stego.formats.base import Scheme
from stego.formats.generic import FittedPictureScheme
from stego.formats.watermark import WatermarkScheme
from stego.formats.watermark.modem import PlainModem
from stego.images.arrays import Array
from stego.registry import METHODS
from stego.runtime.contract import Contract, Runtime
from stego.signal.code import Bits, Logits

_SUREST = 1e6


class Method(Protocol):
    def hide(self, cover: Image.Image, secret: Any, /) -> Image.Image: ...

    def reveal(self, container: Image.Image, /) -> Any: ...


class MethodSettings(Part):
    spec_fields: ClassVar[tuple[str, ...]] = ()
    """The settings that may follow its name, as in `lsb:2`."""
    hidden_bits: ClassVar[int] = 0
    """0 if it hides pictures."""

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


class _MethodRuntime(Runtime):
    """Stands where nets would. The method gets RGB copies, and what it returns is checked."""

    def __init__(self, spec: str) -> None:
        self._spec = spec
        self._kind, *values = spec.split(":")
        settings = METHODS[self._kind]
        self.hnet_contract = self.rnet_contract = Contract(bits=settings.hidden_bits)
        if len(values) > len(settings.spec_fields):
            form = "".join(f"[:{field.upper()}]" for field in settings.spec_fields)
            raise InputError(f"method {spec!r}: write it as {self._kind}{form}")
        named = dict(zip(settings.spec_fields, values, strict=False))
        self._settings = check_settings(settings, named, f"method {spec!r}")
        self._built = {os.getpid(): self._settings.build()}

    @property
    def _method(self) -> Method:
        """A forked worker builds its own, since a method's threads and open files do not fork."""
        if os.getpid() not in self._built:
            self._built[os.getpid()] = self._settings.build()
        return self._built[os.getpid()]

    def net(self, name: str) -> Any:
        raise InputError(f"{self._spec} is a method, and has no nets")

    def run(self, stage: str, *inputs: Array) -> list[Array]:
        raise InputError(f"{self._spec} is a method, and has no stages")

    def constants(self) -> Mapping[str, Any]:
        return {}

    def container(self, cover: Image.Image, secret: object) -> Image.Image:
        container = self._picture("hide", self._method.hide(cover.convert("RGB"), secret))
        if container.size != cover.size:
            raise self._wrong(f"a container of the cover's size, {cover.size}", container.size)
        return container

    def picture(self, container: Image.Image) -> Image.Image:
        return self._picture("reveal", self._method.reveal(container.copy()))

    def scores(self, container: Image.Image, count: int) -> Logits:
        result, wanted = self._method.reveal(container.copy()), f"{count} scores from reveal"
        try:
            # A tensor may be on a GPU, or have a gradient.
            scores = np.asarray(result.tolist() if hasattr(result, "tolist") else result)
        except ValueError:
            scores = np.array(None)
        if scores.dtype.kind not in "biuf":
            raise self._wrong(wanted, type(result).__name__)
        if scores.shape != (count,):
            raise self._wrong(f"{wanted}, in the shape ({count},)", scores.shape)
        if np.isnan(scores).any():
            raise self._wrong(wanted, "NaN")
        if np.isin(scores, (0, 1)).all():  # Then a 0 is a bit, and no score of doubt.
            scores = 2.0 * scores - 1
        return scores.astype(float).clip(-_SUREST, _SUREST).astype(np.float32)

    def _picture(self, job: str, result: object) -> Image.Image:
        if not isinstance(result, Image.Image):
            raise self._wrong(f"a PIL image from {job}", type(result).__name__)
        if result.mode == "F" and np.isnan(np.asarray(result)).any():
            raise self._wrong(f"a picture from {job}", "NaN")
        return result.convert("RGB")

    def _wrong(self, wanted: str, got: object) -> InputError:
        return InputError(f"the method {self._kind!r} should return {wanted}, not {got}")


class _PictureMethodScheme(FittedPictureScheme):
    runtime: _MethodRuntime

    def hide(self, cover: Image.Image, fitted: Sequence[Image.Image]) -> Image.Image:
        return self.runtime.container(cover, fitted[0])

    def reveal(self, container: Image.Image) -> list[Image.Image]:
        return [self.runtime.picture(container)]


class _MethodModem(PlainModem):
    runtime: _MethodRuntime
    prefers_own_size = True

    def residual(self, view: Image.Image, bits: Bits) -> Array:
        # The bits are signed, since a method's 2 * bits - 1 would wrap around in uint8.
        container = self.runtime.container(view, bits.astype(np.int64))
        change: Array = np.subtract(np.asarray(container), np.asarray(view), dtype=np.float32)
        return change

    def scores(self, view: Image.Image) -> Logits:
        return self.runtime.scores(view, self.bits)


class _BitMethodScheme(WatermarkScheme):
    modem_class = _MethodModem


def method_scheme(spec: str) -> Scheme:
    """Returns the scheme of a method's spec, such as `lsb:2`."""
    runtime = _MethodRuntime(spec)
    if runtime.rnet_contract.bits:
        return _BitMethodScheme(runtime, spec)
    return _PictureMethodScheme(runtime, spec)
