"""A coder is the writer and the reader of one version of a format.

It holds all but the tensor arithmetic, which it asks of a `Runtime`. So torch and ONNX Runtime
give the same product.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from PIL import Image, ImageStat

from stego.attacks.channel import Channel, ReadBack
from stego.errors import InputError, NothingFound
from stego.images.arrays import as_rgb
from stego.images.borders import inner_boxes
from stego.images.difference import psnr
from stego.images.geometry import Box, Size
from stego.registry import FORMATS
from stego.runtime.contract import Runtime
from stego.secrets import Mark, Picture, Recovery, Secret, Text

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

SecretT = TypeVar("SecretT", bound=Secret)
Finding = Secret | NothingFound


@dataclass(frozen=True)
class Request(Generic[SecretT]):
    secret: SecretT
    strength: Strength
    key: str | None
    channel: Channel
    """It has the cover."""
    enough_psnr: float = math.inf
    """For a trial: a picture that comes back so well is not worth the search for a better one."""
    notes: dict[Any, Any] = field(default_factory=dict)
    """What writers have worked out of this cover, for further secrets in it."""
    is_trial: bool = False
    """Whether the only question is if the secret fits. The container's looks then do not matter."""


class Candidate(NamedTuple):
    container: Image.Image
    read_back: ReadBack | None = None
    """A quicker or stricter test than a blind reading, from a writer that knows its bits."""
    is_proven: bool = False
    """Whether one just like it came through with much to spare. It is then read back only once."""
    misses: Callable[[], tuple[str, ...]] = tuple
    """Returns the promised attacks that it does not outlast. That takes trials, so it waits."""


class NoRoom(Exception):
    """Ends the candidates of a writer that can say how much would have fitted."""

    def __init__(self, measure: Callable[[], int] = lambda: 0) -> None:
        self.measure = measure
        """Returns the bytes of a packed payload that fits. That takes trials, so it waits."""


@dataclass(frozen=True)
class Received:
    """A normalised picture, with what several readers would each work out from it."""

    image: Image.Image
    among: tuple[str, ...] = ()
    """Marks that it may hold. One that is too damaged to decode can still be named."""
    notes: dict[Any, Any] = field(default_factory=dict)
    """What a reader has worked out of it, for a further reading."""

    @cached_property
    def rgb(self) -> Image.Image:
        return as_rgb(self.image)

    @cached_property
    def inner_boxes(self) -> list[Box]:
        return inner_boxes(self.image)


class Coder(ABC, Generic[SecretT]):
    family: ClassVar[str] = ""
    """Shared by all versions of a format, which may each read the same secret."""
    hides: ClassVar[tuple[type[Secret], ...]]
    """The first is what it is trained and scored for."""
    trained_for: ClassVar[str] = ""
    """Its `task`, if that is not the first's kind."""
    remedy: ClassVar[str]
    """What to try if a secret cannot be read back."""
    strengths: ClassVar[tuple[str, ...]] = (DEFAULT_STRENGTH,)
    takes_psnr: ClassVar[bool] = False
    key_effect: ClassVar[str | None] = "encrypted"
    """What a secret is, once it has a key. None if it takes none."""
    shows_only_with_key: ClassVar[bool] = False
    """Whether a keyed container reads as its cover does, without the key."""
    names_marks: ClassVar[bool] = False
    """Whether it looks for a photo's `among`."""
    can_tell: ClassVar[bool] = True
    """Whether it knows when a photo holds nothing."""
    adapts_rate: ClassVar[bool] = False
    """Whether its room depends on the channel."""
    needs_whole_photos: ClassVar[bool] = False
    """Whether a small square would do it an injustice."""

    def __init__(self, runtime: Runtime, name: str = "") -> None:
        self.runtime, self.name = runtime, name

    @property
    def task(self) -> str:
        """Its entry in `TASKS` and `SCORERS`."""
        return self.trained_for or str(self.hides[0].kind)

    @abstractmethod
    def write(self, request: Request[SecretT]) -> Iterable[Candidate]:
        """Gives RGB containers, the best first. The first that is verified is kept."""

    @abstractmethod
    def read(self, photo: Received, key: str | None, is_quick: bool = False) -> Iterator[Finding]:
        """Yields each secret, or why it is not given, and looks where that is cheapest first.

        A quick reading leaves out any search that would take longer than hiding does.
        """

    def estimated_room(self, request: Request[Any]) -> int:
        """Returns about how many bytes of a file it holds at most, and the same each time."""
        raise NotImplementedError

    def visibility(self, container: Image.Image, cover: Image.Image) -> float:
        """Returns how much any change shows, if it sets its strength by looks."""
        raise NotImplementedError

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
        if key is not None and not self.key_effect:
            raise InputError("this model takes no key; give none, and unset STEGO_KEY if it is set")
        if key is not None and not isinstance(key, str):
            raise InputError(f"the key must be a str, not a {type(key).__name__}")
        if key == "":
            raise InputError("the key is empty; give one, or leave it out")

    def as_named(self, secret: Secret) -> Secret:
        """Returns what a secret means to someone who has named this model."""
        return Mark(secret.value) if isinstance(secret, Text) and self.hides[0] is Mark else secret

    def accepted(self, secret: Secret, key: str | None) -> Secret:
        """Returns the secret as it is hidden. Refuses another kind, and one that no cover holds."""
        if type(secret) not in self.hides:
            kinds = ", ".join(f"{each.kind}s" for each in self.hides)
            raise InputError(
                f"this model hides {kinds}; it hides no {secret.kind}s, so name another, or none"
            )
        return secret

    def read_back(self, image: Image.Image, secret: Secret, key: str | None) -> Recovery | None:
        """Reads as a receiver does. Returns None if the secret is lost."""
        findings = self.read(Received(image), key)
        return next(filter(None, (self.compared(x, secret, image.size) for x in findings)), None)

    def compared(self, found: Finding, secret: Secret, cover_size: Size) -> Recovery | None:
        if not (isinstance(found, Picture) and isinstance(secret, Picture)):
            return Recovery(secret.kind) if found == secret else None
        sent = secret.value
        got = self.aligned(found.value, sent.size, cover_size, (0, 0, 0, 0))
        shrinkage = max(1, math.sqrt(math.prod(sent.size) / math.prod(cover_size)))
        ours, theirs = (x.reduce(int(_THUMBNAIL_FACTOR * shrinkage)) for x in (got, sent))
        mean_colour = Image.new("RGB", theirs.size, tuple(map(round, ImageStat.Stat(theirs).mean)))
        min_psnr = min(_CLEAR_PSNR, psnr(mean_colour, theirs) + _MIN_GAIN_OVER_MEAN_COLOUR)
        return Recovery(secret.kind, psnr(got, sent)) if psnr(ours, theirs) >= min_psnr else None

    def aligned(
        self, revealed: Image.Image, secret_size: Size, cover_size: Size, cropped: Box
    ) -> Image.Image:
        """Lays a revealed picture over its secret, to score it. `cropped` is what a crop took."""
        return revealed.resize(secret_size, Image.Resampling.BICUBIC)


def as_strength(given: Strength) -> Strength:
    """Reads a PSNR that came as text."""
    with suppress(ValueError):
        return float(given) if isinstance(given, str) else given
    return given


def coder_for(runtime: Runtime, name: str = "") -> Coder[Any]:
    contract = runtime.rnet_contract
    kind = contract.format or ("bits" if contract.bits else "pictures")
    if kind not in FORMATS:
        raise InputError(f"this model has the format {kind!r}, which this stego does not know")
    return FORMATS[kind](runtime, name)
