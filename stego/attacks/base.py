"""What every attack has: settings with strengths to draw, a real form and a differentiable one."""

import zlib
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image
from pydantic import PlainSerializer, WrapValidator
from torch import Tensor

from stego.config.fields import ByKind, Int, Part, Positive
from stego.registry import ATTACKS
from stego.tensors import as_saved, constant_like

ImageT = TypeVar("ImageT", Image.Image, Tensor)


@dataclass(frozen=True)
class Attacked(Generic[ImageT]):
    """A container, or a batch of them, on its way. Only `image` reaches the revealing side."""

    image: ImageT
    cover: ImageT
    """Cropped and scaled as `image` is, for the attacks that put parts of it back."""
    margins: tuple[float, ...] = (0, 0, 0, 0)
    """What crops took from the left, top, right and bottom, in `image`'s pixels."""
    warp: NDArray[np.float64] = field(default_factory=lambda: np.eye(3))
    """The homography, (3, 3) or (N, 3, 3), from the container's (x, y, 1) to `image`'s.

    Pixel (0, 0) covers [0, 1) x [0, 1).
    """

    def with_image(self, image: ImageT) -> Self:
        return replace(self, image=image)

    def moved(
        self,
        image: ImageT,
        cover: ImageT,
        step: NDArray[np.float64],
        margins: tuple[float, ...] | None = None,
    ) -> Self:
        """Follows an attack whose homography is `step`. The margins stay unless given."""
        margins = self.margins if margins is None else margins
        return replace(self, image=image, cover=cover, margins=margins, warp=step @ self.warp)


AttackedImage = Attacked[Image.Image]
AttackedBatch = Attacked[Tensor]


class Attack(Part):
    spec_fields: ClassVar[tuple[str, ...]] = ()
    """The settings that follow the kind in a spec. Only the first must be given."""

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
    """Checks a strength: one value, or `[low, high]` to draw from evenly."""

    def both_ends(value: Any, handler: Any) -> Any:
        is_range = isinstance(value, list | tuple)
        try:
            low, high = handler(value if is_range else (value, value))
        except ValueError:
            pass
        else:
            if minimum <= low <= high <= maximum:
                return low, high
        wanted = f"[low, high], each a {noun}" if is_range else f"a {noun}"
        raise ValueError(f"should be {wanted} from {minimum} to {maximum}")

    return WrapValidator(both_ends)


_AS_WRITTEN = PlainSerializer(lambda ends: ends[0] if ends[0] == ends[1] else list(ends))

Range = Annotated[tuple[float, float], _AS_WRITTEN]
Share = Annotated[Range, within(0.01, 1)]
QualityRange = Annotated[tuple[Int, Int], within(1, 100, "whole number"), _AS_WRITTEN]


def draw_for_each(ends: Range, images: Tensor, random: Generator) -> Tensor:
    """Draws a strength for each image, as (N, 1, 1, 1)."""
    return constant_like(random.uniform(*ends, (len(images), 1, 1, 1)), images)


def draw_qualities(ends: QualityRange, count: int, random: Generator) -> list[int]:
    return [int(quality) for quality in random.integers(*ends, count, endpoint=True)]
