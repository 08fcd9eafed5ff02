"""The one way to hide: choose a model, write, encode, and verify; or say why that fails."""

from collections.abc import Iterator, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from PIL import Image

from stego import catalog
from stego.attacks.app_chains import CHAT, CHAT_SIDE, LOSSLESS, MILDER_THAN_CHAT, THUMBNAIL
from stego.attacks.channel import Channel, ReadBack, Saved, attacks_of
from stego.errors import InputError, StegoError
from stego.formats.coder import STRENGTHS, Coder, NoRoom, Request, Strength, as_strength
from stego.formats.mark_text import checked_mark
from stego.images.geometry import Size
from stego.images.pixels import on_white
from stego.remedies import Advice, Remedy
from stego.secrets import Mark, Picture, Recovery, Secret, Text

LEAST_PICTURE_PSNR = 20
"""Below this, print is unreadable, and a photo has lost its detail."""
# A picture that comes back so well is not worth a model that shows more.
_GOOD_PICTURE_PSNR = 30
# Fewer than for other secrets, since each costs a search for the best compression.
_MILDER_FOR_PICTURES = ("jpeg:80", LOSSLESS)
_HIGHER_QUALITY = Remedy("quality", "higher")


class Hidden(NamedTuple):
    saved: Saved
    coder: Coder[Any]
    recovery: Recovery
    outlasts: str | None
    """The spec of the attack that the secret was seen to come through."""

    def caveats(self) -> Iterator[str]:
        if specs := " or ".join(self.recovery.misses):
            yield f"in this cover the {self.recovery.kind} cannot be made to outlast {specs}"


class Lost(NamedTuple):
    """The last candidate, when none has held."""

    saved: Saved
    read_back: ReadBack


class Unverified(StegoError):
    """The nets make a container, and cannot read it back."""

    container: Image.Image


def attempt(coder: Coder[Any], request: Request[Any]) -> Hidden | Lost | NoRoom:
    """Keeps the first candidate whose secret comes back in every way that it may arrive."""
    channel, failure = request.channel, None
    blindly = partial(coder.read_back, secret=request.secret, key=request.key)
    try:
        for container, own_test, is_proven in coder.write(request):
            saved, read_back = channel.saved(container), own_test or blindly
            recovery = read_back(saved.image) if is_proven else channel.recovery(saved, read_back)
            # Whatever the writer's own test says, the file is read once as a receiver reads it.
            if recovery and (own_test is None or is_proven or blindly(saved.image)):
                return Hidden(saved, coder, recovery, channel.spec)
            failure = Lost(saved, read_back)
    except NoRoom as no_room:
        return no_room
    return failure or NoRoom()


def container_to_score(coder: Coder[Any], request: Request[Any]) -> Image.Image | None:
    """Returns what `hide` gives, or None where it would refuse one of several candidates."""
    # A lone one is scored either way, so reading it back would only cost time.
    if isinstance(candidates := coder.write(request), Sized):
        return next(iter(candidates)).container
    result = attempt(coder, request)
    return result.saved.container if isinstance(result, Hidden) else None


@dataclass(frozen=True)
class Hiding:
    """A secret, how it is to be hidden, and the models that may hide it, the faintest first."""

    secret: Secret
    strength: Strength
    key: str | None
    survive: str | None
    coders: Sequence[Coder[Any]]
    is_named: bool
    """Whether the user asked for the model. If not, the container is made for a chat app."""
    device: str

    @classmethod
    def checked(
        cls,
        secret: Secret,
        strength: Strength,
        key: str | None,
        survive: str | None,
        named: Coder[Any] | None = None,
        device: str = "auto",
    ) -> "Hiding":
        """Refuses what cannot be honoured, before any cover is read."""
        attacks_of(survive)
        coders, strength = [named] if named else [], as_strength(strength)
        if named:
            secret = named.as_named(secret)
        else:
            coders = list(catalog.writers(secret.kind, device))
        coders[0].check(strength, key)
        secret = coders[0].accepted(secret, key)
        return cls(secret, strength, key, survive, coders, bool(named), device)

    def into(
        self,
        channel: Channel,
        saved_as: str = "",
        has_own_quality: bool = False,
        notes: dict[Any, Any] | None = None,
    ) -> Hidden:
        """The channel's spec is chosen here. The next two only word a refusal.

        With the same `notes`, further secrets in this cover take less time.
        """
        notes, coders = {} if notes is None else notes, fitting(self.coders, channel.cover.size)
        for spec in self._specs():
            request = Request(
                self.secret, self.strength, self.key, replace(channel, spec=spec), notes=notes
            )
            coder, result = _best_attempt(coders, request)
            if hidden := self._good_enough(result):
                return hidden
        error = self._refusal(coder, request, result, saved_as, has_own_quality)
        if isinstance(error, Unverified) and isinstance(result, Lost):
            error.container = result.saved.container
        raise error

    def _specs(self) -> Sequence[str | None]:
        """A file model that was asked for by name takes the harshest that it has room for."""
        if self.survive is not None or not self.is_named:
            return [CHAT if self.survive is None else self.survive]
        if not self.coders[0].adapts_rate:
            return [None]
        # A picture fits any room, so it would always take the first.
        return [THUMBNAIL, CHAT, *MILDER_THAN_CHAT][isinstance(self.secret, Picture) :]

    def _good_enough(self, result: Hidden | Lost | NoRoom) -> Hidden | None:
        if not isinstance(result, Hidden):
            return None
        psnr = result.recovery.psnr
        return result if self.is_named or psnr is None or psnr >= LEAST_PICTURE_PSNR else None

    def _refusal(
        self,
        coder: Coder[Any],
        request: Request[Any],
        result: Hidden | Lost | NoRoom,
        saved_as: str,
        has_own_quality: bool,
    ) -> StegoError:
        kind, spec = self.secret.kind, request.channel.spec
        remedies = [Remedy("", coder.remedy), *_stronger(coder, self.strength)]
        failed = Unverified if isinstance(result, Lost) else StegoError
        error: type[StegoError] = failed if self.survive or self.is_named else InputError
        match result:
            case Hidden():
                error = InputError
                remedies.append(Remedy("model", coder.name))
                cause = (
                    f"after {spec} the picture would come back at {result.recovery.psnr:.1f} dB, "
                    f"and below {LEAST_PICTURE_PSNR} too little of its detail is left"
                )
            case Lost(saved, read_back) if not read_back(saved.container):
                cause = "this model cannot read the secret back from this cover"
                remedies += [Remedy("", "another model")] * self.is_named
            case Lost(saved, read_back) if saved.content and not read_back(saved.image):
                cause = f"saving it as {saved_as} destroys the secret"
                return StegoError.advising(
                    Advice(cause, [_HIGHER_QUALITY, Remedy("format", ".png")])
                )
            case Lost(saved, read_back) if _is_lost_on_white(saved.image, read_back):
                cause = f"the {kind} is lost when the photo is laid on white, as apps do"
                remedies = [Remedy("survive", LOSSLESS)] * (spec != CHAT)
            case NoRoom() if room := result.measure():
                error, cause = InputError, room
            case _:
                after = {None: "JPEG", LOSSLESS: "being saved"}.get(spec, spec)
                cause = f"in this cover the {kind} does not outlast {after}"
                remedies += _as_mark(self.secret) * (Mark in self.coders[0].hides)
        remedies += [_HIGHER_QUALITY] * has_own_quality
        if request.channel.cover.mode == "RGBA" and spec != LOSSLESS:
            remedies.insert(0, Remedy("format", ".jpg"))
        if spec == CHAT and coder.adapts_rate and _could_be_shrunk(request.channel.cover, coder):
            smaller = f"a cover of at most {CHAT_SIDE:,} pixels, which apps do not resize"
            remedies.append(Remedy("", smaller))
        if spec == CHAT and (milder := next(self._milder_specs(coder, request), None)):
            remedies.insert(0, Remedy("milder", milder))
        return error.advising(Advice(cause, remedies))

    def _milder_specs(self, coder: Coder[Any], request: Request[Any]) -> Iterator[str]:
        """Yields those under which the same secret is accepted."""
        for spec in _MILDER_FOR_PICTURES if isinstance(self.secret, Picture) else MILDER_THAN_CHAT:
            channel = replace(request.channel, spec=spec)
            trial = replace(request, channel=channel, enough_psnr=LEAST_PICTURE_PSNR + 1)
            if self._good_enough(attempt(coder, trial)):
                yield spec


def fitting(coders: Sequence[Coder[Any]], cover: Size) -> list[Coder[Any]]:
    """The first stays, since it says what is wrong with a cover too small for all."""
    return [coders[0], *(x for x in coders[1:] if min(cover) >= x.runtime.hnet_contract.min_side)]


def sturdier(coder: Coder[Any], secret: Secret, strength: Strength) -> list[Remedy]:
    return [*_stronger(coder, strength), *_as_mark(secret) * (Mark in coder.hides)]


def _stronger(coder: Coder[Any], strength: Strength) -> list[Remedy]:
    if not isinstance(strength, str):
        return [Remedy("", "a lower PSNR as the strength")]
    stronger = STRENGTHS[STRENGTHS.index(strength) + 1 :]
    return [Remedy("strength", name) for name in stronger if name in coder.strengths][:1]


def _as_mark(secret: Secret) -> list[Remedy]:
    if type(secret) is Text:
        with suppress(InputError):
            checked_mark(secret.value)
            return [Remedy("kind", Mark.kind)]
    return []


def _best_attempt(
    coders: Sequence[Coder[Any]], request: Request[Any]
) -> tuple[Coder[Any], Hidden | Lost | NoRoom]:
    """Returns the first that holds well, or else the best picture, or the clearest failure."""
    pictures, failures = [], list[tuple[Coder[Any], Lost | NoRoom]]()
    for coder in coders:
        if isinstance(result := attempt(coder, request), Hidden):
            if result.recovery.psnr is None or result.recovery.psnr >= _GOOD_PICTURE_PSNR:
                return coder, result
            pictures.append(result)
        else:
            failures.append((coder, result))
    best = max(pictures, key=lambda each: each.recovery.psnr or 0, default=None)
    if best:
        return best.coder, best
    return next((each for each in failures if isinstance(each[1], Lost)), failures[-1])


def _is_lost_on_white(image: Image.Image, read_back: ReadBack) -> bool:
    return image.mode == "RGBA" and not read_back(on_white(image))


def _could_be_shrunk(cover: Image.Image, coder: Coder[Any]) -> bool:
    short, long = sorted(cover.size)
    return long > CHAT_SIDE and short * CHAT_SIDE / long >= coder.runtime.hnet_contract.min_side
