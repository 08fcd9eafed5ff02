"""What every attack has: settings with strengths to draw, a real form and a differentiable one."""

import zlib
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image
from pydantic import PlainSerializer, WrapValidator
from torch import Tensor

from stego.attacks.homographies import Homography, shift
from stego.attacks.limits import Extent
from stego.config.fields import ByKind, Int, Part, Positive
from stego.images.geometry import Box, Size
from stego.registry import ATTACKS
from stego.tensors import as_saved, constant_like

ImageT = TypeVar("ImageT", Image.Image, Tensor)


@dataclass(frozen=True)
class Attacked(Generic[ImageT]):
    """A container, or a batch of them, on its way. Only `image` reaches the revealing side."""

    image: ImageT
    cover: ImageT
    """Moved as `image` is, for the attacks that put parts of it back."""
    margins: tuple[float, ...] = (0, 0, 0, 0)
    """What crops took from the left, top, right and bottom, in `image`'s pixels.

    What was added around the container counts as negative.
    """
    warp: Homography = field(default_factory=lambda: np.eye(3))
    """The homography, (3, 3) or (N, 3, 3), from the container's (x, y, 1) to `image`'s.

    Pixel (0, 0) covers [0, 1) x [0, 1).
    """

    @property
    def size(self) -> Size:
        if isinstance(self.image, Tensor):
            return self.image.shape[-1], self.image.shape[-2]
        return self.image.size

    @property
    def whole_margins(self) -> Box:
        """The margins in whole pixels, which leave the container at least one each way."""
        left, top, right, bottom = map(round, self.margins)
        width, height = self.size
        return left, top, max(right, 1 - width - left), max(bottom, 1 - height - top)

    def with_image(self, image: ImageT) -> Self:
        return replace(self, image=image)

    def moved(
        self,
        image: ImageT,
        cover: ImageT,
        step: Homography,
        margins: tuple[float, ...] | None = None,
    ) -> Self:
        """Follows an attack whose homography is `step`. The margins stay unless given."""
        margins = self.margins if margins is None else margins
        return replace(self, image=image, cover=cover, margins=margins, warp=step @ self.warp)

    def reframed(self, image: ImageT, cover: ImageT, box: Box) -> Self:
        """Follows an attack that shows `box`, which may reach beyond the picture."""
        cut = (box[0], box[1], self.size[0] - box[2], self.size[1] - box[3])
        margins = tuple(margin + more for margin, more in zip(self.margins, cut, strict=True))
        return self.moved(image, cover, shift(-box[0], -box[1]), margins)


AttackedImage = Attacked[Image.Image]
AttackedBatch = Attacked[Tensor]


class Attack(Part):
    spec_fields: ClassVar[tuple[str, ...]] = ()
    """The settings that follow the kind in a spec. Only the first must be given."""
    is_built_in: ClassVar[bool] = True
    """If not, a spec may leave all settings out, and their values keep their case."""

    weight: Positive = 1.0
    """How often this attack is drawn, against the others' weights. One is drawn per batch."""

    def on_image(self, container: Image.Image, cover: Image.Image) -> AttackedImage:
        """Applies the real form. The cover seeds its chance, so all models meet the same attack."""
        random = np.random.default_rng(zlib.crc32(cover.tobytes()))
        return self.real(Attacked(container, cover), random)

    def on_batch(self, containers: Tensor, covers: Tensor) -> AttackedBatch:
        """Applies the differentiable form to (N, 3, H, W), with torch's global generator."""
        random = np.random.default_rng(int(torch.randint(2**62, ())))
        return self.differentiable(Attacked(as_saved(containers), covers), random)

    def extent_after(self, extent: Extent) -> Extent:
        """An attack that can enlarge a picture says so here, for the chain's limits."""
        return extent

    @abstractmethod
    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage: ...

    @abstractmethod
    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        """Takes and gives 8-bit values, as `real` does."""


AnyAttack = Annotated[Attack, ByKind(ATTACKS, "jpeg")]


class NoAttack(Attack):
    kind: Literal["none"] = "none"
    """Only the rounding to 8 bits, as in a PNG."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        return picture

    def differentiable(self, batch: AttackedBatch, random: Generator) -> AttackedBatch:
        return batch


def draw_attack(attacks: Sequence[Attack]) -> Attack:
    weights = torch.tensor([attack.weight for attack in attacks], dtype=torch.float64)
    return attacks[int(torch.multinomial(weights, 1))]


def within(minimum: float, maximum: float, noun: str = "number") -> WrapValidator:
    """Checks a strength: one value, or `[low, high]` or `low..high` to draw from evenly."""

    def both_ends(value: Any, handler: Any) -> Any:
        if isinstance(value, list | tuple):
            ends, wanted = value, f"[low, high], each a {noun}"
        elif isinstance(value, str) and ".." in value:
            ends, wanted = value.split(".."), f"low..high, each a {noun}"
        else:
            ends, wanted = (value, value), f"a {noun}"
        try:
            low, high = handler(ends)
        except ValueError:
            pass
        else:
            if minimum <= low <= high <= maximum:
                return low, high
        raise ValueError(f"should be {wanted} from {minimum} to {maximum}")

    return WrapValidator(both_ends)


_AS_WRITTEN = PlainSerializer(lambda ends: ends[0] if ends[0] == ends[1] else list(ends))

Range = Annotated[tuple[float, float], _AS_WRITTEN]
Share = Annotated[Range, within(0.01, 1)]
WholeRange = Annotated[tuple[Int, Int], _AS_WRITTEN]
QualityRange = Annotated[WholeRange, within(1, 100, "whole number")]


def draw_for_each(ends: Range, images: Tensor, random: Generator) -> Tensor:
    """Draws a strength for each image, as (N, 1, 1, 1)."""
    return constant_like(random.uniform(*ends, (len(images), 1, 1, 1)), images)


def draw_whole(ends: WholeRange, random: Generator) -> int:
    return int(random.integers(*ends, endpoint=True))


def draw_qualities(ends: QualityRange, count: int, random: Generator) -> list[int]:
    return [int(quality) for quality in random.integers(*ends, count, endpoint=True)]
