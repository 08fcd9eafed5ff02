"""Pictures as secrets: they come back more or less like the original."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from typing import Any, ClassVar

import torch
from numpy.random import Generator
from PIL import Image
from torch import Tensor

from stego.attacks.base import AttackedImage
from stego.formats.base import DEFAULT_STRENGTH, Finding, ReceivedPhoto, Strength
from stego.images.difference import psnr
from stego.images.pixels import MID_GREY
from stego.lab.data.holdout import Example
from stego.lab.metrics import Fidelity, average, compare
from stego.lab.scorers.base import Outcome, Result, Scorer, Trial
from stego.lab.tensors import to_tensor
from stego.secrets import File, Picture


@dataclass(frozen=True)
class PictureOutcome(Outcome):
    secret: Image.Image
    further: tuple["PictureOutcome", ...] = ()
    """Those of the cover's other secrets, for nets that hide several."""

    def each(self) -> tuple["PictureOutcome", ...]:
        return self, *self.further

    def metrics(self) -> Fidelity:
        """Of several secrets, these are the means. `more` then has each one's, as `psnr_1`."""
        fidelities = [compare(each.revealed, each.secret) for each in self.each()]
        if not self.further:
            return fidelities[0]
        of_each = {
            f"{metric}_{number}": value
            for number, fidelity in enumerate(fidelities, start=1)
            for metric, value in fidelity.as_dict().items()
        }
        return replace(average(fidelities), more=of_each)

    def output_and_target(self) -> tuple[Tensor, Tensor]:
        outputs = torch.cat([to_tensor(each.revealed) for each in self.each()])
        return outputs, torch.cat([to_tensor(each.secret) for each in self.each()])

    def caption(self) -> str:
        return f"{psnr(self.revealed, self.secret):.1f} dB"


class PictureScorer(Scorer):
    name = "pictures"
    units = "PSNR dB / SSIM"
    axes: ClassVar = {"psnr": ("Secret", "Secret PSNR (dB)")}

    def sent(self, cover: Example, photo: Example, strength: Strength, random: Generator) -> Trial:
        secrets = self._enough([each.image for each in photo.each()])
        container = self.container(cover.image, secrets, strength)
        outcome_of = partial(self._outcome, cover=cover.image, secrets=secrets)
        return Trial(
            cover,
            photo,
            container,
            outcome_of,
            True,
            self.scheme.format.can_tell,
            container is cover.image,
        )

    def description(self) -> dict[str, Any]:
        return {"secrets": self.scheme.picture_count} if self.scheme.picture_count > 1 else {}

    def container(
        self, cover: Image.Image, secrets: Sequence[Image.Image], strength: Strength
    ) -> Image.Image:
        """A cover that has no room is scored all the same, with nothing in it."""
        return self.hidden(cover, Picture(secrets[0], tuple(secrets[1:])), strength) or cover

    def _enough(self, photos: Sequence[Image.Image]) -> list[Image.Image]:
        """Repeats photos to as many as the model hides, for a caller who has only one."""
        return list(islice(cycle(photos), self.scheme.picture_count))

    def _outcome(
        self, received: AttackedImage, cover: Image.Image, secrets: Sequence[Image.Image]
    ) -> Outcome:
        pairs = zip(self._read(received.image), secrets, strict=True)
        first, *further = (self._compared(x, secret, received, cover) for x, secret in pairs)
        return replace(first, further=tuple(further))

    def _compared(
        self, found: Finding, secret: Image.Image, received: AttackedImage, cover: Image.Image
    ) -> PictureOutcome:
        if not isinstance(found, Picture):
            grey = Image.new("RGB", secret.size, MID_GREY)
            return PictureOutcome(received.image, grey, False, secret)
        aligned = self.scheme.reader.aligned(
            found.value, secret.size, cover.size, received.whole_margins
        )
        return PictureOutcome(received.image, aligned, True, secret)

    def timed_jobs(
        self, cover: Image.Image, photo: Image.Image
    ) -> tuple[Callable[[], Image.Image], Callable[[Image.Image], object]]:
        return partial(self.container, cover, self._enough([photo]), DEFAULT_STRENGTH), self._read

    def _read(self, image: Image.Image) -> list[Finding]:
        findings = self.scheme.reader.read(ReceivedPhoto(image), self.key)
        return list(islice(findings, self.scheme.picture_count))

    @staticmethod
    def cell(metrics: Result, images: int) -> str:
        lost = lost_in(metrics, images)
        if lost == images:
            return "nothing found"
        return f"{metrics['psnr']:.2f} / {metrics['ssim']:.3f}" + (f", {lost} lost" if lost else "")


class FileScorer(PictureScorer):
    """A model of files is scored on the pictures that fit."""

    name = "files"

    def timed_jobs(
        self, cover: Image.Image, photo: Image.Image
    ) -> tuple[Callable[[], Image.Image], Callable[[Image.Image], object]]:
        hide = partial(self.hidden, cover, File(bytes(range(64))), DEFAULT_STRENGTH)
        return lambda: hide() or cover, self._read


def lost_in(metrics: Result, images: int) -> int:
    return 0 if metrics.get("found") is None else int(images - metrics["found"])
