"""Explains why a secret was not hidden, and finds remedies.

A remedy is suggested only after a trial has shown that it works. Each trial repeats the hiding with
one thing changed, such as the strength or the cover's size.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from PIL import Image

from stego import catalog
from stego.attacks.app_chains import CHAT, CHAT_SIDE, LOSSLESS, MILDER_THAN_CHAT
from stego.attacks.channel import ReadBack, Saved
from stego.errors import StegoError
from stego.formats.base import (
    MAX_PIXELS_IN_PARALLEL,
    PSNR_STRENGTHS,
    STRENGTHS,
    Scheme,
    Strength,
    Writer,
)
from stego.formats.payload import room_refusal
from stego.formats.requirements import Destination
from stego.images.formats import JPEG, WRITTEN_BY_SUFFIX
from stego.images.geometry import scaled_size
from stego.images.pixels import on_white
from stego.images.writing import encode_as
from stego.remedies import Advice, Remedy
from stego.secrets import File, Mark, Picture, Secret, Text
from stego.system.threads import in_threads

if TYPE_CHECKING:
    from stego.hiding import Hiding

# A picture is tried with fewer mild attacks than other secrets, since each trial costs a search for
# the picture's best compression.
_MILDER_SPECS_FOR_PICTURES = ("jpeg:80", LOSSLESS)
# If the strength is a PSNR, it is lowered by multiples of this many dB.
_PSNR_STEP = 5
# A lossy file is tried at this quality, to see whether any higher quality would help.
_MAX_QUALITY = 100
# A text or file of this many bytes is tried, to see whether any smaller secret would help.
_TINY_SECRET_BYTES = 4
# A secret picture is shrunk to fit this size, for the same purpose.
_TINY_PICTURE_SIZE = (32, 32)
# A cover is not worth enlarging by less than this factor.
_MIN_ENLARGEMENT = 1.1
# A cover is not worth enlarging past this long side.
_MAX_ENLARGED_SIDE = 2 * CHAT_SIDE


class Lost(NamedTuple):
    """A failure in which the secret survived in none of a model's candidate containers."""

    saved: Saved
    """The last candidate."""
    read_back: ReadBack
    """The test that this candidate failed."""


class Blurred(NamedTuple):
    """A failure in which a secret picture would come back with too little of its detail."""

    model: str
    psnr: float
    """The PSNR that the revealed picture would have."""
    min_psnr: float


class NoRoom(NamedTuple):
    """A failure in which the secret is too large for the cover."""

    writer: Writer
    """The writer that failed, which can find out how much would fit."""


Failure = Lost | Blurred | NoRoom
"""The ways in which one model can fail to hide a secret."""


@dataclass(frozen=True)
class Refusal:
    """A hiding that has failed with every model. `advice` gives the cause and the remedies."""

    hiding: "Hiding"
    destination: Destination
    """The cover, and the way in which its container was to be saved."""
    spec: str | None
    """The required attack that was tried last."""
    failures: Sequence[Failure]
    """One failure for each model that was tried."""
    saved_as: str = ""
    """The name of the container's image format. It is empty if no file is made."""
    has_own_quality: bool = False
    """Whether the user has chosen the quality of that file."""

    @cached_property
    def main_failure(self) -> Failure:
        """The failure that says the most about what went wrong.

        That is the least blurred picture, or else the first lost secret, or else the last failure.
        """
        blurred = [failure for failure in self.failures if isinstance(failure, Blurred)]
        if blurred:
            return max(blurred, key=lambda failure: failure.psnr)
        for failure in self.failures:
            if isinstance(failure, Lost):
                return failure
        return self.failures[-1]

    @property
    def is_too_large(self) -> bool:
        """Whether the secret's size is at fault, and not the model."""
        return isinstance(self.main_failure, Blurred) or self._room_message is not None

    @cached_property
    def is_lost_in_saving(self) -> bool:
        """Whether saving the container as its file loses the secret, before any attack."""
        if not isinstance(self.main_failure, Lost):
            return False
        saved, read_back = self.main_failure
        if not saved.content:
            return False
        return read_back(saved.image) is None and read_back(saved.container) is not None

    def advice(self) -> Advice:
        """Words the cause of the failure, and runs the trials that find its remedies."""
        kind = self.hiding.secret.kind
        scheme = self.hiding.schemes[0]
        # The cases of `Lost` follow the container on its way, to find where the secret is lost:
        # in the container itself, in its file, on a white background, or else in the attack.
        match self.main_failure:
            case Blurred(model, psnr, min_psnr):
                cause = (
                    f"after {self.spec} the picture would come back at {psnr:.1f} dB, "
                    f"and below {min_psnr} too little of its detail is left"
                )
                return Advice(cause, [*self._remedies(), Remedy("model", model)])
            case Lost(saved, read_back) if not read_back(saved.container):
                cause = "this model cannot read the secret back from this cover"
                is_shipped = bool(catalog.versions_of(scheme.name))
                if not is_shipped:
                    # A user's own nets are most likely still in training, so no trial would help.
                    return Advice(
                        cause, [Remedy("", scheme.format.remedy), Remedy("", "another model")]
                    )
            case Lost() if self.is_lost_in_saving:
                cause = f"saving it as {self.saved_as} destroys the secret"
                if remedies := list(self._try_less_lossy_files()):
                    return Advice(cause, remedies)
            case Lost(saved, read_back) if _is_lost_on_white(saved.image, read_back):
                cause = f"the {kind} is lost when the photo is laid on white, as apps do"
            case _:
                remedies = self._remedies()  # That also proves the room, beside the other trials.
                attack = {None: "JPEG", LOSSLESS: "being saved"}.get(self.spec, self.spec)
                cause = self._room_message or f"in this cover the {kind} does not outlast {attack}"
                return Advice(cause, remedies or [self._last_resort()])
        return Advice(cause, self._remedies() or [self._last_resort()])

    @cached_property
    def _room_message(self) -> str | None:
        """A sentence on how many bytes would fit, in the model that has the most room.

        It is None if the failure is not a text or file that is too large, or if nothing would fit.
        """
        secret = self.hiding.secret
        if isinstance(secret, Picture) or not isinstance(self.main_failure, NoRoom):
            return None
        writers = [failure.writer for failure in self.failures if isinstance(failure, NoRoom)]
        room = 0
        # The last model shows the most, and mostly holds the most.
        for writer in reversed(writers):
            room = max(room, writer.proven_room(secret, to_beat=room))
        return room_refusal(secret, self.spec, room) if room > 0 else None

    def _remedies(self) -> list[Remedy]:
        """Runs all trials. Each `_try_` method yields only the remedies that it saw succeed."""
        trials = [
            self._try_milder_attack(),
            self._try_opaque_cover(),
            self._try_smaller_secret(),
            self._try_higher_strength(),
            self._try_as_mark(),
            self._try_resized_cover(),
            self._try_other_model(),
        ]
        # A chat app's JPEG is far coarser than a file at the default quality, so a finer file would
        # not help against it.
        if self.has_own_quality or self.spec != CHAT:
            trials.append(self._try_less_lossy_files())
        # A plug-in's method or attack may not bear being run in two threads at once.
        is_built_in = self.spec == CHAT and catalog.versions_of(self.hiding.schemes[0].name)
        is_parallel = (
            is_built_in and math.prod(self.destination.cover.size) <= MAX_PIXELS_IN_PARALLEL
        )
        results = in_threads(list, trials) if is_parallel else trials
        return [remedy for found in results for remedy in found]

    def _last_resort(self) -> Remedy:
        """Returns general advice, for when none of the trials has found a remedy."""
        if self.hiding.survive not in (None, LOSSLESS) and self._succeeds(survive=LOSSLESS):
            return Remedy("", "a milder attack for it to outlast")
        return Remedy("", "another cover")

    def _succeeds(self, destination: Destination | None = None, **changes: Any) -> bool:
        """Runs one trial: the same hiding, with another destination or with some fields changed.

        The trial is held to the attack that failed, unless `changes` has another `survive`.
        """
        changes.setdefault("survive", self.spec)
        hiding = replace(self.hiding, **changes)
        try:
            return hiding.is_possible(destination or self.destination)
        except StegoError:
            return False

    def _try_milder_attack(self) -> Iterator[Remedy]:
        """Looks for the harshest attack that the secret survives in place of `chat`.

        For any other attack it tries `none`, but only if that would spare a transparent cover from
        being laid on white.
        """
        if self.spec == CHAT:
            is_picture = isinstance(self.hiding.secret, Picture)
            specs = _MILDER_SPECS_FOR_PICTURES if is_picture else MILDER_THAN_CHAT
            # The harshest of them often succeeds. The rest get ever milder, so a binary search
            # finds the first that does.
            index = 0
            if not self._succeeds(survive=specs[0]):
                index = bisect_left(
                    specs, True, lo=1, key=lambda spec: self._succeeds(survive=spec)
                )
            if index < len(specs):
                yield Remedy("milder", specs[index])
        elif self._is_laid_on_white and self._succeeds(survive=LOSSLESS):
            yield Remedy("survive", LOSSLESS)

    @property
    def _is_laid_on_white(self) -> bool:
        """Whether the container is transparent, and is laid on white before it is attacked."""
        return self.destination.cover.mode == "RGBA" and self.spec != LOSSLESS

    def _try_opaque_cover(self) -> Iterator[Remedy]:
        """Lays the cover on white before hiding, so that its clear parts carry signal too."""
        if not self._is_laid_on_white:
            return
        opaque = replace(self.destination, cover=on_white(self.destination.cover))
        if not self.saved_as:
            if self._succeeds(opaque):
                yield Remedy("", "this cover laid on white")
        # A command lays the cover on white by itself if the output is a JPEG.
        elif self._succeeds(replace(opaque, encode=partial(encode_as, JPEG))):
            yield Remedy("format", ".jpg")

    def _try_smaller_secret(self) -> Iterator[Remedy]:
        secret = self.hiding.secret
        # If the room is known, a smaller secret has already been seen to fit.
        if not self._room_message:
            tiny = _tiny_secret_like(secret)
            if tiny is None or not self._succeeds(secret=tiny):
                return
        adjective = "shorter" if isinstance(secret, Text) else "smaller"
        yield Remedy("", f"a {adjective} {secret.kind}")

    def _try_higher_strength(self) -> Iterator[Remedy]:
        for strength in higher_strengths(self.hiding.schemes[0], self.hiding.strength):
            if self._succeeds(strength=strength):
                yield Remedy("strength", strength if isinstance(strength, str) else f"{strength:g}")
                return

    def _try_as_mark(self) -> Iterator[Remedy]:
        """Hides a short text as a mark, which is the most robust kind of secret."""
        if type(self.hiding.secret) is not Text:
            return
        mark = Mark(self.hiding.secret.value)
        mark_schemes = [each for each in self.hiding.schemes if each.holds(mark, self.hiding.key)]
        if mark_schemes and self._succeeds(secret=mark, schemes=mark_schemes):
            yield Remedy("kind", Mark.kind)

    def _try_resized_cover(self) -> Iterator[Remedy]:
        """Tries the cover at one other size.

        For `chat`, that is the size that apps leave alone. Otherwise it is up to twice as large.
        """
        cover = self.destination.cover
        side = max(cover.size)
        new_side = CHAT_SIDE if self.spec == CHAT else min(2 * side, _MAX_ENLARGED_SIDE)
        if new_side > _MIN_ENLARGEMENT * side:
            wording = f"this cover enlarged to {new_side:,} pixels"
        elif new_side < side and self.spec == CHAT:
            wording = f"this cover shrunk to {new_side:,} pixels, which apps do not resize"
        else:
            return
        resized = cover.resize(scaled_size(cover.size, new_side / side), Image.Resampling.LANCZOS)
        if self._succeeds(replace(self.destination, cover=resized)):
            yield Remedy("", wording)

    def _try_other_model(self) -> Iterator[Remedy]:
        """Tries the default models, if the user has named a model instead."""
        if not self.hiding.is_named:
            return
        for scheme in catalog.writers(self.hiding.secret.kind, self.hiding.device):
            if scheme.name != self.hiding.schemes[0].name and self._succeeds(schemes=[scheme]):
                yield Remedy("", f"the model {scheme.name}")
                return

    def _try_less_lossy_files(self) -> Iterator[Remedy]:
        """Tries the highest quality and a lossless file, if the container's format is lossy."""
        lossy_formats = {
            image_format.name: image_format
            for image_format in WRITTEN_BY_SUFFIX.values()
            if image_format.has_quality
        }
        if self.saved_as not in lossy_formats:
            return
        encode_finest = partial(encode_as, lossy_formats[self.saved_as], quality=_MAX_QUALITY)
        if self._succeeds(replace(self.destination, encode=encode_finest)):
            yield Remedy("quality", "higher")
        # A PNG keeps every pixel, so its trial needs no encoder.
        if self._succeeds(replace(self.destination, encode=None)):
            yield Remedy("format", ".png")


def higher_strengths(scheme: Scheme, strength: Strength) -> list[Strength]:
    """Returns strengths of the scheme that are above this one, the faintest first.

    A name gives names. A PSNR gives up to three lower PSNRs, since a lower one allows more signal.
    """
    if isinstance(strength, str):
        names_above = STRENGTHS[STRENGTHS.index(strength) + 1 :]
        return [name for name in names_above if name in scheme.format.strengths]
    min_psnr, _ = PSNR_STRENGTHS
    lowered = [max(min_psnr, strength - steps * _PSNR_STEP) for steps in (1, 2, 4)]
    return [psnr for psnr in dict.fromkeys(lowered) if psnr < strength]


def _tiny_secret_like(secret: Secret) -> Secret | None:
    """Returns a tiny secret of the same kind, or None if this one is already that small."""
    match secret:
        case Picture(picture) if max(picture.size) > max(_TINY_PICTURE_SIZE):
            thumbnail = picture.copy()
            thumbnail.thumbnail(_TINY_PICTURE_SIZE)
            return Picture(thumbnail)
        case Text(text) if len(text.encode()) > _TINY_SECRET_BYTES:
            # The type is kept, so that a mark stays a mark.
            return type(secret)("a" * _TINY_SECRET_BYTES)
        case File(content, name) if len(content) > _TINY_SECRET_BYTES:
            return File(content[:_TINY_SECRET_BYTES], name)
    return None


def _is_lost_on_white(image: Image.Image, read_back: ReadBack) -> bool:
    """Whether a transparent container loses its secret when it is laid on a white background."""
    return image.mode == "RGBA" and not read_back(on_white(image))
