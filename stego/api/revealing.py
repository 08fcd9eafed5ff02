"""Looking for secrets in a photo with several models."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from PIL import Image

from stego.errors import Locked, NothingFound, StegoError, key_advice
from stego.images.pixels import checked_image
from stego.models.coders import DEFAULT_STRENGTH, Coder, PictureCoder, Secret
from stego.terminal import counted


class NamedCoder(NamedTuple):
    """One version of a model."""

    name: str
    coder: Coder[Any]


@dataclass(frozen=True)
class Revealed:
    secret: Secret
    kind: str
    model: str
    """The name of the model that found it."""


@dataclass
class Search:
    """All that was found in a photo, and why the rest was not."""

    readers: Sequence[NamedCoder]
    key: str | None
    found: list[Revealed] = field(default_factory=list)
    failures: list[NothingFound] = field(default_factory=list)

    @property
    def locked(self) -> list[Locked]:
        return [failure for failure in self.failures if isinstance(failure, Locked)]

    def at_least_one(self) -> list[Revealed]:
        if self.found:
            return self.found
        if self.locked:
            raise self.locked[0]
        if len({reader.coder.kind for reader in self.readers}) == 1:
            raise self.failures[-1]
        raise NothingFound(
            f"{key_advice(self.key)} Otherwise the photo holds no secret, or too little is left of "
            "it: a crop or a tilt loses all but a mark, and a hard resize or JPEG loses any"
        )

    def the_one(self) -> Secret:
        """Returns one secret to a caller who expects one, and never picks between two of a kind."""
        found = self.at_least_one()
        kinds = [each.kind for each in found]
        for kind in (kind for kind in kinds if kinds.count(kind) > 1):
            raise StegoError(
                f"the photo holds {counted(kinds.count(kind), kind)}, and does not tell which is "
                "the newest; stego.reveal_all gives each"
            )
        others = ["secret that needs a key"] * bool(self.locked and self.key is None)
        if len(kinds + others) > 1:
            held = " and ".join(f"a {kind}" for kind in kinds + others)
            warnings.warn(f"the photo holds {held}; stego.reveal_all gives each", stacklevel=3)
        return found[0].secret


def search(readers: Sequence[NamedCoder], container: Image.Image, key: str | None) -> Search:
    for reader in readers:
        reader.coder.check(DEFAULT_STRENGTH, key)
    container, result = checked_image(container, "container"), Search(readers, key)
    for name, coder in readers:
        for finding in coder.findings(container, key):
            if isinstance(finding, NothingFound):
                result.failures.append(finding)
            else:
                result.found.append(Revealed(finding, coder.kind_of(finding), name))
    return result


def earlier_secrets(
    readers: Sequence[NamedCoder],
    cover: Image.Image,
    container: Image.Image,
    hidden_by: str,
    key: str | None,
) -> Iterator[str]:
    """Says what the cover held already, and whether the container still gives it away."""
    for name, coder in (reader for reader in readers if reader.coder.can_tell):
        # Unlike the others, a picture does not show without its key.
        for tried in {None: 0, key: 0} if isinstance(coder, PictureCoder) else [None]:
            for old in coder.glance(cover, tried):
                if isinstance(old, Locked):
                    locks = sum(isinstance(x, Locked) for x in coder.findings(container, None))
                    is_left = locks > (name == hidden_by and key is not None)
                elif isinstance(old, NothingFound):
                    continue
                else:
                    is_left = coder.read_back(container, old, tried) is not None
                how = "with its key" if tried or isinstance(old, Locked) else "without a key"
                fate = f"can still be read, {how}" if is_left else "can no longer be read"
                yield f"it already held a {coder.kind_of(old)} ({name}), which {fate}"
