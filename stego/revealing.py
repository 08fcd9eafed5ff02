"""Looking for secrets in a photo with several models."""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from PIL import Image

from stego.errors import Copied, InputError, Locked, NothingFound, StegoError
from stego.formats.base import DEFAULT_STRENGTH, Finding, ReceivedPhoto, Scheme
from stego.images.geometry import Box, Size
from stego.secrets import Mark, Secret, Sighting, Value
from stego.signal.keys import key_advice
from stego.system.terminal import counted

# Each reader makes copies of the photo, so on a larger one they take turns.
_MOST_PIXELS_AT_ONCE = 2**23
# A box is found in whole cells, so that of a whole photo can fall a little short of its edges.
_WHOLE_PICTURE_SHARE = 0.85
_KINDS = ("text", "file", "picture", "mark")

Readers = Sequence[Scheme]
Findings = Iterator[tuple[Scheme, Finding]]


@dataclass(frozen=True)
class Revealed:
    typed: Secret
    model: str
    """The name of the model that found it."""
    picture_size: Size

    @property
    def secret(self) -> Value:
        return self.typed.value

    @property
    def kind(self) -> str:
        return str(self.typed.kind)

    @property
    def box(self) -> Box | None:
        """Left, top, right and bottom of where a mark was read."""
        return self._sighting.box

    @property
    def is_partial(self) -> bool:
        """Whether a mark's box is only a part of the picture. `origin` is then of that part."""
        if self.box is None:
            return False
        left, top, right, bottom = self.box
        return (right - left) * (bottom - top) < _WHOLE_PICTURE_SHARE * math.prod(self.picture_size)

    @property
    def origin(self) -> str | None:
        """Of a keyed mark: `this photo`, or `unsure` if the reader cannot tell."""
        return self._sighting.origin

    @property
    def p_value(self) -> float | None:
        """Of a mark that was looked for: the chance of its score in a photo without it."""
        return self._sighting.p_value

    @property
    def changed(self) -> tuple[Box, ...]:
        """The parts of a keyed mark's own photo that were seen to be changed after marking."""
        return self._sighting.changed

    @property
    def _sighting(self) -> Sighting:
        return self.typed.sighting if isinstance(self.typed, Mark) else Sighting()


class Search:
    """All that is found in a normalised photo, and why the rest is not."""

    def __init__(
        self, readers: Readers, photo: Image.Image, key: str | None, among: tuple[str, ...] = ()
    ) -> None:
        check_readers(readers, key, among)
        findings = list(_findings(readers, ReceivedPhoto(photo, among), key))
        self.readers, self.key = readers, key
        self.found = [
            Revealed(finding, scheme.name, photo.size)
            for scheme, finding in findings
            if isinstance(finding, Secret)
        ]
        self.found.sort(key=lambda each: _KINDS.index(each.kind))
        self.failures = [x for _, x in findings if isinstance(x, NothingFound)]
        self.withheld = [
            x for kind in (Copied, Locked) for x in self.failures if isinstance(x, kind)
        ]

    def at_least_one(self) -> list[Revealed]:
        if self.found:
            return self.found
        if self.withheld:
            raise self.withheld[0]
        if len({scheme.format.family for scheme in self.readers}) == 1:
            raise self.failures[-1]
        raise NothingFound(
            f"{key_advice(self.key)} Otherwise the photo holds no secret, or too little is left of "
            "it: the larger a secret is, the less of a crop, a resize or a JPEG it outlasts"
        )

    def the_one(self) -> Value:
        """Returns one secret to a caller who expects one, and never picks between two of a kind."""
        found = self.at_least_one()
        typed = [each.typed for each in found]
        kinds = [each.kind for number, each in enumerate(typed) if each not in typed[:number]]
        for kind in (kind for kind in kinds if kinds.count(kind) > 1):
            raise StegoError(
                f"the photo holds {counted(kinds.count(kind), kind)}, and does not tell which is "
                "the newest; stego.reveal_all gives each"
            )
        withheld = set(map(type, self.withheld))
        others = ["secret that needs a key"] * (Locked in withheld and self.key is None)
        others += ["mark that was copied from another photo"] * (Copied in withheld)
        if len(kinds + others) > 1:
            held = " and ".join(f"a {kind}" for kind in kinds + others)
            warnings.warn(f"the photo holds {held}; stego.reveal_all gives each", stacklevel=3)
        return found[0].secret


def check_readers(readers: Readers, key: str | None, among: Sequence[str]) -> None:
    for scheme in readers:
        scheme.check(DEFAULT_STRENGTH, key)
    if among and not any(scheme.format.names_marks for scheme in readers):
        raise InputError("this model cannot look for known marks; name mark, or no model")


def _findings(
    readers: Readers, photo: ReceivedPhoto, key: str | None, is_quick: bool = False
) -> Findings:
    """Starts the readers side by side, since each leaves a core idle much of the time."""
    readings = [scheme.reader.read(photo, key, is_quick) for scheme in readers]
    if len(readers) < 2 or math.prod(photo.image.size) > _MOST_PIXELS_AT_ONCE:
        return _once_each(readers, map(list, readings))
    pool = ThreadPoolExecutor(2)
    started = [pool.submit(list, each) for each in reversed(readings)]  # The slowest is the last.
    pool.shutdown(wait=False)
    return _once_each(readers, (each.result() for each in reversed(started)))


def _once_each(readers: Readers, results: Iterable[list[Finding]]) -> Findings:
    """Leaves out what an earlier version of a reader's family has found too."""
    earlier = defaultdict[str, list[object]](list)
    for scheme, findings in zip(readers, results, strict=True):
        contents = [str(x) if isinstance(x, NothingFound) else x for x in findings]
        for finding, content in zip(findings, contents, strict=True):
            if content not in earlier[scheme.format.family]:
                yield scheme, finding
        earlier[scheme.format.family] += contents


class EarlierSecrets:
    """What a cover holds already. The readers look while the caller hides."""

    def __init__(self, readers: Readers, cover: Image.Image, key: str | None) -> None:
        photo, readers = ReceivedPhoto(cover), [each for each in readers if each.format.can_tell]
        self._key, self._looks = key, dict[str | None, Iterable[tuple[Scheme, Finding]]]()
        self._looks[None] = _findings(readers, photo, None, is_quick=True)
        if key:
            unseen = [each for each in readers if each.format.shows_only_with_key]
            self._looks[key] = _findings(unseen, photo, key, is_quick=True)

    def remarks(self, container: Image.Image, hidden_by: Scheme) -> Iterator[str]:
        """Says what it held, and whether the container still gives that away."""
        self._looks = {key: list(look) for key, look in self._looks.items()}
        for tried, scheme, old in ((key, *x) for key, look in self._looks.items() for x in look):
            if isinstance(old, Locked):
                locks = sum(
                    isinstance(x, Locked)
                    for x in scheme.reader.read(ReceivedPhoto(container), None)
                )
                has_new_lock = (
                    bool(self._key)
                    and scheme.format.family == hidden_by.format.family
                    and not hidden_by.format.shows_only_with_key
                )
                kind, is_left = scheme.format.hides[0].kind, locks > has_new_lock
            elif isinstance(old, NothingFound):
                continue
            else:
                kind, is_left = old.kind, scheme.reader.read_back(container, old, tried) is not None
            how = "with its key" if tried or isinstance(old, Locked) else "without a key"
            fate = f"can still be read, {how}" if is_left else "can no longer be read"
            yield f"it already held a {kind} ({scheme.name}), which {fate}"
