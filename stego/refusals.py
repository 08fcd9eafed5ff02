"""Explaining why a secret was not hidden. A way out is only named once it was seen to work."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from PIL import Image

from stego import catalog
from stego.attacks.app_chains import CHAT, CHAT_SIDE, LOSSLESS, MILDER_THAN_CHAT
from stego.attacks.channel import ReadBack, Saved
from stego.errors import InputError, StegoError
from stego.formats.base import PSNR_STRENGTHS, STRENGTHS, Scheme, Strength, Writer
from stego.formats.mark_text import checked_mark
from stego.formats.payload import room_refusal
from stego.formats.requirements import Destination
from stego.images.formats import JPEG, WRITTEN_BY_SUFFIX
from stego.images.geometry import scaled_size
from stego.images.pixels import on_white
from stego.images.writing import encode_as
from stego.remedies import Advice, Remedy
from stego.secrets import File, Mark, Picture, Secret, Text

if TYPE_CHECKING:
    from stego.hiding import Hiding

# Fewer than for other secrets, since each costs a search for the best compression.
_MILDER_FOR_PICTURES = ("jpeg:80", LOSSLESS)
_PSNR_STEP = 5
_HIGHEST_QUALITY = 100
_SMALLEST_BYTES = 4
_SMALLEST_PICTURE = (32, 32)
# A cover is not worth resizing by less than this factor, nor enlarging past this side.
_LEAST_RESIZE = 1.1
_LARGEST_SIDE = 2 * CHAT_SIDE


class Lost(NamedTuple):
    """A model's last candidate, when none has held."""

    saved: Saved
    read_back: ReadBack


class Blurred(NamedTuple):
    """A picture that a model would give back with too little of its detail."""

    model: str
    psnr: float
    least_psnr: float


class NoRoom(NamedTuple):
    """A secret that is too large for the cover. The writer can find out how much would fit."""

    writer: Writer


Failure = Lost | Blurred | NoRoom


@dataclass(frozen=True)
class Refusal:
    """A hiding that has failed, with each model's failure."""

    hiding: "Hiding"
    destination: Destination
    spec: str | None
    """The required attack that was tried last."""
    failures: Sequence[Failure]
    saved_as: str = ""
    """The name of the container's format, if it is saved."""
    has_own_quality: bool = False

    @cached_property
    def clearest(self) -> Failure:
        """The failure that says the most about what went wrong."""
        if blurred := [each for each in self.failures if isinstance(each, Blurred)]:
            return max(blurred, key=lambda each: each.psnr)
        return next((each for each in self.failures if isinstance(each, Lost)), self.failures[-1])

    @property
    def is_too_large(self) -> bool:
        """Whether the secret is at fault, and not the model."""
        return isinstance(self.clearest, Blurred) or self._room is not None

    @cached_property
    def is_lost_in_saving(self) -> bool:
        """Whether the container's own file has lost the secret, before any attack."""
        if not isinstance(self.clearest, Lost):
            return False
        saved, read_back = self.clearest
        return bool(saved.content and not read_back(saved.image) and read_back(saved.container))

    def advice(self) -> Advice:
        kind, spec, scheme = self.hiding.secret.kind, self.spec, self.hiding.schemes[0]
        match self.clearest:
            case Blurred(model, psnr, least_psnr):
                cause = (
                    f"after {spec} the picture would come back at {psnr:.1f} dB, "
                    f"and below {least_psnr} too little of its detail is left"
                )
                return Advice(cause, [*self._remedies(), Remedy("model", model)])
            case Lost(saved, read_back) if not read_back(saved.container):
                cause = "this model cannot read the secret back from this cover"
                if not catalog.versions_of(scheme.name):
                    # Such nets are most likely still in training, which no trial would mend.
                    return Advice(
                        cause, [Remedy("", scheme.format.remedy), Remedy("", "another model")]
                    )
            case Lost() if self.is_lost_in_saving:
                cause = f"saving it as {self.saved_as} destroys the secret"
                if remedies := list(self._finer_files()):
                    return Advice(cause, remedies)
            case Lost(saved, read_back) if _is_lost_on_white(saved.image, read_back):
                cause = f"the {kind} is lost when the photo is laid on white, as apps do"
            case _ if self._room:
                cause = self._room
            case _:
                after = {None: "JPEG", LOSSLESS: "being saved"}.get(spec, spec)
                cause = f"in this cover the {kind} does not outlast {after}"
        return Advice(cause, self._remedies() or [self._last_resort()])

    @cached_property
    def _room(self) -> str | None:
        """Says how much the model with the most room would have held."""
        secret = self.hiding.secret
        if isinstance(secret, Picture) or not isinstance(self.clearest, NoRoom):
            return None
        room = max(
            each.writer.proven_room(secret) for each in self.failures if isinstance(each, NoRoom)
        )
        return room_refusal(secret, self.spec, room) if room > 0 else None

    def _remedies(self) -> list[Remedy]:
        remedies = [*self._milder_specs(), *self._opaque_file(), *self._smaller_secret()]
        remedies += [*self._sturdier_secret(), *self._other_size(), *self._other_model()]
        # A chat app's JPEG is far coarser than that of a file at the usual quality.
        if self.has_own_quality or self.spec != CHAT:
            remedies += self._finer_files()
        return remedies

    def _last_resort(self) -> Remedy:
        if self.hiding.survive not in (None, LOSSLESS) and self._works(survive=LOSSLESS):
            return Remedy("", "a milder attack for it to outlast")
        return Remedy("", "another cover")

    def _works(self, destination: Destination | None = None, **changes: Any) -> bool:
        """Tries the same hiding with another destination, or with some of its fields changed."""
        hiding = replace(self.hiding, **{"survive": self.spec, **changes})
        try:
            return hiding.is_possible(destination or self.destination)
        except StegoError:
            return False

    def _milder_specs(self) -> Iterator[Remedy]:
        if self.spec == CHAT:
            is_picture = isinstance(self.hiding.secret, Picture)
            specs = _MILDER_FOR_PICTURES if is_picture else MILDER_THAN_CHAT
            # The harshest often works. The rest are ever milder, so they are bisected.
            first = 0
            if not self._works(survive=specs[0]):
                first = bisect_left(specs, True, lo=1, key=lambda spec: self._works(survive=spec))
            if first < len(specs):
                yield Remedy("milder", specs[first])
        elif self._is_laid_on_white and self._works(survive=LOSSLESS):
            yield Remedy("survive", LOSSLESS)

    @property
    def _is_laid_on_white(self) -> bool:
        return self.destination.cover.mode == "RGBA" and self.spec != LOSSLESS

    def _opaque_file(self) -> Iterator[Remedy]:
        """The clear parts of a cover carry their share of the secret, once it is laid on white."""
        if not self._is_laid_on_white:
            return
        flat = replace(self.destination, cover=on_white(self.destination.cover))
        if not self.saved_as:
            if self._works(flat):
                yield Remedy("", "this cover laid on white")
        elif self._works(replace(flat, encode=partial(encode_as, JPEG))):
            yield Remedy("format", ".jpg")

    def _smaller_secret(self) -> Iterator[Remedy]:
        secret = self.hiding.secret
        if self._room or ((small := _smallest(secret)) and self._works(secret=small)):
            how = "shorter" if isinstance(secret, Text) else "smaller"
            yield Remedy("", f"a {how} {secret.kind}")

    def _sturdier_secret(self) -> Iterator[Remedy]:
        schemes = self.hiding.schemes
        for strength in stronger(schemes[0], self.hiding.strength):
            if self._works(strength=strength):
                yield Remedy("strength", strength if isinstance(strength, str) else f"{strength:g}")
                break
        markers = [scheme for scheme in schemes if Mark in scheme.format.hides]
        mark = as_mark(self.hiding.secret)
        if mark and markers and self._works(secret=mark, schemes=markers):
            yield Remedy("kind", Mark.kind)

    def _other_size(self) -> Iterator[Remedy]:
        """Only one size is tried: that at which chat apps leave a photo alone, or else a larger."""
        cover = self.destination.cover
        side = max(cover.size)
        wanted = CHAT_SIDE if self.spec == CHAT else min(2 * side, _LARGEST_SIDE)
        if wanted > _LEAST_RESIZE * side:
            words = f"this cover enlarged to {wanted:,} pixels"
        elif wanted < side and self.spec == CHAT:
            words = f"this cover shrunk to {wanted:,} pixels, which apps do not resize"
        else:
            return
        resized = cover.resize(scaled_size(cover.size, wanted / side), Image.Resampling.LANCZOS)
        if self._works(replace(self.destination, cover=resized)):
            yield Remedy("", words)

    def _other_model(self) -> Iterator[Remedy]:
        if not self.hiding.is_named:
            return
        for scheme in catalog.writers(self.hiding.secret.kind, self.hiding.device):
            if scheme.name != self.hiding.schemes[0].name and self._works(schemes=[scheme]):
                yield Remedy("", f"the model {scheme.name}")
                return

    def _finer_files(self) -> Iterator[Remedy]:
        lossy = (x for x in WRITTEN_BY_SUFFIX.values() if x.has_quality and x.name == self.saved_as)
        if not (saved_as := next(lossy, None)):
            return
        finest = partial(encode_as, saved_as, quality=_HIGHEST_QUALITY)
        if self._works(replace(self.destination, encode=finest)):
            yield Remedy("quality", "higher")
        if self._works(replace(self.destination, encode=None)):
            yield Remedy("format", ".png")


def stronger(scheme: Scheme, strength: Strength) -> list[Strength]:
    """Returns the model's strengths above this one, the faintest first."""
    if isinstance(strength, str):
        return [
            x for x in STRENGTHS[STRENGTHS.index(strength) + 1 :] if x in scheme.format.strengths
        ]
    lowest = PSNR_STRENGTHS[0]
    steps = (max(lowest, strength - count * _PSNR_STEP) for count in (1, 2, 4))
    return [psnr for psnr in dict.fromkeys(steps) if psnr < strength]


def as_mark(secret: Secret) -> Mark | None:
    """Returns a text as a mark, if it is short enough for one."""
    if type(secret) is Text:
        with suppress(InputError):
            checked_mark(secret.value)
            return Mark(secret.value)
    return None


def _smallest(secret: Secret) -> Secret | None:
    """Returns about the smallest secret of the same kind, unless this one is no larger."""
    match secret:
        case Picture(picture) if max(picture.size) > max(_SMALLEST_PICTURE):
            small = picture.copy()
            small.thumbnail(_SMALLEST_PICTURE)
            return Picture(small)
        case Text(text) if len(text.encode()) > _SMALLEST_BYTES:
            return type(secret)("a" * _SMALLEST_BYTES)
        case File(content, name) if len(content) > _SMALLEST_BYTES:
            return File(content[:_SMALLEST_BYTES], name)
    return None


def _is_lost_on_white(image: Image.Image, read_back: ReadBack) -> bool:
    return image.mode == "RGBA" and not read_back(on_white(image))
