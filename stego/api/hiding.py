"""Making a container that is seen to outlast its journey, or saying why there is none."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import islice
from typing import Any, NamedTuple

from PIL import Image

from stego.api.journeys import journey_for
from stego.api.revealing import NamedCoder
from stego.apps import CHAT, CHAT_SIDE
from stego.errors import InputError, StegoError
from stego.images.pixels import on_white
from stego.models.coders import STRENGTHS, Coder, NoRoom, Recovery, Secret, Strength
from stego.models.journeys import LOSSLESS, MILDER_THAN_CHAT, THUMBNAIL, Journey
from stego.payload.mark import MAX_BYTES

LEAST_PICTURE_PSNR = 20
"""Below this, print is unreadable, and a photo has lost its detail."""
# Fewer than for other secrets, since each costs a search for the best compression.
_MILDER_FOR_PICTURES = ("jpeg:80", LOSSLESS)


class Choice(NamedTuple):
    """The models that may hide a secret, in the order in which they are tried."""

    models: Sequence[NamedCoder]
    is_named: bool = True
    """Whether the user asked for the model. If not, the container is made for a chat app."""


class Hidden(NamedTuple):
    container: Image.Image
    model: NamedCoder
    recovery: Recovery
    outlasts: str | None
    """The spec of the attack that the secret was seen to come through."""


class _Lost(Enum):
    UNREADABLE = auto()
    IN_SAVING = auto()
    IN_FLATTENING = auto()
    ON_THE_WAY = auto()


_Attempt = Hidden | NoRoom | _Lost


@dataclass(frozen=True)
class Hiding:
    cover: Image.Image
    """Normalised."""
    secret: Secret
    strength: Strength
    key: str | None
    saving: Journey
    """How the container is saved, before any attack."""
    saved_as: str = "a file"
    has_own_quality: bool = False

    def verified(self, choice: Choice, survive: str | None) -> Hidden:
        """Returns the first container whose secret comes back in every way that it may arrive."""
        first, *others = choice.models
        for spec in self._specs(choice, survive):
            if self._is_accepted(result := self._attempt(first, spec), choice):
                assert isinstance(result, Hidden)
                return result
        for model in others:
            with suppress(InputError):  # The first one's refusal is the one to give.
                if isinstance(other := self._attempt(model, spec), Hidden):
                    return other
        raise self._refusal(choice, survive, spec, result)

    def unverified(self, coder: Coder[Any]) -> Image.Image:
        secret = coder.checked(self.secret, self.key)
        return self._like_cover(coder.hide(self.cover, secret, self.strength, self.key))

    def _specs(self, choice: Choice, survive: str | None) -> Sequence[str | None]:
        """A file model that was asked for by name takes the harshest that it has room for."""
        if survive is not None or not choice.is_named:
            return [CHAT if survive is None else survive]
        if not choice.models[0].coder.fits_journey:
            return [None]
        # A picture fits any room, so it would always take the first.
        return [THUMBNAIL, CHAT, *MILDER_THAN_CHAT][isinstance(self.secret, Image.Image) :]

    def _attempt(self, model: NamedCoder, spec: str | None) -> _Attempt:
        coder, journey = model.coder, self._journey(spec)
        secret = coder.checked(self.secret, self.key)
        container = coder.hide_for(self.cover, secret, self.strength, self.key, journey)
        if isinstance(container, NoRoom):
            return container
        recoveries = []
        for arrival in islice(journey.arrivals(container), 1 if coder.proves(journey) else None):
            if (recovery := coder.read_back(arrival, secret, self.key)) is None:
                return self._loss(coder, container, secret, journey)
            recoveries.append(recovery)
        worst = min(recoveries, key=lambda recovery: recovery.psnr or 0)
        return Hidden(self._like_cover(container), model, worst, spec)

    def _journey(self, spec: str | None) -> Journey:
        def save(container: Image.Image) -> Image.Image:
            return self.saving.save(self._like_cover(container))

        return journey_for(spec, self.cover, replace(self.saving, save=save))

    def _like_cover(self, container: Image.Image) -> Image.Image:
        """Gives it the cover's transparency and profile."""
        if self.cover.mode == "RGBA":
            container = container.convert("RGBA")
            container.putalpha(self.cover.getchannel("A"))
        container.info = dict(self.cover.info)
        return container

    def _is_accepted(self, result: _Attempt, choice: Choice) -> bool:
        if not isinstance(result, Hidden):
            return False
        psnr = result.recovery.psnr
        return choice.is_named or psnr is None or psnr >= LEAST_PICTURE_PSNR

    def _loss(
        self, coder: Coder[Any], container: Image.Image, secret: Secret, journey: Journey
    ) -> _Lost:
        saved = journey.save(container)
        stages = {_Lost.UNREADABLE: container, _Lost.IN_SAVING: saved}
        if saved.mode == "RGBA":
            stages[_Lost.IN_FLATTENING] = on_white(saved)
        losses = (x for x, image in stages.items() if not coder.read_back(image, secret, self.key))
        return next(losses, _Lost.ON_THE_WAY)

    def _refusal(
        self, choice: Choice, survive: str | None, spec: str | None, result: _Attempt
    ) -> StegoError:
        model = choice.models[0]
        coder = model.coder
        kind, remedies = coder.kind_of(self.secret), [coder.remedy, *self._stronger(coder)]
        error = StegoError if survive or choice.is_named else InputError
        if isinstance(result, Hidden):
            error, remedies = InputError, [*remedies, f"--model {model.name} to hide it as it is"]
            cause = (
                f"after {spec} the picture would come back at {result.recovery.psnr:.1f} dB, "
                f"and below {LEAST_PICTURE_PSNR} too little of its detail is left"
            )
        elif result is _Lost.IN_SAVING:
            cause = f"saving it as {self.saved_as} destroys the secret"
            return StegoError(f"{cause}; raise --quality, or save a .png")
        elif result is _Lost.UNREADABLE:
            cause = "this model cannot read the secret back from this cover"
            remedies += ["another model"] * choice.is_named
        elif result is _Lost.IN_FLATTENING:
            cause = f"the {kind} is lost when the photo is laid on white, as apps do"
            remedies = [f"--survive {LOSSLESS}"] * (spec != CHAT)
        elif isinstance(result, NoRoom) and (room := result.measure()):
            error, cause = InputError, room
        else:
            after = {None: "JPEG", LOSSLESS: "being saved"}.get(spec, spec)
            cause = f"in this cover the {kind} does not outlast {after}"
            could_be_mark = kind == "text" and len(str(self.secret).encode()) <= MAX_BYTES
            remedies += ["a mark, which outlasts the most"] * could_be_mark
        remedies += ["a higher --quality"] * self.has_own_quality
        if self.cover.mode == "RGBA" and spec != LOSSLESS:
            remedies.insert(0, "a .jpg as the output")
        if spec == CHAT and coder.fits_journey and self._could_be_shrunk(coder):
            remedies.append(f"a cover of at most {CHAT_SIDE:,} pixels, which apps do not resize")
        if spec == CHAT and (milder := next(self._milder_specs(choice), None)):
            return error(
                f"{cause}. It fits with --survive {milder}, which is not for chat apps; "
                f"or else try {', or '.join(remedies)}"
            )
        return error(f"{cause}; try {', or '.join(remedies)}")

    def _milder_specs(self, choice: Choice) -> Iterator[str]:
        """Yields those under which the same secret is accepted."""
        trial = replace(self, saving=replace(self.saving, enough_psnr=LEAST_PICTURE_PSNR + 1))
        is_picture = isinstance(self.secret, Image.Image)
        for spec in _MILDER_FOR_PICTURES if is_picture else MILDER_THAN_CHAT:
            if self._is_accepted(trial._attempt(choice.models[0], spec), choice):
                yield spec

    def _could_be_shrunk(self, coder: Coder[Any]) -> bool:
        short, long = sorted(self.cover.size)
        return long > CHAT_SIDE and short * CHAT_SIDE / long >= coder.runtime.hnet_contract.min_side

    def _stronger(self, coder: Coder[Any]) -> list[str]:
        if not isinstance(self.strength, str):
            return ["a lower PSNR as the strength"]
        stronger = STRENGTHS[STRENGTHS.index(self.strength) + 1 :]
        return [f"--strength {name}" for name in stronger if name in coder.strengths][:1]
