"""The one way to hide: choose a model, write, encode, and verify; or say why that fails."""

from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from PIL import Image

from stego import catalog
from stego.attacks.app_chains import CHAT, MILDER_THAN_CHAT, THUMBNAIL
from stego.attacks.channel import Channel, Saved, attacks_of
from stego.errors import InputError, StegoError
from stego.formats.coder import Coder, NoRoom, Request, Strength, as_strength
from stego.images.geometry import Size
from stego.refusals import Blurred, Failure, Lost, Refusal, as_mark, stronger
from stego.remedies import Remedy
from stego.secrets import Mark, Picture, Recovery, Secret

LEAST_PICTURE_PSNR = 20
"""Below this, print is unreadable, and a photo has lost its detail."""
# A picture that comes back so well is not worth a model that shows more.
_GOOD_PICTURE_PSNR = 30


class Hidden(NamedTuple):
    saved: Saved
    coder: Coder[Any]
    recovery: Recovery
    outlasts: str | None
    """The spec of the attack that the secret was seen to come through."""

    def caveats(self) -> Iterator[str]:
        if specs := " or ".join(self.recovery.misses):
            yield f"in this cover the {self.recovery.kind} cannot be made to outlast {specs}"


class Unverified(StegoError):
    """The nets make a container, and cannot read it back."""

    container: Image.Image


def attempt(
    coder: Coder[Any], request: Request[Any], lists_misses: bool = False
) -> Hidden | Lost | NoRoom:
    """Keeps the first candidate whose secret comes back in every way that it may arrive.

    With `lists_misses`, it is also tried after what the manual promises of such a secret.
    """
    channel, failure = request.channel, None
    blindly = partial(coder.read_back, secret=request.secret, key=request.key)
    try:
        for container, own_test, is_proven, misses in coder.write(request):
            saved, read_back = channel.saved(container), own_test or blindly
            recovery = read_back(saved.image) if is_proven else channel.recovery(saved, read_back)
            # Whatever the writer's own test says, the file is read once as a receiver reads it.
            if recovery and (own_test is None or is_proven or blindly(saved.image)):
                if lists_misses:
                    recovery = replace(recovery, misses=misses())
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
        # A file model that is named takes whatever it has room for, and promises no more.
        lists_misses = not (self.is_named and self.coders[0].adapts_rate)
        for spec in self._specs():
            request = self._request(replace(channel, spec=spec), {} if notes is None else notes)
            if isinstance(result := self._best_attempt(request, lists_misses), Hidden):
                return result
            refusal = Refusal(self, request.channel, result, saved_as, has_own_quality)
        raise self._error(refusal)

    def is_possible(self, channel: Channel) -> bool:
        """Whether `into` would succeed. No time is spent on a better picture, or on remarks."""
        requests = (self._request(replace(channel, spec=spec), {}) for spec in self._specs())
        trials = (replace(x, enough_psnr=LEAST_PICTURE_PSNR + 1, is_trial=True) for x in requests)
        return any(isinstance(self._best_attempt(each), Hidden) for each in trials)

    def _request(self, channel: Channel, notes: dict[Any, Any]) -> Request[Any]:
        return Request(self.secret, self.strength, self.key, channel, notes=notes)

    def _specs(self) -> Sequence[str | None]:
        """A file model that was asked for by name takes the harshest that it has room for."""
        if self.survive is not None or not self.is_named:
            return [CHAT if self.survive is None else self.survive]
        if not self.coders[0].adapts_rate:
            return [None]
        # A picture fits any room, so it would always take the first.
        return [THUMBNAIL, CHAT, *MILDER_THAN_CHAT][isinstance(self.secret, Picture) :]

    def _best_attempt(
        self, request: Request[Any], lists_misses: bool = False
    ) -> Hidden | list[Failure]:
        """Returns the first model's that holds well, or else the best picture, or all failures."""
        pictures, failures = list[tuple[float, Hidden]](), list[Failure]()
        for coder in fitting(self.coders, request.channel.cover.size):
            result = attempt(coder, request, lists_misses)
            if not isinstance(result, Hidden):
                failures.append(result)
                continue
            psnr = result.recovery.psnr
            if psnr is None or psnr >= min(_GOOD_PICTURE_PSNR, request.enough_psnr):
                return result
            if self.is_named or psnr >= LEAST_PICTURE_PSNR:
                pictures.append((psnr, result))
            else:
                failures.append(Blurred(coder.name, psnr, LEAST_PICTURE_PSNR))
        return max(pictures, key=lambda each: each[0])[1] if pictures else failures

    def _error(self, refusal: Refusal) -> StegoError:
        advice = refusal.advice()
        if refusal.is_too_large or not (self.survive or self.is_named or refusal.is_lost_in_saving):
            return InputError.advising(advice)
        if not isinstance(refusal.clearest, Lost) or refusal.is_lost_in_saving:
            return StegoError.advising(advice)
        error = Unverified.advising(advice)
        error.container = refusal.clearest.saved.container
        return error


def fitting(coders: Sequence[Coder[Any]], cover: Size) -> list[Coder[Any]]:
    """The first stays, since it says what is wrong with a cover too small for all."""
    return [coders[0], *(x for x in coders[1:] if min(cover) >= x.runtime.hnet_contract.min_side)]


def sturdier(coder: Coder[Any], secret: Secret, strength: Strength) -> list[Remedy]:
    """Returns ways to make a secret outlast more. None has been tried."""
    remedies = [Remedy("strength", str(each)) for each in stronger(coder, strength)[:1]]
    if Mark in coder.hides and as_mark(secret):
        remedies.append(Remedy("kind", Mark.kind))
    return remedies
