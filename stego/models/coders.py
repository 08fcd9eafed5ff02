"""A coder holds all of hiding and revealing but the tensor arithmetic: searches, tiles, keys.

It calls its model's stages through a `Runtime`, so torch and ONNX Runtime give the same product.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from PIL import Image, ImageStat

from stego.bundled import FILE_MODEL, MESSAGE_MODEL, PICTURE_MODEL
from stego.errors import InputError, NothingFound
from stego.images.geometry import Box, Size
from stego.images.pixels import as_secret, checked_image
from stego.metrics import psnr
from stego.models.contract import Runtime
from stego.models.journeys import Journey
from stego.payload.code import Bits, Logits
from stego.payload.text import checked_text, decode_text, encode_text
from stego.registry import CODERS

DEFAULT_STRENGTH = "normal"
STRENGTHS = ("subtle", DEFAULT_STRENGTH, "strong")
"""Each is a promise about the container. The signal is as strong as the promise allows."""
PSNR_STRENGTHS = (25, 60)

Strength = str | float
"""A name, or the container's least PSNR in dB."""

# Judged on thumbnails, since a secret of fine detail has a low PSNR even when all goes well.
_THUMBNAIL_FACTOR = 8
_CLEAR_PSNR = 18
_MIN_GAIN_OVER_MEAN_COLOUR = 3

Secret = Image.Image | str | bytes
SecretT = TypeVar("SecretT")


@dataclass(frozen=True)
class Recovery:
    """How well a secret came back."""

    kind: str
    psnr: float | None = None
    """None if it is exact."""

    def __str__(self) -> str:
        return f"{self.kind} exact" if self.psnr is None else f"secret {self.psnr:.1f} dB"


class NamedBytes(bytes):
    """A file's content, with the name that travels with it."""

    name: str

    def __new__(cls, content: bytes, name: str = "") -> Self:
        made = super().__new__(cls, content)
        made.name = name
        return made


class NoRoom(NamedTuple):
    measure: Callable[[], str | None] = lambda: None
    """Says how much would have fitted, if any. That takes trials, so it waits to be asked."""


class Coder(ABC, Generic[SecretT]):
    kind: ClassVar[str]
    """What users call its secrets."""
    task: ClassVar[str]
    """The entry of the registry that trains and scores it."""
    remedy: ClassVar[str]
    """What to try if a secret cannot be read back."""
    strengths: tuple[str, ...] = (DEFAULT_STRENGTH,)
    takes_psnr = False
    """Whether a strength may be a number."""
    takes_key = True
    key_effect = "encrypted"
    """What a secret is, once it has a key."""
    fits_journey = False
    """Whether its room depends on the journey that `hide_for` is given."""
    takes_pictures = False
    needs_stages = False
    can_tell = True
    """Whether it knows when a photo holds nothing."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    @classmethod
    def without_stages(cls, runtime: Runtime) -> "Coder[Any]":
        """Returns the coder for an ONNX folder that has only `hnet.onnx` and `rnet.onnx`."""
        if cls.needs_stages:
            raise InputError(
                f"a {cls.kind} model does not work without its folder stages/; copy that too, "
                "or export the model again"
            )
        return CODERS[_generic_coder(runtime)](runtime)

    def check(self, strength: Strength, key: str | None) -> None:
        """Refuses what it cannot honour. Ignoring a key would leave a secret open to all."""
        low, high = PSNR_STRENGTHS
        is_psnr = self.takes_psnr and isinstance(strength, Real) and low <= float(strength) <= high
        if not is_psnr and strength not in self.strengths:
            numbers = f", or a PSNR from {low} to {high}" * self.takes_psnr
            raise InputError(
                f"the strength should be {', '.join(self.strengths)}{numbers}, not {strength!r}"
                if len(self.strengths) > 1
                else f"this model has one strength, {DEFAULT_STRENGTH}; drop {strength!r}"
            )
        if key is not None and not self.takes_key:
            raise InputError("this model takes no key; give none, and unset STEGO_KEY if it is set")
        if key is not None and not isinstance(key, str):
            raise InputError(f"the key must be a str, not a {type(key).__name__}")
        if key == "":
            raise InputError("the key is empty; give one, or leave it out")

    def kind_of(self, secret: object) -> str:
        return "picture" if isinstance(secret, Image.Image) else self.kind

    @abstractmethod
    def checked(self, secret: object, key: str | None) -> SecretT:
        """Returns `secret` as `hide` takes it. Refuses another kind, and what does not fit."""

    @abstractmethod
    def hide(
        self, cover: Image.Image, secret: SecretT, strength: Strength, key: str | None
    ) -> Image.Image:
        """Returns the RGB container, for a normalised cover."""

    def hide_for(
        self,
        cover: Image.Image,
        secret: SecretT,
        strength: Strength,
        key: str | None,
        journey: Journey,
    ) -> Image.Image | NoRoom:
        """A coder that can tell that the secret would be lost makes no container."""
        return self.hide(cover, secret, strength, key)

    def proves(self, journey: Journey) -> bool:
        """Whether `hide_for` has seen its container outlast all of the journey."""
        return self.fits_journey

    @abstractmethod
    def reveal(self, container: Image.Image, key: str | None) -> SecretT:
        """Returns the secret. A coder that can tell raises `NothingFound` if there is none."""

    def findings(self, container: Image.Image, key: str | None) -> Iterator[SecretT | NothingFound]:
        """Yields each secret that is there, and the reason for each that is not given."""
        try:
            yield self.reveal(container, key)
        except NothingFound as error:
            yield error

    def glance(self, cover: Image.Image, key: str | None) -> Iterator[SecretT | NothingFound]:
        """As `findings`, less any search that would take longer than hiding does."""
        return self.findings(cover, key)

    def read_back(
        self, container: Image.Image, secret: SecretT, key: str | None
    ) -> Recovery | None:
        """Reveals a container of `secret`. Returns None if the secret is lost."""
        return Recovery(self.kind) if secret in self.findings(container, key) else None

    def aligned(
        self, revealed: Image.Image, secret_size: Size, cover_size: Size, cropped: Box
    ) -> Image.Image:
        """Lays a revealed picture over its secret, to score it. `cropped` is what a crop took."""
        return revealed.resize(secret_size, Image.Resampling.BICUBIC)

    def picture_recovery(
        self, revealed: Image.Image, secret: Image.Image, cover_size: Size
    ) -> Recovery | None:
        """Returns None if it is nothing like the secret."""
        revealed = self.aligned(revealed, secret.size, cover_size, (0, 0, 0, 0))
        shrinkage = max(1, math.sqrt(math.prod(secret.size) / math.prod(cover_size)))
        ours, theirs = (x.reduce(int(_THUMBNAIL_FACTOR * shrinkage)) for x in (revealed, secret))
        mean_colour = Image.new("RGB", theirs.size, tuple(map(round, ImageStat.Stat(theirs).mean)))
        min_psnr = min(_CLEAR_PSNR, psnr(mean_colour, theirs) + _MIN_GAIN_OVER_MEAN_COLOUR)
        is_recognisable = psnr(ours, theirs) >= min_psnr
        return Recovery("picture", psnr(revealed, secret)) if is_recognisable else None


class PictureCoder(Coder[Image.Image]):
    kind, task, remedy = "picture", "pictures", "a larger cover"
    takes_pictures, key_effect = True, "scrambled"

    def checked(self, secret: object, key: str | None) -> Image.Image:
        if isinstance(secret, str | bytes):
            raise InputError(
                "this model hides pictures, so the secret must be a PIL image, not "
                + ("a str" if isinstance(secret, str) else "a file")
                + f"; for a text, use the model `{MESSAGE_MODEL}`, and for a file `{FILE_MODEL}`"
            )
        return as_secret(checked_image(secret, "secret"))

    def read_back(
        self, container: Image.Image, secret: Image.Image, key: str | None
    ) -> Recovery | None:
        try:
            revealed = self.reveal(container, key)
        except NothingFound:
            return None
        return self.picture_recovery(revealed, secret, container.size)


class BitCoder(Coder[str]):
    """Hides a text as the raw bits that the message layer makes of it."""

    kind, task, remedy = "text", "bits", "a shorter text"

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self.bits = runtime.rnet_contract.bits

    def checked(self, secret: object, key: str | None) -> str:
        if not isinstance(secret, str):
            raise InputError(
                f"this model hides texts, so the secret must be a str, not a "
                f"{type(secret).__name__}; for a picture, use the model `{PICTURE_MODEL}`"
            )
        self.check_text(secret, key)
        return secret

    def hide(
        self, cover: Image.Image, secret: str, strength: Strength, key: str | None
    ) -> Image.Image:
        return self.write_bits(cover, self.encode(secret, key), strength)

    def reveal(self, container: Image.Image, key: str | None) -> str:
        return self.decode(self.readings(container), key)

    def check_text(self, text: str, key: str | None) -> None:
        checked_text(text, self.bits, key is not None)

    def encode(self, text: str, key: str | None) -> Bits:
        return encode_text(text, self.bits, key)

    def decode(self, readings: Iterator[Logits], key: str | None) -> str:
        return decode_text(readings, key)

    def readings(self, container: Image.Image) -> Iterator[Logits]:
        """A coder that searches yields one for each place where the bits may be, or none."""
        yield self.read_bits(container)

    @abstractmethod
    def write_bits(self, cover: Image.Image, bits: Bits, strength: Strength) -> Image.Image: ...

    @abstractmethod
    def read_bits(self, container: Image.Image) -> Logits: ...


def as_strength(given: Strength) -> Strength:
    """Reads a PSNR that came as text."""
    with suppress(ValueError):
        return float(given) if isinstance(given, str) else given
    return given


def coder_for(runtime: Runtime) -> Coder[Any]:
    name = runtime.rnet_contract.coder or _generic_coder(runtime)
    if name not in CODERS:
        raise InputError(f"this model needs the coder {name!r}, which is not registered")
    coder = CODERS[name]
    return coder(runtime) if runtime.has_family_stages else coder.without_stages(runtime)


def _generic_coder(runtime: Runtime) -> str:
    return "bits" if runtime.rnet_contract.bits else "pictures"
