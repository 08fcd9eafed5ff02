"""What every attack has: settings, strengths to draw, and a record of what it has moved."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
from numpy.random import Generator
from PIL import Image
from pydantic import Field, PlainSerializer, WrapValidator

from stego.attacks.limits import Extent
from stego.config.fields import ByKind, Int, Part
from stego.images.arrays import checksum
from stego.images.geometry import Box, Size
from stego.images.homographies import Homography, scaling, shift
from stego.registry import ATTACKS

ImageT = TypeVar("ImageT", bound=Any)
Move = Callable[[ImageT], ImageT]


@dataclass(frozen=True)
class Attacked(Generic[ImageT]):
    """A container, or the lab's batch of them. Only `image` reaches the revealing side."""

    image: ImageT
    cover: ImageT | None = None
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
        if isinstance(self.image, Image.Image):
            return self.image.size
        return self.image.shape[-1], self.image.shape[-2]

    @property
    def whole_margins(self) -> Box:
        """The margins in whole pixels, which leave the container at least one each way."""
        left, top, right, bottom = map(round, self.margins)
        width, height = self.size
        return left, top, max(right, 1 - width - left), max(bottom, 1 - height - top)

    def with_image(self, image: ImageT) -> Self:
        return replace(self, image=image)

    def moved(
        self, move: Move[ImageT], step: Homography, margins: tuple[float, ...] | None = None
    ) -> Self:
        """Applies `move`, whose homography is `step`. The margins stay unless given."""
        cover = None if self.cover is None else move(self.cover)
        return type(self)(move(self.image), cover, margins or self.margins, step @ self.warp)

    def reframed(self, move: Move[ImageT], box: Box) -> Self:
        """For a `move` that shows `box`, which may reach beyond the picture."""
        cut = (box[0], box[1], self.size[0] - box[2], self.size[1] - box[3])
        return self.moved(move, shift(-box[0], -box[1]), tuple(np.add(self.margins, cut).tolist()))

    def rescaled(self, move: Move[ImageT], size: tuple[float, float]) -> Self:
        """For a `move` that stretches the whole picture to `size`."""
        step = scaling(self.size, size)
        return self.moved(move, step, tuple((self.margins * step.diagonal()[[0, 1] * 2]).tolist()))

    def mirrored(self, move: Move[ImageT]) -> Self:
        left, top, right, bottom = self.margins
        step = shift(self.size[0], 0) @ np.diag([-1, 1, 1])
        return self.moved(move, step, (right, top, left, bottom))


AttackedImage = Attacked[Image.Image]


class Attack(Part):
    spec_fields: ClassVar[tuple[str, ...]] = ()
    """The settings that follow the kind in a spec. Only the first must be given."""
    needs_spec_value: ClassVar[bool] = True
    is_built_in: ClassVar[bool] = True
    """If not, a spec may leave all settings out, and their values keep their case."""

    weight: Annotated[float, Field(ge=0)] = 1.0
    """How often it is drawn, against the others' weights; with 0, never. A batch draws one."""

    @property
    def needs_cover(self) -> bool:
        return False

    def on_image(
        self, container: Image.Image, cover: Image.Image, seed: int | None = None
    ) -> AttackedImage:
        """By default the cover seeds its chance, so that all models meet the same attack."""
        random = np.random.default_rng(checksum(cover) if seed is None else seed)
        return self.real(Attacked(container, cover if self.needs_cover else None), random)

    def extent_after(self, extent: Extent) -> Extent:
        """An attack that can enlarge a picture says so here, for the chain's limits."""
        return extent

    @abstractmethod
    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage: ...


AnyAttack = Annotated[Attack, ByKind(ATTACKS, "jpeg")]


class NoAttack(Attack):
    kind: Literal["none"] = "none"
    """Only the rounding to 8 bits, as in a PNG."""

    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        return picture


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
Side = Annotated[WholeRange, within(8, 65535, "whole number")]
QualityRange = Annotated[WholeRange, within(1, 100, "whole number")]


def range_fields(attack: Attack) -> list[str]:
    """Returns the names of the attack's settings that are ranges to draw from."""
    fields = type(attack).model_fields
    return [name for name, each in fields.items() if _AS_WRITTEN in each.metadata]


def draw_whole(ends: WholeRange, random: Generator) -> int:
    return int(random.integers(*ends, endpoint=True))
