"""Pictures as secrets: they come back more or less like the original."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from numpy.random import Generator
from PIL import Image
from torch import Tensor

from stego.attacks.base import AttackedImage
from stego.formats.base import DEFAULT_STRENGTH, ReceivedPhoto, Strength
from stego.images.difference import psnr
from stego.images.pixels import MID_GREY
from stego.lab.data.holdout import Example
from stego.lab.metrics import Fidelity, compare
from stego.lab.scorers.base import Outcome, Result, Scorer, Trial
from stego.lab.tensors import to_tensor
from stego.secrets import File, Picture


@dataclass(frozen=True)
class PictureOutcome(Outcome):
    secret: Image.Image

    def metrics(self) -> Fidelity:
        return compare(self.revealed, self.secret)

    def output_and_target(self) -> tuple[Tensor, Tensor]:
        return to_tensor(self.revealed), to_tensor(self.secret)

    def caption(self) -> str:
        return f"{psnr(self.revealed, self.secret):.1f} dB"


class PictureScorer(Scorer):
    name = "pictures"
    units = "PSNR dB / SSIM"
    axes: ClassVar = {"psnr": ("Secret", "Secret PSNR (dB)")}

    def sent(self, cover: Example, photo: Example, strength: Strength, random: Generator) -> Trial:
        container = self.container(cover.image, photo.image, strength)
        outcome_of = partial(self._outcome, cover=cover.image, secret=photo.image)
        return Trial(
            cover,
            photo,
            container,
            outcome_of,
            True,
            self.scheme.format.can_tell,
            container is cover.image,
        )

    def container(self, cover: Image.Image, photo: Image.Image, strength: Strength) -> Image.Image:
        """A cover that has no room is scored all the same, with nothing in it."""
        return self.hidden(cover, Picture(photo), strength) or cover

    def _outcome(self, received: AttackedImage, cover: Image.Image, secret: Image.Image) -> Outcome:
        found = self._read(received.image)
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
        return partial(self.container, cover, photo, DEFAULT_STRENGTH), self._read

    def _read(self, image: Image.Image) -> object:
        return next(self.scheme.reader.read(ReceivedPhoto(image), self.key))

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
