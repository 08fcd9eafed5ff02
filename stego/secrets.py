"""The kinds of secret, and how they are made from a caller's `str`, `bytes` or picture.

Every kind has the same three members. `kind` is its name in messages, and `value` is what a Python
caller gets. `as_file(name)` returns the bytes to write when the secret is saved under that name.
"""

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
"""The largest secret that is hidden, and so the largest that a reader will decompress."""
THIS_PHOTO = "this photo"
"""The origin of a keyed mark that was made for the photo in which it was found."""
UNSURE = "unsure"
"""The origin of a keyed mark if the reader cannot tell which photo it was made for."""


class NamedBytes(bytes):
    """A revealed file as a Python caller gets it: bytes with a `.name`."""

    name: str

    def __new__(cls, content: bytes, name: str = "") -> Self:
        instance = super().__new__(cls, content)
        instance.name = name
        return instance


@dataclass(frozen=True)
class Picture:
    """A secret picture, which may lose some of its detail on the way."""

    kind: ClassVar = "picture"
    value: Image.Image
    further: tuple[Image.Image, ...] = ()
    """The pictures that go into the same cover, for nets that hide several."""

    @property
    def images(self) -> tuple[Image.Image, ...]:
        return self.value, *self.further

    def as_file(self, name: Path) -> bytes:
        """Encodes the picture in the image format that the suffix of `name` stands for."""
        image_format = output_format(name)
        return encode_as(image_format, suited_to(image_format, self.value))


@dataclass(frozen=True)
class Text:
    """A secret text."""

    kind: ClassVar = "text"
    value: str

    def as_file(self, name: Path) -> bytes:
        return self.value.encode()


class Sighting(NamedTuple):
    """What a reader can tell about a mark, besides its text."""

    box: Box | None = None
    """The rectangle of the photo in which the mark was read."""
    origin: str | None = None
    """`THIS_PHOTO` or `UNSURE`, if the mark has a key."""
    p_value: float | None = None
    """A bound on the chance of a false match, if the mark was among those that were looked for."""
    changed: tuple[Box, ...] = ()
    """The parts of a keyed mark's own photo that were seen to be changed after marking."""
    start: float | None = None
    end: float | None = None
    """In a video, the seconds between which the mark was read."""


@dataclass(frozen=True)
class Mark(Text):
    """A watermark: a short text that must also survive crops, rotations and screenshots."""

    kind: ClassVar = "mark"
    sighting: Sighting = field(default=Sighting(), compare=False)
    """What the reader saw of a revealed mark. Marks with the same text are equal regardless."""


@dataclass(frozen=True)
class File:
    """A secret file. A revealed file's `name` cannot be trusted, and may be empty."""

    kind: ClassVar = "file"
    content: bytes
    name: str = ""

    @property
    def value(self) -> bytes:
        return NamedBytes(self.content, self.name) if self.name else self.content

    def as_file(self, name: Path) -> bytes:
        return self.content

    def safe_name(self, stem: str) -> str:
        """Returns the file's name, made safe to save under, or `STEM.bin` if it has none."""
        return safe_name(self.name) or f"{stem}.bin"


Secret = Picture | Text | File
"""Any secret. A `Mark` is a kind of `Text`."""
Value = Image.Image | str | bytes | list[Image.Image]
"""A secret as a Python caller gives it and gets it back. Some nets hide a list of pictures."""


@dataclass(frozen=True)
class Recovery:
    """How well a secret came back when its container was read."""

    kind: str
    psnr: float | None = None
    """The PSNR of a revealed picture. None means that the secret came back exactly."""
    missed_attacks: tuple[str, ...] = ()
    """The specs of attacks that such a secret survives in most covers, but not in this one."""

    def __str__(self) -> str:
        return f"{self.kind} exact" if self.psnr is None else f"secret {self.psnr:.1f} dB"


def secret_from(value: object) -> Secret:
    """Wraps a caller's value: a `str` is a text, bytes are a file, and an image is a picture."""
    match value:
        case str():
            return Text(value)
        case NamedBytes():
            return File(bytes(value), value.name)
        case bytes() | bytearray() | memoryview():
            return File(bytes(value))
        case Image.Image():
            return secret_from([value])
        case [Image.Image(), *_]:
            first, *further = (as_secret(checked_image(each, "secret")) for each in value)
            return Picture(first, tuple(further))
    raise InputError(
        f"the secret must be bytes, a str or a PIL image, not a {type(value).__name__}"
    )


def utf8_of(text: str) -> bytes:
    """Encodes a secret text. Refuses one that is empty, or is not valid Unicode."""
    try:
        content = text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"the text is not valid Unicode at character {error.start + 1}; give it as UTF-8"
        ) from None
    if not content:
        raise InputError("the text is empty")
    return content
