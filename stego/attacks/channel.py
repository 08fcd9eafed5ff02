"""The channel from a sender to a receiver: a container is saved as a file, and then attacked.

A *spec* names an attack, such as `crop:0.5+jpeg:80`, and a *chain* is the attack that it describes.
A spec that includes `chat` stands for several chains, one for each way in which chat apps treat a
photo. An *arrival* is a picture that the receiver may get.
"""

import itertools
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
from stego.system.threads import ahead

if TYPE_CHECKING:
    from stego.attacks.base import Attack
    from stego.attacks.chain import ChainAttack

ReadBack = Callable[[Image.Image], Recovery | None]
"""A test that reads the secret from an arrival. It returns None if the secret is lost."""

PILLOW_DEFAULT_QUALITY = 75
"""The quality at which Pillow saves a JPEG by default."""

# The harshest chain of a spec is tried in all of its worst cases. The milder chains are too, but
# only as many of them as add up to this number of cases.
_MAX_MILDER_CASES = 8
# This many of a spec's chains, counted from the harshest, are used to estimate a cover's room.
_HARSH_CHAIN_COUNT = 3


class Saved(NamedTuple):
    """A container before and after it is saved."""

    container: Image.Image
    """The container before saving, with the cover's transparency and colour profile."""
    content: bytes
    """The bytes of the file. They are empty if the channel has no encoder."""
    image: Image.Image
    """The picture that opening the file gives, or the container itself if there is no file."""


@dataclass(frozen=True)
class Channel:
    """Simulates what happens to the containers of one cover on their way to a receiver."""

    cover: Image.Image
    """The normalised cover: upright, and RGB or RGBA."""
    spec: str | None = None
    """The attack that a secret must survive, if any."""
    encode: Callable[[Image.Image], bytes] | None = None
    """Makes the container's file. Without it, the container is taken as it is."""
    has_plain_save: bool = False
    """Whether the container may be saved as a JPEG with Pillow's defaults before the attack."""
    _last_saved: list[tuple[Image.Image, Saved]] = field(
        default_factory=list, init=False, repr=False, compare=False
    )
    """The cache of `saved`. It has one entry at most, and is a list because the class is frozen."""

    @cached_property
    def attacks(self) -> list["Attack"]:
        """All the attacks that a secret must survive.

        The worst cases of the spec's chains come first, such as a crop at each edge and corner.
        Then come the chains themselves, whose random parameters are drawn from a seed.
        """
        chains = attacks_of(self.spec)
        if not chains:
            return []

        from stego.attacks.worst_cases import worst_cases

        harshest_cases, *cases_by_milder_chain = [
            worst_cases(chain, self.cover.size) for chain in chains
        ]
        milder_chain_count = _MAX_MILDER_CASES // len(harshest_cases)
        cases = list(harshest_cases)
        for milder_cases in cases_by_milder_chain[:milder_chain_count]:
            cases += milder_cases
        # A chain that has no other cases is its own worst case, and is not added twice.
        seeded_draws = [chain for chain in chains if chain not in cases]
        return [*cases, *seeded_draws]

    @property
    def likely_harshest(self) -> list["Attack"]:
        """The attacks with which a room is estimated: `attacks`, less the milder chains' draws."""
        milder_chains = attacks_of(self.spec)[_HARSH_CHAIN_COUNT:]
        return [attack for attack in self.attacks if attack not in milder_chains]

    def saved(self, container: Image.Image) -> Saved:
        """Encodes an RGB container as its file, and decodes that file again.

        A writer's trials and the final check ask for the same container, so the last one is cached.
        """
        if not self._last_saved or self._last_saved[0][0] is not container:
            self._last_saved[:] = [(container, self._save(container))]
        _, saved = self._last_saved[0]
        return saved

    def _save(self, container: Image.Image) -> Saved:
        if self.cover.mode == "RGBA":
            container = container.convert("RGBA")
            container.putalpha(self.cover.getchannel("A"))
        container.info = dict(self.cover.info)
        content = self.encode(container) if self.encode else b""
        image = normalised(decode(content)) if content else container
        return Saved(container, content, image)

    def attacked(self, image: Image.Image, attack: "Attack") -> Image.Image:
        """Applies one attack. Its random draws are the same for all containers of this cover."""
        cover, seed = self._opaque_cover_and_seed
        return attack.on_image(image, cover, seed).image

    def sent(self, saved: Saved) -> list[Image.Image]:
        """Returns the one or two pictures that an attack may start from, the most damaged first."""
        # An app lays a transparent picture on white, and so loses the signal in its clear parts.
        image = saved.image if self.spec == LOSSLESS else on_white(saved.image)
        if self.has_plain_save:
            return [through_jpeg(image, PILLOW_DEFAULT_QUALITY), image]
        return [image]

    def arrivals(self, saved: Saved) -> Iterator[Image.Image]:
        """Yields each picture that a receiver may get.

        The attacked pictures come first, then those that were sent, and last the saved one itself.
        """
        sent = self.sent(saved)
        # The most damaged picture meets every attack. A second picture meets only the first attack.
        attacks_by_picture = (self.attacks, self.attacks[:1])
        cases = [
            (image, attack)
            for image, attacks in zip(sent, attacks_by_picture, strict=False)
            for attack in attacks
        ]

        def arrival_and_digest(case: tuple[Image.Image, "Attack"]) -> tuple[Image.Image, int]:
            arrival = self.attacked(*case)
            return arrival, checksum(arrival)

        digests = set()
        # Many a caller needs only the first arrival, so the others are not begun before it is used.
        # A plug-in's attack may not bear being run in two threads at once.
        first = map(arrival_and_digest, cases[:1])
        others = (ahead if self.spec == CHAT else map)(arrival_and_digest, cases[1:])
        for arrival, digest in itertools.chain(first, others):
            # Chains that differ only in how they shrink do the same to a small photo.
            if digest not in digests:
                digests.add(digest)
                yield arrival
        for image in sent:
            if image is not saved.image:
                yield image
        yield saved.image

    def recovery(self, saved: Saved, read_back: ReadBack) -> Recovery | None:
        """Tests every arrival, and returns the worst result, or None once the secret is lost."""
        recoveries = []
        for arrival in self.arrivals(saved):
            recovery = read_back(arrival)
            if recovery is None:
                return None
            recoveries.append(recovery)
        return min(recoveries, key=lambda recovery: recovery.psnr or 0)

    @cached_property
    def _opaque_cover_and_seed(self) -> tuple[Image.Image, int]:
        """What an attack needs besides the container: the cover, and a seed for its draws."""
        opaque_cover = on_white(self.cover)
        return opaque_cover, checksum(opaque_cover)


def attacks_of(spec: str | None) -> list["ChainAttack"]:
    """Parses a spec into its chains, the harshest first.

    Most specs give one chain. A spec with the step `chat` gives one for each of `CHAT_CHAINS`, and
    no spec or `none` gives an empty list.
    """
    if not isinstance(spec, str | None):
        raise InputError(f"survive must be a spec such as 'chat', not a {type(spec).__name__}")
    if spec is None or spec == LOSSLESS:
        return []

    from stego.attacks.chain import parse_attack  # pydantic is slow to import.

    steps = [step.strip() for step in spec.split("+")]
    variants = []
    for app in CHAT_CHAINS:
        variant = "+".join(app if step.lower() == CHAT else step for step in steps)
        if variant not in variants:
            variants.append(variant)
    return [parse_attack(variant) for variant in variants]
