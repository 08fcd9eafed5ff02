"""The channel that a container goes through: it is saved, and then attacked."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image

from stego.attacks.app_chains import CHAT, CHAT_CHAINS, LOSSLESS
from stego.errors import InputError
from stego.images.arrays import checksum
from stego.images.pixels import normalised, on_white
from stego.images.reading import decode
from stego.images.writing import through_jpeg
from stego.secrets import Recovery

if TYPE_CHECKING:
    from stego.attacks.base import Attack
    from stego.attacks.chain import ChainAttack

ReadBack = Callable[[Image.Image], Recovery | None]
"""Takes what a receiver gets. Returns None if the secret is lost."""

PILLOWS_QUALITY = 75
"""The quality at which Pillow saves a JPEG, unless it is told another."""

# After the harshest of a spec's chains, the others meet its worst cases only up to this many.
_MOST_FURTHER_CASES = 8
_HARSH_CHAINS = 3


class Saved(NamedTuple):
    container: Image.Image
    """With the cover's transparency and profile."""
    content: bytes
    image: Image.Image
    """What opening `content` gives."""


@dataclass(frozen=True)
class Channel:
    cover: Image.Image
    """Normalised."""
    spec: str | None = None
    encode: Callable[[Image.Image], bytes] | None = None
    """Makes the container's file. Without it, the container is taken as it is."""
    has_plain_save: bool = False
    """Whether the container may be saved as a JPEG of `PILLOWS_QUALITY` before it is attacked."""
    _last_saved: list[tuple[Image.Image, Saved]] = field(
        default_factory=list, init=False, repr=False, compare=False
    )

    @cached_property
    def attacks(self) -> list["Attack"]:
        """A secret must outlast each: the spec's worst cases first, and then its seeded draws."""
        if not (chains := attacks_of(self.spec)):
            return []

        from stego.attacks.worst_cases import worst_cases

        harshest, *others = (worst_cases(chain, self.cover.size) for chain in chains)
        others = others[: _MOST_FURTHER_CASES // len(harshest)]
        cases = [*harshest, *(case for each in others for case in each)]
        return [*cases, *(chain for chain in chains if chain not in cases)]

    @property
    def likely_harshest(self) -> list["Attack"]:
        """The attacks that a room is estimated with: all but the draws of the milder chains."""
        milder = attacks_of(self.spec)[_HARSH_CHAINS:]
        return [attack for attack in self.attacks if attack not in milder]

    def saved(self, container: Image.Image) -> Saved:
        """A writer's trials and the last check ask for the same container, so the last is kept."""
        if not self._last_saved or self._last_saved[0][0] is not container:
            self._last_saved[:] = [(container, self._newly_saved(container))]
        return self._last_saved[0][1]

    def _newly_saved(self, container: Image.Image) -> Saved:
        if self.cover.mode == "RGBA":
            container = container.convert("RGBA")
            container.putalpha(self.cover.getchannel("A"))
        container.info = dict(self.cover.info)
        content = self.encode(container) if self.encode else b""
        return Saved(container, content, normalised(decode(content)) if content else container)

    def attacked(self, image: Image.Image, attack: "Attack") -> Image.Image:
        return attack.on_image(image, *self._cover_and_seed).image

    def sent(self, saved: Saved) -> list[Image.Image]:
        """Returns the pictures that an attack may start from, the most damaged first."""
        # An app lays a transparent picture on white, and so loses the signal in its clear parts.
        image = saved.image if self.spec == LOSSLESS else on_white(saved.image)
        return [through_jpeg(image, PILLOWS_QUALITY), image] if self.has_plain_save else [image]

    def arrivals(self, saved: Saved) -> Iterator[Image.Image]:
        """Yields each picture that a receiver may get, and last the saved one itself."""
        sent = self.sent(saved)
        seen = set()
        for image, attacks in zip(sent, (self.attacks, self.attacks[:1]), strict=False):
            for arrival in (self.attacked(image, attack) for attack in attacks):
                # Chains that differ only in how they shrink do the same to a small photo.
                if (digest := checksum(arrival)) not in seen:
                    seen.add(digest)
                    yield arrival
        yield from (each for each in sent if each is not saved.image)
        yield saved.image

    def recovery(self, saved: Saved, read_back: ReadBack) -> Recovery | None:
        """Returns the worst of all arrivals, or None as soon as one has lost the secret."""
        recoveries = []
        for arrival in self.arrivals(saved):
            if (recovery := read_back(arrival)) is None:
                return None
            recoveries.append(recovery)
        return min(recoveries, key=lambda each: each.psnr or 0)

    @cached_property
    def _cover_and_seed(self) -> tuple[Image.Image, int]:
        flat = on_white(self.cover)
        return flat, checksum(flat)


def attacks_of(spec: str | None) -> list["ChainAttack"]:
    """In any spec, `chat` stands for all of its chains."""
    if not isinstance(spec, str | None):
        raise InputError(f"survive must be a spec such as 'chat', not a {type(spec).__name__}")
    if spec is None or spec == LOSSLESS:
        return []

    from stego.attacks.chain import parse_attack  # pydantic is slow to import.

    steps = [step.strip() for step in spec.split("+")]
    variants = ([name if x.lower() == CHAT else x for x in steps] for name in CHAT_CHAINS)
    return list(map(parse_attack, dict.fromkeys(map("+".join, variants))))
