"""The interface that validation, the evaluator and the report use for every kind of secret."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from PIL import Image
from torch import Tensor

from stego.attacks.app_chains import CHAT
from stego.attacks.base import Attack, AttackedImage
from stego.attacks.channel import Channel
from stego.errors import naming
from stego.formats.base import DEFAULT_STRENGTH, PSNR_STRENGTHS, Scheme, Strength
from stego.formats.bits import is_uncoded
from stego.formats.requirements import Destination, Requirements, resolve_requirements
from stego.hiding import Verified, attempt
from stego.images.arrays import checksum
from stego.images.formats import JPEG
from stego.images.writing import encode_as
from stego.lab.data.holdout import Example
from stego.lab.metrics import Metrics
from stego.lab.scorers.equal_psnr import at_psnr
from stego.registry import SCORERS
from stego.secrets import File, Secret, Text

Result = Mapping[str, Any]
"""What `stego evaluate --json` saves, or a part of it."""


@dataclass(frozen=True)
class Outcome(ABC):
    """What one attack left."""

    attacked: Image.Image
    revealed: Image.Image
    """A picture of what came back, at the size of the trial's secret."""
    is_found: bool

    @abstractmethod
    def metrics(self) -> Metrics: ...

    @abstractmethod
    def output_and_target(self) -> tuple[Tensor, Tensor]:
        """Returns what came back and what was hidden, as a loss takes them."""

    @abstractmethod
    def caption(self) -> str: ...

    def each(self) -> Sequence["Outcome"]:
        """Returns an outcome for each secret of the cover. Mostly there is only this one."""
        return [self]

    def p_value(self) -> float:
        """Returns the chance of such an outcome without the secret, where that is known."""
        return 1


@dataclass(frozen=True)
class Trial:
    """One cover and one secret, taken along the way that a user's file goes."""

    cover: Example
    secret: Example
    container: Image.Image
    outcome_of: Callable[[AttackedImage], Outcome]
    """Reveals any picture, and compares what it gives with the secret."""
    secret_is_photo: bool
    """If not, `secret` only illustrates what was hidden."""
    can_tell: bool
    """Whether the outcomes' `is_found` means anything."""
    is_refused: bool
    """Then the container is the cover."""
    hide_seconds: float = 0
    outcomes: Mapping[str, Outcome] = field(default_factory=dict)


@dataclass(frozen=True)
class Terms:
    """How each container of an evaluation is made."""

    survive: str | None = None
    psnr: float | None = None
    payload_bits: int | None = None
    keyed: bool = False
    quality: int | None = None
    """Of the JPEG that it is saved as."""
    is_raw: bool = False
    """Whether to score the nets' own bits, which training improves, even under a code."""


_PLAIN = Terms()
_KEY = "a few words"


class Scorer(ABC):
    """Scores one model on one kind of secret, and says how its figures are shown."""

    name: ClassVar[str]
    """What results call it."""
    units: ClassVar[str]
    """What `cell` shows."""
    axes: ClassVar[dict[str, tuple[str, str]]]
    """For each metric that is charted, what it measures and its axis's label. The first leads."""

    def __init__(self, scheme: Scheme, terms: Terms = _PLAIN) -> None:
        self.scheme, self.terms = scheme, terms

    def check(self, strength: Strength) -> None:
        self.scheme.check(strength, None)

    def trial(
        self,
        cover: Example,
        photo: Example,
        attacks: Mapping[str, Attack],
        strength: Strength,
        seed: int | None = None,
    ) -> Trial:
        """Hides `photo`, or a secret that follows from the seed or the cover, then attacks it."""
        psnr, (least, most) = self.terms.psnr, PSNR_STRENGTHS
        # A model that can aim at a PSNR then needs little scaling, which its nets never saw.
        if psnr and self.scheme.format.takes_psnr and strength == DEFAULT_STRENGTH:
            strength = min(most, max(least, psnr))
        with naming(cover.name):
            random = np.random.default_rng(checksum(cover.image) if seed is None else seed)
            sent = self.sent(cover, photo, strength, random)
            container = at_psnr(sent.container, cover.image, psnr) if psnr else sent.container
            container = Channel(cover.image, encode=self._encode).saved(container.copy()).image
            outcomes = {
                spec: sent.outcome_of(attack.on_image(container, cover.image))
                for spec, attack in attacks.items()
            }
        return replace(sent, container=container, outcomes=outcomes)

    @abstractmethod
    def sent(self, cover: Example, photo: Example, strength: Strength, random: Generator) -> Trial:
        """Returns a trial without outcomes."""

    @property
    def key(self) -> str | None:
        takes_one = self.scheme.format.key_effect and not is_uncoded(self.scheme)
        return _KEY if self.terms.keyed and takes_one else None

    def hidden(self, cover: Image.Image, secret: Secret, strength: Strength) -> Image.Image | None:
        """Hides as `hide` does. Returns None where that would refuse."""
        writer = self.scheme.writer(self._requirements(cover, secret), strength, self.key)
        if writer.has_one_candidate:
            # That container is scored whatever becomes of its secret, so it is not read back.
            return next(iter(writer.candidates(secret))).container
        result = attempt(self.scheme, writer, secret)
        return result.saved.container if isinstance(result, Verified) else None

    def _requirements(self, cover: Image.Image, secret: Secret) -> Requirements:
        """Only the formats that adapt their containers to an attack are told of it."""
        described = self.scheme.format
        spec = self.terms.survive if described.needs_whole_photos else None
        if described.adapts_rate:
            spec = self.terms.survive or CHAT
        return resolve_requirements(secret, Destination(cover, self._encode), spec, described)[0]

    @property
    def _encode(self) -> Callable[[Image.Image], bytes] | None:
        quality = self.terms.quality
        return partial(encode_as, JPEG, quality=quality) if quality else None

    def description(self) -> dict[str, Any]:
        """Returns what a result must say of the secrets."""
        return {}

    @abstractmethod
    def timed_jobs(
        self, cover: Image.Image, photo: Image.Image
    ) -> tuple[Callable[[], Image.Image], Callable[[Image.Image], object]]:
        """Returns a hiding and a revealing whose times do not depend on the nets' training."""

    @staticmethod
    @abstractmethod
    def cell(metrics: Result, images: int) -> str:
        """Formats an attack's metrics in short."""


def scorer_for(scheme: Scheme, terms: Terms = _PLAIN) -> Scorer:
    """A model of files hides pictures, unless it is given a number of bits."""
    hides_bits = terms.payload_bits and scheme.format.hides[0] is File
    return SCORERS[Text.kind if hides_bits else scheme.format.task](scheme, terms)


def scorer_named(name: str) -> type[Scorer]:
    return next(scorer for scorer in SCORERS.values() if scorer.name == name)
