"""The kinds of secret, and how they are made of a caller's `str`, `bytes` or picture."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

from PIL import Image

from stego.errors import InputError
from stego.images.geometry import Box
from stego.images.pixels import as_secret, checked_image
from stego.images.writing import encode_as, output_format, suited_to
from stego.system.files import safe_name

MAX_SECRET_BYTES = 2**24
"""The most that is hidden, and so the most that may unpack."""
THIS_PHOTO, UNSURE = "this photo", "unsure"


class NamedBytes(bytes):
    """A revealed file as Python's callers get it: bytes with a `.name`."""

    name: str

    def __new__(cls, content: bytes, name: str = "") -> Self:
        made = super().__new__(cls, content)
        made.name = name
        return made


@dataclass(frozen=True)
class Picture:
    kind: ClassVar = "picture"
    value: Image.Image

    def as_file(self, name: Path) -> bytes:
        saved_as = output_format(name)
        return encode_as(saved_as, suited_to(saved_as, self.value))


@dataclass(frozen=True)
class Text:
    kind: ClassVar = "text"
    value: str

    def as_file(self, name: Path) -> bytes:
        return self.value.encode()


class Sighting(NamedTuple):
    """What a reader can tell of a mark, besides its text."""

    box: Box | None = None
    origin: str | None = None
    p_value: float | None = None
    changed: tuple[Box, ...] = ()


@dataclass(frozen=True)
class Mark(Text):
    """A short text that must also outlast crops, turns and screenshots."""

    kind: ClassVar = "mark"
    sighting: Sighting = field(default=Sighting(), compare=False)


@dataclass(frozen=True)
class File:
    kind: ClassVar = "file"
    content: bytes
    name: str = ""

    @property
    def value(self) -> bytes:
        return NamedBytes(self.content, self.name) if self.name else self.content

    def as_file(self, name: Path) -> bytes:
        return self.content

    def safe_name(self, stem: str) -> str:
        """Returns its own name, made safe, or one from `stem` if it has none."""
        return safe_name(self.name) or f"{stem}.bin"


Secret = Picture | Text | File
Value = Image.Image | str | bytes


@dataclass(frozen=True)
class Recovery:
    """How well a secret came back."""

    kind: str
    psnr: float | None = None
    """None if it is exact."""
    misses: tuple[str, ...] = ()
    """The specs of attacks that such a secret outlasts in most covers, and not in this one."""

    def __str__(self) -> str:
        return f"{self.kind} exact" if self.psnr is None else f"secret {self.psnr:.1f} dB"


def secret_from(value: object) -> Secret:
    match value:
        case str():
            return Text(value)
        case NamedBytes():
            return File(bytes(value), value.name)
        case bytes() | bytearray() | memoryview():
            return File(bytes(value))
        case Image.Image():
            return Picture(as_secret(checked_image(value, "secret")))
    raise InputError(
        f"the secret must be bytes, a str or a PIL image, not a {type(value).__name__}"
    )


def utf8_of(text: str) -> bytes:
    try:
        content = text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"the text is not valid Unicode at character {error.start + 1}; give it as UTF-8"
        ) from None
    if not content:
        raise InputError("the text is empty")
    return content
