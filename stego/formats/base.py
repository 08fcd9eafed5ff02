"""What every format provides: a description, a reader, and a writer.

A *scheme* joins these three with the nets that serve them. Readers and writers hold every loop,
branch and hash, and ask a `Runtime` for the tensor arithmetic. So torch and ONNX Runtime give the
same product.
"""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar, runtime_checkable

from PIL import Image, ImageStat

from stego.errors import InputError, NothingFound
from stego.images.arrays import as_rgb
from stego.images.borders import inner_boxes
from stego.images.difference import psnr
from stego.images.geometry import Box, Size
from stego.registry import FORMATS
from stego.runtime.contract import Runtime
from stego.secrets import Mark, Picture, Recovery, Secret, Text, secret_from

if TYPE_CHECKING:
    from stego.formats.requirements import Requirements

DEFAULT_STRENGTH = "normal"
STRENGTHS = ("subtle", DEFAULT_STRENGTH, "strong")
"""Each name limits how much the container may show. The signal is as strong as the limit allows."""
PSNR_STRENGTHS = (25, 60)
"""The lowest and the highest PSNR that may be given as a strength."""

Strength = str | float
"""One of `STRENGTHS`, or the container's minimum PSNR in dB."""
Finding = Secret | NothingFound
"""What a reader reports: a secret, or the reason why it gives none."""
SharedT = TypeVar("SharedT")

MAX_PIXELS_IN_PARALLEL = 2**24
"""Readers and trials each make copies of a photo, so on a larger one they run one at a time."""
_WHOLE_PICTURE_SHARE = 0.85
"""A secret's box counts as the whole picture if it covers this share of it.

A box is found in whole cells, so even the box of a whole photo can fall short of its edges.
"""

# A revealed picture is recognised on thumbnails, since fine detail has a low PSNR even when all
# goes well. Its thumbnail must reach the first PSNR, or beat a flat colour by the second.
_THUMBNAIL_FACTOR = 8
_RECOGNISABLE_PSNR = 18
_MIN_GAIN_OVER_MEAN_COLOUR = 3


@dataclass(frozen=True)
class Format:
    """Describes what one version of a format can do."""

    hides: tuple[type[Secret], ...]
    """The kinds of secret that it takes. The first is what its nets are trained and scored for."""
    remedy: str
    """What a user should try if a secret cannot be read back."""
    family: str = ""
    """The name that all versions of a format share. Two of them may read the same secret."""
    trained_for: str = ""
    """Its entry in `TASKS` and `SCORERS`, if that is not the kind of the first secret it hides."""
    strengths: tuple[str, ...] = (DEFAULT_STRENGTH,)
    takes_psnr: bool = False
    """Whether a PSNR may be given as the strength."""
    key_effect: str | None = "encrypted"
    """What a key does to the secret, in a word for the user. None if the format takes no key."""
    shows_only_with_key: bool = False
    """Whether a keyed container looks unmarked to a reader without the key."""
    names_marks: bool = False
    """Whether the reader can look for known marks, as `--among` asks."""
    can_tell: bool = True
    """Whether the reader knows when a photo holds nothing."""
    has_own_code: bool = False
    """Whether the nets rely on an error-correcting code, and may get some raw bits wrong."""
    adapts_rate: bool = False
    """Whether the room for a secret depends on what the container must survive."""
    needs_whole_photos: bool = False
    """Whether scoring on a small square would understate what the format can do."""

    @property
    def task(self) -> str:
        """Its entry in `TASKS` and `SCORERS`."""
        return self.trained_for or self.hides[0].kind


@dataclass(frozen=True)
class ReceivedPhoto:
    """A normalised picture to be read, with what several readers would each work out from it."""

    image: Image.Image
    among: tuple[str, ...] = ()
    """Marks that the photo may hold. One that is too damaged to decode can still be named."""
    _shared: dict[object, Any] = field(default_factory=dict, repr=False, compare=False)
    _locks: dict[object, threading.Lock] = field(default_factory=dict, repr=False, compare=False)

    def shared(self, work_out: Callable[[Image.Image], SharedT]) -> SharedT:
        """Returns `work_out(image)`, which is called once, however many readers and threads ask."""
        with self._locks.setdefault(work_out, threading.Lock()):
            if work_out not in self._shared:
                self._shared[work_out] = work_out(self.image)
        result: SharedT = self._shared[work_out]
        return result

    @property
    def rgb(self) -> Image.Image:
        return self.shared(as_rgb)

    @property
    def inner_boxes(self) -> list[Box]:
        """Where the picture itself may lie, if the photo has a border."""
        return self.shared(inner_boxes)


class Round(NamedTuple):
    """How a reader's search stands after one of its rounds."""

    findings: Iterable[Finding]
    """All that it has found so far. This may be lazy, and is only used if no round follows."""
    is_whole: bool
    """Whether a secret that it has read accounts for the whole picture."""


class Reader(ABC):
    """Finds one format's secrets in photos."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    @abstractmethod
    def read(
        self, photo: ReceivedPhoto, key: str | None, is_quick: bool = False
    ) -> Iterator[Finding]:
        """Yields each secret, or the reason why it is not given. The cheapest search comes first.

        A quick reading leaves out any search that would take longer than hiding does.
        """

    def rounds(self, photo: ReceivedPhoto, key: str | None) -> Iterator[Round]:
        """Makes the search of `read` in ever costlier rounds, so that a caller can end it early.

        The first round reads the photo where it lies. Most formats have no other, and their secrets
        cover the whole picture.
        """
        findings = list(self.read(photo, key))
        yield Round(findings, not all(isinstance(each, NothingFound) for each in findings))

    def read_back(self, image: Image.Image, secret: Secret, key: str | None) -> Recovery | None:
        """Reads as a receiver does, and says how well `secret` came back. None means it is lost."""
        for finding in self.read(ReceivedPhoto(image), key):
            if recovery := self.recovery(finding, secret, image.size):
                return recovery
        return None

    def recovery(self, found: Finding, secret: Secret, cover_size: Size) -> Recovery | None:
        """Compares a finding with the secret that was hidden. None means that it is another."""
        if isinstance(found, Picture) and isinstance(secret, Picture):
            revealed = self.aligned(found.value, secret.value.size, cover_size, (0, 0, 0, 0))
            return picture_recovery(revealed, secret.value, cover_size)
        return Recovery(secret.kind) if found == secret else None

    def aligned(
        self, revealed: Image.Image, secret_size: Size, cover_size: Size, cropped: Box
    ) -> Image.Image:
        """Lays a revealed picture over its secret, to score it. `cropped` is what a crop took."""
        return revealed.resize(secret_size, Image.Resampling.BICUBIC)


class Candidate:
    """An RGB container that a writer offers. It is only kept once its secret has been read back."""

    def __init__(self, container: Image.Image) -> None:
        self.container = container

    def missed_attacks(self) -> tuple[str, ...]:
        """Returns the specs of the promised attacks that it does not survive. That takes trials."""
        return ()


class CheckedCandidate(Candidate, ABC):
    """A candidate whose writer knows its bits, and so has a quicker or stricter test for it."""

    is_proven = False
    """Whether a container just like it passed with much to spare. It is then read only once."""

    def begin_trials(self) -> None:
        """May start those of `missed_attacks` on another core, since it is likely to be kept."""

    @abstractmethod
    def read_back(self, arrival: Image.Image) -> Recovery | None:
        """Tests a picture that a receiver may get. None means that the secret is lost."""


class Writer(ABC):
    """Hides secrets in one cover, which it analyses only once."""

    has_one_candidate = False
    """Whether it makes one container and has no other to try, whatever becomes of the secret."""

    def __init__(
        self, runtime: Runtime, requirements: "Requirements", strength: Strength, key: str | None
    ) -> None:
        self.runtime = runtime
        self.requirements = requirements
        self.channel = requirements.channel
        self.strength = strength
        self.key = key

    @abstractmethod
    def candidates(self, secret: Secret) -> Iterable[Candidate]:
        """Gives containers, the best first. The caller keeps the first that it can verify."""

    def is_limited_by_room(self, secret: Secret) -> bool:
        """Whether a failure to hide this secret means that it is too large for the cover."""
        return False

    def proven_room(self, too_large: Secret, to_beat: int = 0) -> int:
        """Returns the bytes of a packed payload that was seen to fit, or 0. That takes trials.

        They are left out if the room is plainly no more than `to_beat`.
        """
        return 0

    def estimated_room(self) -> int:
        """Returns about how many bytes of a file the cover holds, and the same number each time."""
        return 0


class Scheme(ABC):
    """A format with the nets that serve it. `name` is what messages call the model."""

    format: Format
    mark_bytes = 0
    """The longest mark that it hides, in bytes of UTF-8."""
    picture_count = 1
    """How many secret pictures go into one cover, if it hides pictures."""

    def __init__(self, runtime: Runtime, name: str = "") -> None:
        self.runtime = runtime
        self.name = name

    @property
    @abstractmethod
    def reader(self) -> Reader: ...

    @abstractmethod
    def writer(self, requirements: "Requirements", strength: Strength, key: str | None) -> Writer:
        """Prepares a writer for the cover that `requirements` has."""

    def check(self, strength: Strength, key: str | None) -> None:
        """Refuses a strength or a key that the format cannot honour."""
        _check_strength(self.format, strength)
        if key is None:
            return
        # Ignoring a key would leave the secret open to all.
        if not self.format.key_effect:
            raise InputError("this model takes no key; give none, and unset STEGO_KEY if it is set")
        if not isinstance(key, str):
            raise InputError(f"the key must be a str, not a {type(key).__name__}")
        if not key:
            raise InputError("the key is empty; give one, or leave it out")

    def from_python(self, value: object, key: str | None) -> Secret:
        """Wraps a Python caller's value. Unlike a flag, a `str` does not say if it is a mark."""
        return secret_from(value)

    def as_named(self, secret: Secret) -> Secret:
        """Returns what a secret means to a user who names this model: a text may be a mark."""
        if isinstance(secret, Text) and self.format.hides[0] is Mark:
            return Mark(secret.value)
        return secret

    def check_secret(self, secret: Secret, key: str | None) -> None:
        """Refuses a secret of another kind, or one that no cover could hold."""
        if type(secret) not in self.format.hides:
            kinds = ", ".join(f"{each.kind}s" for each in self.format.hides)
            raise InputError(
                f"this model hides {kinds}; it hides no {secret.kind}s, so name another, or none"
            )

    def holds(self, secret: Secret, key: str | None) -> bool:
        """Whether `check_secret` accepts a secret."""
        try:
            self.check_secret(secret, key)
        except InputError:
            return False
        return True


@runtime_checkable
class VisibilityJudge(Protocol):
    """A scheme that sets its strength by looks, and so can judge any other container's too."""

    def visibility(self, container: Image.Image, cover: Image.Image) -> float:
        """Estimates how much the difference between two pictures shows. 0 is not at all."""


def scheme_for(runtime: Runtime, name: str = "") -> Scheme:
    """Returns the scheme that a runtime's nets declare, or else the one for plain nets."""
    contract = runtime.rnet_contract
    kind = contract.format or ("bits" if contract.bits else "pictures")
    if kind not in FORMATS:
        raise InputError(f"this model has the format {kind!r}, which this stego does not know")
    return FORMATS[kind](runtime, name)


def as_strength(given: Strength) -> Strength:
    """Converts a PSNR that came as text to a number, and leaves a name as it is."""
    with suppress(ValueError):
        return float(given) if isinstance(given, str) else given
    return given


def is_whole_picture(box: Box, picture: Size) -> bool:
    """Whether a secret's box is large enough to count as all of a picture of this size."""
    left, top, right, bottom = box
    return (right - left) * (bottom - top) >= _WHOLE_PICTURE_SHARE * math.prod(picture)


def picture_recovery(
    revealed: Image.Image, secret: Image.Image, cover_size: Size
) -> Recovery | None:
    """Compares two pictures of one size. None means that the secret cannot be recognised."""
    shrinkage = max(1, math.sqrt(math.prod(secret.size) / math.prod(cover_size)))
    ours, theirs = (each.reduce(int(_THUMBNAIL_FACTOR * shrinkage)) for each in (revealed, secret))
    mean_colour = Image.new("RGB", theirs.size, tuple(map(round, ImageStat.Stat(theirs).mean)))
    min_psnr = min(_RECOGNISABLE_PSNR, psnr(mean_colour, theirs) + _MIN_GAIN_OVER_MEAN_COLOUR)
    if psnr(ours, theirs) < min_psnr:
        return None
    return Recovery(Picture.kind, psnr(revealed, secret))


def _check_strength(described: Format, strength: Strength) -> None:
    low, high = PSNR_STRENGTHS
    is_psnr = isinstance(strength, Real) and low <= float(strength) <= high
    if strength in described.strengths or (is_psnr and described.takes_psnr):
        return
    if len(described.strengths) == 1 and not described.takes_psnr:
        raise InputError(f"this model has one strength, {DEFAULT_STRENGTH}; drop {strength!r}")
    numbers = f", or a PSNR from {low} to {high}" if described.takes_psnr else ""
    raise InputError(
        f"the strength should be {', '.join(described.strengths)}{numbers}, not {strength!r}"
    )
