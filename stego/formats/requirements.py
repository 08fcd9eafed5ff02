"""What a container must survive. It is decided here, once, and writers only follow it.

| The user gives | Required | Preferred |
|---|---|---|
| nothing | `chat` | what the manual promises of such a secret |
| `--survive chat` | `chat` | the same |
| another `--survive` | that spec | nothing |
| only a file model | the harshest of a list that the secret fits | the same, if that is `chat` |
| only another model | no spec; a mark must still survive a plain JPEG | the same |
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from PIL import Image

from stego.attacks.app_chains import CHAT, LOSSLESS, MILDER_THAN_CHAT
from stego.attacks.app_chains import THUMBNAIL as HARSHER_THAN_CHAT
from stego.attacks.channel import PILLOW_DEFAULT_QUALITY, Channel
from stego.formats.base import Format
from stego.images.geometry import Size
from stego.secrets import File, Mark, Picture, Secret, Text

TRIM = "crop:0.81+jpeg:80"
"""A twentieth off each side, or as much off any one."""
HALF = "crop:0.5+jpeg:80"
TILT = "rotate:10+jpeg:80"
PHONE_SCREEN = (1170, 2532)
SCREENSHOT = "page:1:{}x{}+jpeg:80".format(*PHONE_SCREEN)
FILTER = "grey+gamma:0.7+sharpen:2+jpeg:80"
THUMBNAIL = "fit:400+jpeg:75"
HALF_SIZE = "resize:0.5+jpeg:70"
PLAIN_JPEG_QUALITY = 80
PLAIN_JPEG = f"jpeg:{PLAIN_JPEG_QUALITY}"

SHORT_TEXT_BYTES = 94
_SMALL_SECRET_BYTES = 2048
# A short text is promised to survive a resize down to this short side.
_MIN_RESIZED_SIDE = 256


@dataclass(frozen=True)
class Destination:
    """A normalised cover, and the way in which its container will be saved."""

    cover: Image.Image
    encode: Callable[[Image.Image], bytes] | None = None
    """Makes the container's file. Without it, the container is taken as it is."""
    is_saved_by_caller: bool = False
    """Whether a Python caller gets the picture, and may save it as a JPEG with Pillow's default."""


@dataclass(frozen=True)
class PreferredAttacks:
    """The specs that a secret should also survive, as far as its cover allows."""

    compressions: tuple[str, ...] = ()
    """Resizes and codecs. A writer may raise the signal for them."""
    edits: tuple[str, ...] = ()
    """Crops, turns, filters and screenshots. A writer raises the signal only for a trim."""
    includes_small_sizes: bool = False
    """Whether a writer may spend a little signal on apps that shrink more than `chat` does."""


@dataclass(frozen=True)
class Requirements:
    """All that a writer is told of what its containers must survive."""

    channel: Channel
    """The cover, the encoder of its file, and the attacks that are required."""
    preferred: PreferredAttacks = PreferredAttacks()
    warn_if_missed: bool = False
    """Whether the user is told of each preferred attack that the secret does not survive."""
    is_guaranteed: bool = True
    """If not, a Python caller gets a container that cannot be read back, with a warning."""
    is_trial: bool = False
    """Whether the only question is if the secret fits. The container's looks then do not matter."""
    enough_psnr: float = math.inf
    """A secret picture that comes back with this PSNR is not worth the search for a better one."""

    @property
    def keeps_whole_photo(self) -> bool:
        """Whether the required attacks are known to only resize and compress the whole photo."""
        return self.channel.spec in (None, CHAT)

    @property
    def includes_harsh_jpeg(self) -> bool:
        """Whether a required attack is known to be harsher than `PLAIN_JPEG`."""
        return self.channel.spec == CHAT or self.channel.has_plain_save

    def as_trial(self, enough_psnr: float) -> "Requirements":
        return replace(self, preferred=PreferredAttacks(), is_trial=True, enough_psnr=enough_psnr)


def resolve_requirements(
    secret: Secret,
    destination: Destination,
    survive: str | None,
    named: Format | None = None,
    is_shipped: bool = True,
) -> list[Requirements]:
    """Returns the requirements to try, the harshest first. Mostly there is only one.

    `named` is the format of the model that the user has named, if any, and `is_shipped` says
    whether that is one of ours. A researcher's own nets may be half trained, and promise less.
    """
    adapts_rate = named is not None and named.adapts_rate
    is_guaranteed = bool(survive) or is_shipped or adapts_rate
    may_be_plainly_saved = destination.is_saved_by_caller and is_guaranteed
    return [
        Requirements(
            Channel(
                destination.cover,
                spec,
                destination.encode,
                has_plain_save=may_be_plainly_saved and not _is_milder_than_plain_save(spec),
            ),
            _preferred_attacks(secret, destination.cover.size, spec),
            # A file model that is named takes whatever it has room for, and promises no more.
            warn_if_missed=not adapts_rate,
            is_guaranteed=is_guaranteed,
        )
        for spec in _required_specs(secret, survive, named)
    ]


def promised_edits(secret: Secret) -> tuple[str, ...]:
    """Returns the specs of the edits that the manual promises of a secret of this kind and size."""
    match secret:
        case Mark():
            return TRIM, HALF, TILT, SCREENSHOT, FILTER, THUMBNAIL
        case Text() if len(secret.value.encode()) <= _SMALL_SECRET_BYTES:
            return TRIM, SCREENSHOT
        case File() if len(secret.content) <= _SMALL_SECRET_BYTES:
            return TRIM, SCREENSHOT
    return ()


def promised_compressions(secret: Secret, cover: Size) -> tuple[str, ...]:
    """Returns the specs of the resizes and codecs that the manual promises of a short text."""
    if type(secret) is not Text or len(secret.value.encode()) > SHORT_TEXT_BYTES:
        return ()
    specs = []
    if min(cover) >= 2 * _MIN_RESIZED_SIDE:
        specs.append(HALF_SIZE)
    if min(cover) > _MIN_RESIZED_SIDE:
        specs.append(f"resize:{_MIN_RESIZED_SIDE / min(cover):.3g}")
    return *specs, "jpeg:50", "webp:75"


def _required_specs(secret: Secret, survive: str | None, named: Format | None) -> list[str | None]:
    if survive is not None:
        return [survive]
    if named is None:
        return [CHAT]
    if not named.adapts_rate:
        return [None]
    if isinstance(secret, Picture):
        # A picture is compressed to fit any room, so it would always take the harshest spec.
        return [CHAT, *MILDER_THAN_CHAT]
    return [HARSHER_THAN_CHAT, CHAT, *MILDER_THAN_CHAT]


def _preferred_attacks(secret: Secret, cover: Size, spec: str | None) -> PreferredAttacks:
    if spec not in (None, CHAT):
        return PreferredAttacks()  # The user has chosen what the container is for.
    compressions = promised_compressions(secret, cover)
    return PreferredAttacks(compressions, promised_edits(secret), not compressions)


def _is_milder_than_plain_save(spec: str | None) -> bool:
    """Whether a spec says that the caller saves more finely than Pillow does by default."""
    jpeg = re.fullmatch(r"jpeg:(\d+)[:\d]*", spec or "")
    return spec == LOSSLESS or (jpeg is not None and int(jpeg[1]) > PILLOW_DEFAULT_QUALITY)
