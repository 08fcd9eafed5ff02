"""Pictures as secrets: they come back more or less like the original."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from numpy.random import Generator
from PIL import Image
from torch import Tensor
from torch.nn import functional

from stego.attacks.base import AttackedImage
from stego.formats.coder import DEFAULT_STRENGTH, Coder, Received, Strength
from stego.images.difference import psnr
from stego.images.geometry import centre_square, whole_part
from stego.images.pixels import MID_GREY
from stego.lab.attacks.geometric import AttackedBatch
from stego.lab.data.holdout import Example
from stego.lab.data.samplers import SecretSampler
from stego.lab.metrics import Fidelity, compare
from stego.lab.nets.base import at_fixed_size, padded, scaled
from stego.lab.seeding import seeded
from stego.lab.tasks.base import Outcome, Result, Rnet, Task, Trial
from stego.lab.tensors import to_images, to_tensor
from stego.secrets import Picture


@dataclass(frozen=True)
class PictureOutcome(Outcome):
    secret: Image.Image

    def metrics(self) -> Fidelity:
        return compare(self.revealed, self.secret)

    def output_and_target(self) -> tuple[Tensor, Tensor]:
        return to_tensor(self.revealed), to_tensor(self.secret)

    def caption(self) -> str:
        return f"{psnr(self.revealed, self.secret):.1f} dB"


class PictureTask(Task[Coder[Any]]):
    name, default_sampler = "pictures", "batch"
    nets_remedy = "set model.kind to lattice, blocks, unet or hinet"
    shape_source = "data.image_size"
    units = "PSNR dB / SSIM"
    axes: ClassVar = {"psnr": ("Secret", "Secret PSNR (dB)")}

    def secret_shapes(self, side: int) -> list[tuple[int, ...]]:
        return [(3, side, side), (1, side, side)]

    def validation_secrets(self, sampler: SecretSampler, count: int, side: int) -> list[Example]:
        with seeded(0):
            secrets, labels = sampler.sample(count)
        return [
            Example(f"secret {index}", str(label), centre_square(image, side))
            for index, (image, label) in enumerate(zip(to_images(secrets), labels, strict=True))
        ]

    def reveal_batch(self, rnet: Rnet, attacked: AttackedBatch, secrets: Tensor) -> Tensor:
        contract = self.coder.runtime.rnet_contract
        images = at_fixed_size(contract, attacked.image)
        columns, rows = whole_part((images.shape[-1], images.shape[-2]), contract.size_multiple)
        revealed = rnet(padded(contract, images[..., :rows, :columns])).float()
        revealed = scaled(revealed[..., :rows, :columns], attacked.image.shape[-2:])
        if any(attacked.margins):
            left, top, right, bottom = attacked.whole_margins
            sides = (left, right, top, bottom)
            # Add first, then cut: after a crop of a page, a cut may be wider than the picture.
            revealed = functional.pad(revealed, [max(0, s) for s in sides], value=MID_GREY[0] / 255)
            revealed = functional.pad(revealed, [min(0, s) for s in sides])
        return scaled(revealed, secrets.shape[-2:])

    def sent(self, cover: Example, photo: Example, strength: Strength, random: Generator) -> Trial:
        container = self.container(cover.image, photo.image, strength)
        outcome_of = partial(self._outcome, cover=cover.image, secret=photo.image)
        return Trial(
            cover, photo, container, outcome_of, True, self.coder.can_tell, container is cover.image
        )

    def container(self, cover: Image.Image, photo: Image.Image, strength: Strength) -> Image.Image:
        """A cover that has no room is scored all the same, with nothing in it."""
        return self.hidden(cover, Picture(photo), strength) or cover

    def _outcome(self, received: AttackedImage, cover: Image.Image, secret: Image.Image) -> Outcome:
        found = self._read(received.image)
        if not isinstance(found, Picture):
            grey = Image.new("RGB", secret.size, MID_GREY)
            return PictureOutcome(received.image, grey, False, secret)
        aligned = self.coder.aligned(found.value, secret.size, cover.size, received.whole_margins)
        return PictureOutcome(received.image, aligned, True, secret)

    def timed_jobs(
        self, cover: Image.Image, photo: Image.Image
    ) -> tuple[Callable[[], Image.Image], Callable[[Image.Image], object]]:
        return partial(self.container, cover, photo, DEFAULT_STRENGTH), self._read

    def _read(self, image: Image.Image) -> object:
        return next(self.coder.read(Received(image), self.key))

    @staticmethod
    def cell(metrics: Result, images: int) -> str:
        lost = lost_in(metrics, images)
        if lost == images:
            return "nothing found"
        return f"{metrics['psnr']:.2f} / {metrics['ssim']:.3f}" + (f", {lost} lost" if lost else "")


def lost_in(metrics: Result, images: int) -> int:
    return 0 if metrics.get("found") is None else int(images - metrics["found"])
