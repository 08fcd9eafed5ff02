"""The one way to hide: choose a model, write a container, encode it, and verify it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from PIL import Image

from stego import catalog
from stego.attacks.channel import ReadBack, Saved, attacks_of
from stego.errors import InputError, StegoError
from stego.formats.base import Candidate, CheckedCandidate, Scheme, Strength, Writer, as_strength
from stego.formats.requirements import Destination, Requirements, resolve_requirements
from stego.images.geometry import Size
from stego.refusals import Blurred, Failure, Lost, NoRoom, Refusal, higher_strengths
from stego.remedies import Remedy
from stego.secrets import Mark, Picture, Recovery, Secret, Text
from stego.system.terminal import counted
from stego.system.threads import WITHOUT_BLAS_THREADS

MIN_PICTURE_PSNR = 20
"""Below this, print in a revealed picture is unreadable, and a photo has lost its detail."""
# A picture that comes back with this PSNR is not worth trying a model that shows more.
_GOOD_PICTURE_PSNR = 30


class Verified(NamedTuple):
    """A candidate whose secret has come back from every picture that a receiver may get."""

    candidate: Candidate
    saved: Saved
    recovery: Recovery


class Hidden(NamedTuple):
    """A finished container."""

    saved: Saved
    scheme: Scheme
    recovery: Recovery
    outlasts: str | None
    """The spec of the attack that the secret was seen to survive."""

    def caveats(self) -> Iterator[str]:
        """Yields a remark if the secret does not survive all that the manual promises."""
        if specs := " or ".join(self.recovery.missed_attacks):
            yield f"in this cover the {self.recovery.kind} cannot be made to outlast {specs}"


class Unverified(StegoError):
    """A researcher's own nets have made a container, and cannot read it back."""

    container: Image.Image


class PreparedCover:
    """A cover with the writers that have analysed it, so that further secrets take less time.

    All of its secrets must have the same strength and key.
    """

    def __init__(self, destination: Destination) -> None:
        self.destination = destination
        self._writers: dict[object, Writer] = {}

    def writer(
        self, scheme: Scheme, requirements: Requirements, strength: Strength, key: str | None
    ) -> Writer:
        purpose = scheme, requirements.channel.spec, requirements.preferred
        if purpose not in self._writers:
            self._writers[purpose] = scheme.writer(requirements, strength, key)
        return self._writers[purpose]


def attempt(scheme: Scheme, writer: Writer, secret: Secret) -> Verified | Lost | NoRoom:
    """Returns the writer's first candidate whose secret comes back, or else how it failed."""
    read_blindly = partial(scheme.reader.read_back, secret=secret, key=writer.key)
    lost = None
    for candidate in writer.candidates(secret):
        saved = writer.channel.saved(candidate.container)
        read_back: ReadBack = read_blindly
        if not isinstance(candidate, CheckedCandidate):
            recovery = writer.channel.recovery(saved, read_blindly)
        elif candidate.is_proven:
            read_back = candidate.read_back
            recovery = read_back(saved.image)
        else:
            read_back = candidate.read_back
            recovery = writer.channel.recovery(saved, read_back)
            if recovery and writer.requirements.warn_if_missed:
                candidate.begin_trials()
            # Whatever the writer's own test says, the file is read once as a receiver reads it.
            if recovery and not read_blindly(saved.image):
                recovery = None
        if recovery:
            return Verified(candidate, saved, recovery)
        lost = Lost(saved, read_back)
    return NoRoom(writer) if lost is None or writer.is_limited_by_room(secret) else lost


@dataclass(frozen=True)
class Hiding:
    """A secret, how it is to be hidden, and the models that may hide it, the faintest first."""

    secret: Secret
    strength: Strength
    key: str | None
    survive: str | None
    """The spec that the user has asked the container to survive, if any."""
    schemes: Sequence[Scheme]
    is_named: bool
    """Whether the user has asked for the model. Then `schemes` has only that one."""
    device: str

    @classmethod
    def checked(
        cls,
        secret: Secret,
        strength: Strength,
        key: str | None,
        survive: str | None,
        named: Scheme | None = None,
        device: str = "auto",
    ) -> "Hiding":
        """Makes one, and refuses what cannot be honoured before any cover is read."""
        attacks_of(survive)
        strength = as_strength(strength)
        if named:
            schemes, secret = [named], named.as_named(secret)
        else:
            schemes = list(catalog.writers(secret.kind, device))
        schemes[0].check(strength, key)
        schemes[0].check_secret(secret, key)
        count = schemes[0].picture_count
        if isinstance(secret, Picture) and len(secret.images) != count:
            hider = "this model" if named else "a shipped model"
            raise InputError(
                f"{hider} hides {counted(count, 'picture')} in a cover, not {len(secret.images)}"
            )
        return cls(secret, strength, key, survive, schemes, bool(named), device)

    @WITHOUT_BLAS_THREADS
    def into(
        self, cover: PreparedCover, saved_as: str = "", has_own_quality: bool = False
    ) -> Hidden:
        """Hides the secret in a cover, or raises an error that names the ways out.

        The last two arguments only word that error: the name of the container's file format, and
        whether the user has chosen its quality.
        """
        for requirements in self._requirements(cover.destination):
            result = self._best_attempt(cover, requirements)
            if isinstance(result, Hidden):
                return result
            failures = result
        spec = requirements.channel.spec
        refusal = Refusal(self, cover.destination, spec, failures, saved_as, has_own_quality)
        raise self._error(refusal, requirements.is_guaranteed)

    def is_possible(self, destination: Destination) -> bool:
        """Whether `into` would succeed. No time is spent on a better picture, or on remarks."""
        cover = PreparedCover(destination)
        trials = (each.as_trial(MIN_PICTURE_PSNR + 1) for each in self._requirements(destination))
        return any(isinstance(self._best_attempt(cover, each), Hidden) for each in trials)

    def _requirements(self, destination: Destination) -> list[Requirements]:
        scheme = self.schemes[0]
        named = scheme.format if self.is_named else None
        is_shipped = bool(catalog.versions_of(scheme.name))
        return resolve_requirements(self.secret, destination, self.survive, named, is_shipped)

    def _best_attempt(
        self, cover: PreparedCover, requirements: Requirements
    ) -> Hidden | list[Failure]:
        """Tries each model until one holds the secret well.

        If none holds a picture well, the clearest picture is returned. If none holds the secret at
        all, each model's failure is.
        """
        pictures: list[Hidden] = []
        failures: list[Failure] = []
        for scheme in fitting(self.schemes, cover.destination.cover.size):
            writer = cover.writer(scheme, requirements, self.strength, self.key)
            result = attempt(scheme, writer, self.secret)
            if not isinstance(result, Verified):
                failures.append(result)
                continue
            missed_attacks = (
                result.candidate.missed_attacks() if requirements.warn_if_missed else ()
            )
            recovery = replace(result.recovery, missed_attacks=missed_attacks)
            hidden = Hidden(result.saved, scheme, recovery, requirements.channel.spec)
            psnr = recovery.psnr
            if psnr is None or psnr >= min(_GOOD_PICTURE_PSNR, requirements.enough_psnr):
                return hidden
            if self.is_named or psnr >= MIN_PICTURE_PSNR:
                pictures.append(hidden)
            else:
                failures.append(Blurred(scheme.name, psnr, MIN_PICTURE_PSNR))
        return max(pictures, key=lambda each: each.recovery.psnr or 0) if pictures else failures

    def _error(self, refusal: Refusal, is_guaranteed: bool) -> StegoError:
        """Chooses the error's class, and so the exit status: is the input at fault, or the job?"""
        advice = refusal.advice()
        has_defaults = not (self.survive or self.is_named)
        if refusal.is_too_large or (has_defaults and not refusal.is_lost_in_saving):
            return InputError.advising(advice)
        if is_guaranteed or refusal.is_lost_in_saving or not isinstance(refusal.main_failure, Lost):
            return StegoError.advising(advice)
        error = Unverified.advising(advice)
        error.container = refusal.main_failure.saved.container
        return error


def fitting(schemes: Sequence[Scheme], cover: Size) -> list[Scheme]:
    """Leaves out the schemes for which a cover is too small.

    The first always stays, since its writer says what is wrong with a cover too small for all.
    """
    first, *others = schemes
    return [first, *(each for each in others if min(cover) >= each.runtime.hnet_contract.min_side)]


def sturdier(scheme: Scheme, secret: Secret, strength: Strength) -> list[Remedy]:
    """Returns ways to make a secret survive more. Unlike a refusal's, they have not been tried."""
    remedies = [Remedy("strength", str(each)) for each in higher_strengths(scheme, strength)[:1]]
    if type(secret) is Text and scheme.holds(Mark(secret.value), key=None):
        remedies.append(Remedy("kind", Mark.kind))
    return remedies
