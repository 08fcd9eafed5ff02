"""Looking for secrets in a photo with several schemes, and merging what their readers report.

A reader reports *findings*. Each is either a secret, or a `NothingFound` that says why it has none.
"""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from PIL import Image

from stego.errors import Copied, InputError, Locked, NothingFound, StegoError
from stego.formats.base import (
    DEFAULT_STRENGTH,
    MAX_PIXELS_IN_PARALLEL,
    Finding,
    ReceivedPhoto,
    Round,
    Scheme,
    is_whole_picture,
)
from stego.images.geometry import Box, Size
from stego.secrets import Mark, Picture, Secret, Sighting, Value
from stego.signal.keys import key_advice
from stego.system.terminal import counted
from stego.system.threads import WITHOUT_BLAS_THREADS, Background, in_threads

# Secrets are reported in this order of their kinds.
_KIND_ORDER = ("text", "file", "picture", "mark")

ResultT = TypeVar("ResultT")
Schemes = Sequence[Scheme]
"""The schemes whose readers are to look at a photo."""
Findings = Iterable[tuple[Scheme, Finding]]
"""Findings, each with the scheme that reported it."""


@dataclass(frozen=True)
class Revealed:
    """A secret that was found in a photo or a video. `stego.reveal_all` returns a list of these."""

    typed: Secret
    """The secret as a `Text`, `Mark`, `File` or `Picture`."""
    model: str
    """The name of the model that found the secret."""
    picture_size: Size
    """The size of the photo in which it was found."""

    @property
    def secret(self) -> Value:
        """The secret as a `str`, bytes or a PIL image."""
        return self.typed.value

    @property
    def kind(self) -> str:
        """The kind of secret: `text`, `mark`, `picture` or `file`."""
        return str(self.typed.kind)

    @property
    def box(self) -> Box | None:
        """The rectangle in which a mark was read, as left, top, right and bottom."""
        return self._sighting.box

    @property
    def is_partial(self) -> bool:
        """Whether a mark's box is only a part of the picture. `origin` is then about that part."""
        return self.box is not None and not is_whole_picture(self.box, self.picture_size)

    @property
    def origin(self) -> str | None:
        """`this photo` if a keyed mark was made for this photo, or `unsure` if that is unknown."""
        return self._sighting.origin

    @property
    def p_value(self) -> float | None:
        """A bound on the chance of a false match, for a mark that was looked for with `among`."""
        return self._sighting.p_value

    @property
    def changed(self) -> tuple[Box, ...]:
        """The parts of a keyed mark's own photo that were seen to be changed after marking."""
        return self._sighting.changed

    @property
    def start(self) -> float | None:
        """The second at which a mark's part of a video begins. None for a photo."""
        return self._sighting.start

    @property
    def end(self) -> float | None:
        """The second at which that part ends."""
        return self._sighting.end

    @property
    def _sighting(self) -> Sighting:
        return self.typed.sighting if isinstance(self.typed, Mark) else Sighting()


class Search:
    """Reads a normalised photo with each of `schemes`, and holds the results.

    The search runs in the constructor. `among` lists known marks to look for. Once a secret
    accounts for the whole picture, others are looked for only where it lies, unless `is_thorough`.
    """

    def __init__(
        self,
        schemes: Schemes,
        photo: Image.Image,
        key: str | None,
        among: tuple[str, ...] = (),
        is_thorough: bool = False,
    ) -> None:
        check_schemes(schemes, key, among)
        self._schemes = schemes
        self.key = key
        self.found: list[Revealed] = []
        """The secrets that were read, sorted by their kind."""
        self.failures: list[NothingFound] = []
        """The readers' reasons for giving no secret."""
        received = ReceivedPhoto(photo, among)
        with WITHOUT_BLAS_THREADS:
            findings = list(_read_in_rounds(schemes, received, key, is_thorough))
        for scheme, finding in findings:
            if isinstance(finding, NothingFound):
                self.failures.append(finding)
            else:
                self.found.append(Revealed(finding, scheme.name, photo.size))
        self.found.sort(key=lambda revealed: _KIND_ORDER.index(revealed.kind))

        copied = [failure for failure in self.failures if isinstance(failure, Copied)]
        locked = [failure for failure in self.failures if isinstance(failure, Locked)]
        self.withheld: list[NothingFound] = [*copied, *locked]
        """The failures that mean that a secret is there, but is not given."""

    def at_least_one(self) -> list[Revealed]:
        """Returns the secrets. If there are none, raises the `NothingFound` that says the most."""
        if self.found:
            return self.found
        if self.withheld:
            raise self.withheld[0]
        families = {scheme.format.family for scheme in self._schemes}
        if len(families) == 1:
            # Only one model was asked, so its own reason applies.
            raise self.failures[-1]
        raise NothingFound(
            f"{key_advice(self.key)} Otherwise the photo holds no secret, or too little is left "
            "of it: the larger a secret is, the less of a crop, a resize or a JPEG it outlasts"
        )

    def single_secret(self) -> Value:
        """Returns the first secret, for a caller who expects only one.

        Two different secrets of one kind raise an error, since the photo does not tell which is the
        newer. If the photo holds anything else besides the first secret, a warning says so.
        For nets that hide several pictures, the list of them all counts as the one secret.
        """
        found = self.at_least_one()
        if self._schemes[-1].picture_count > 1:
            return [each.typed.value for each in found if isinstance(each.typed, Picture)]
        distinct: list[Secret] = []
        for revealed in found:
            if revealed.typed not in distinct:
                distinct.append(revealed.typed)
        kinds = [secret.kind for secret in distinct]
        for kind in kinds:
            if kinds.count(kind) > 1:
                raise StegoError(
                    f"the photo holds {counted(kinds.count(kind), kind)}, and does not tell which "
                    "is the newest; stego.reveal_all gives each"
                )

        contents = list(kinds)
        withheld_types = {type(failure) for failure in self.withheld}
        if Locked in withheld_types and self.key is None:
            contents.append("secret that needs a key")
        if Copied in withheld_types:
            contents.append("mark that was copied from another photo")
        if len(contents) > 1:
            listing = " and ".join(f"a {content}" for content in contents)
            warnings.warn(f"the photo holds {listing}; stego.reveal_all gives each", stacklevel=3)
        return found[0].secret


def check_schemes(schemes: Schemes, key: str | None, among: Sequence[str]) -> None:
    """Refuses a key that any of the schemes cannot take, and `among` if none can look for marks."""
    for scheme in schemes:
        scheme.check(DEFAULT_STRENGTH, key)
    if among and not any(scheme.format.names_marks for scheme in schemes):
        raise InputError("this model cannot look for known marks; name mark, or no model")


def _read_in_rounds(
    schemes: Schemes, photo: ReceivedPhoto, key: str | None, is_thorough: bool
) -> Findings:
    """Has all readers make a round, and then the next, until a secret accounts for the picture."""
    searches = {scheme: scheme.reader.rounds(photo, key) for scheme in schemes}
    latest: dict[Scheme, Round] = {}

    def advance(scheme: Scheme) -> bool:
        if made := next(searches[scheme], None):
            latest[scheme] = made
        return made is not None

    while any(_with_each(advance, schemes, photo)):
        if not is_thorough and any(each.is_whole for each in latest.values()):
            break
    return _without_repeats(schemes, (list(latest[scheme].findings) for scheme in schemes))


def _read_quickly(schemes: Schemes, photo: ReceivedPhoto, key: str | None) -> Findings:
    def read(scheme: Scheme) -> list[Finding]:
        return list(scheme.reader.read(photo, key, is_quick=True))

    with WITHOUT_BLAS_THREADS:
        return list(_without_repeats(schemes, _with_each(read, schemes, photo)))


def _with_each(
    job: Callable[[Scheme], ResultT], schemes: Schemes, photo: ReceivedPhoto
) -> list[ResultT]:
    """Returns a job's result for each scheme. Each family of formats gets a thread.

    A family's newest version goes first, since the older ones use what it has seen of the photo.
    """
    families = defaultdict[str, list[Scheme]](list)
    for scheme in reversed(schemes):  # The last family is the slowest, so it is started first.
        families[scheme.format.family].append(scheme)
    results: dict[Scheme, ResultT] = {}

    def do_family(versions: list[Scheme]) -> None:
        results.update({scheme: job(scheme) for scheme in versions})

    is_parallel = math.prod(photo.image.size) <= MAX_PIXELS_IN_PARALLEL
    list((in_threads if is_parallel else map)(do_family, families.values()))
    return [results[scheme] for scheme in schemes]


def _without_repeats(schemes: Schemes, findings_by_scheme: Iterable[list[Finding]]) -> Findings:
    """Yields each scheme's findings, except those that an earlier version of its family had."""
    seen_by_family = defaultdict[str, list[object]](list)
    for scheme, findings in zip(schemes, findings_by_scheme, strict=True):
        seen = seen_by_family[scheme.format.family]
        for finding in findings:
            if _comparable(finding) not in seen:
                yield scheme, finding
        seen.extend(_comparable(finding) for finding in findings)


def _comparable(finding: Finding) -> object:
    """Replaces an error by its message, since two exceptions never compare equal."""
    return str(finding) if isinstance(finding, NothingFound) else finding


class EarlierSecrets:
    """The secrets that a cover already holds, and that may survive under a new one.

    The constructor starts a quick search with `schemes`, which runs while the caller hides. `key`
    is the key of the new secret. The cover is searched both with it and without it.
    """

    def __init__(self, schemes: Schemes, cover: Image.Image, key: str | None) -> None:
        photo = ReceivedPhoto(cover)
        # The other readers would find a secret in any photo.
        schemes = [scheme for scheme in schemes if scheme.format.can_tell]
        self._key = key
        schemes_by_key: dict[str | None, Schemes] = {None: schemes}
        if key:
            # A second search is only for the formats whose secrets do not show without the key.
            schemes_by_key[key] = [each for each in schemes if each.format.shows_only_with_key]
        self._findings_by_key = Background(
            lambda: {key: _read_quickly(own, photo, key) for key, own in schemes_by_key.items()}
        )

    def remarks(self, container: Image.Image, hidden_by: Scheme) -> Iterator[str]:
        """Yields a remark on each earlier secret, which says if the container still gives it away.

        `hidden_by` is the scheme that made the container.
        """
        for key, findings in self._findings_by_key.result().items():
            for scheme, earlier in findings:
                if isinstance(earlier, Locked):
                    kind = scheme.format.hides[0].kind
                    has_survived = self._has_earlier_locked_secret(container, scheme, hidden_by)
                elif isinstance(earlier, NothingFound):
                    continue
                else:
                    kind = earlier.kind
                    has_survived = scheme.reader.read_back(container, earlier, key) is not None
                how = "with its key" if key or isinstance(earlier, Locked) else "without a key"
                fate = f"can still be read, {how}" if has_survived else "can no longer be read"
                yield f"it already held a {kind} ({scheme.name}), which {fate}"

    def _has_earlier_locked_secret(
        self, container: Image.Image, scheme: Scheme, hidden_by: Scheme
    ) -> bool:
        """Whether `scheme` sees a locked secret in the container, besides the new secret.

        Locked secrets cannot be told apart without their keys, so they are counted.
        """
        findings = scheme.reader.read(ReceivedPhoto(container), None)
        locked = [finding for finding in findings if isinstance(finding, Locked)]
        is_same_family = scheme.format.family == hidden_by.format.family
        if self._key and is_same_family and not hidden_by.format.shows_only_with_key:
            # One of them is the new secret.
            return len(locked) > 1
        return len(locked) > 0
