"""Attacks that scale the picture."""

from abc import abstractmethod
from typing import Annotated, Any, Literal

from numpy.random import Generator
from PIL import Image
from pydantic import PlainSerializer, PlainValidator

from stego.attacks.base import Attack, AttackedImage, Range, Side, draw_whole, within
from stego.attacks.limits import MAX_SCALE, Extent, check_pixel_limit
from stego.images.geometry import Size, scaled_size

Scale = Annotated[Range, within(0.01, MAX_SCALE)]

_FILTERS = {resampling.name.lower(): resampling for resampling in Image.Resampling}


def _filter_names(value: Any) -> tuple[str, ...]:
    names = tuple(map(str, value if isinstance(value, list | tuple) else [value]))
    if not names or not _FILTERS.keys() >= set(names):
        raise ValueError(f"should be one of {', '.join(_FILTERS)}")
    return names


_Filters = Annotated[
    tuple[str, ...],
    PlainValidator(_filter_names),
    PlainSerializer(lambda names: names[0] if len(names) == 1 else list(names)),
]


class ScalingAttack(Attack):
    def real(self, picture: AttackedImage, random: Generator) -> AttackedImage:
        return resized(picture, *self.draw(picture.size, random))

    @abstractmethod
    def draw(self, size: Size, random: Generator) -> tuple[Size, Image.Resampling]: ...


class ResizeAttack(ScalingAttack):
    spec_fields = ("scale", "filter")

    kind: Literal["resize"] = "resize"
    """Scales the picture."""
    scale: Scale = (0.5, 0.5)
    """What each side is multiplied by, from 0.01 to 4."""
    filter: _Filters = ("bicubic",)
    """`nearest`, `box`, `bilinear`, `hamming`, `bicubic` or `lanczos`, or a list to draw from."""

    def extent_after(self, extent: Extent) -> Extent:
        return extent.times(self.scale[1])

    def draw(self, size: Size, random: Generator) -> tuple[Size, Image.Resampling]:
        return scaled_size(size, random.uniform(*self.scale)), _FILTERS[random.choice(self.filter)]


class FitAttack(ScalingAttack):
    spec_fields = ("side", "filter")

    kind: Literal["fit"] = "fit"
    """Shrinks the picture to a long side, and never enlarges it."""
    side: Side = (1280, 1280)
    """In pixels, from 8 to 65535."""
    filter: _Filters = ("bicubic",)
    """As for `resize`."""

    def draw(self, size: Size, random: Generator) -> tuple[Size, Image.Resampling]:
        scale = min(1, draw_whole(self.side, random) / max(size))
        return scaled_size(size, scale), _FILTERS[random.choice(self.filter)]


class StretchAttack(ScalingAttack):
    spec_fields = ("factor",)

    kind: Literal["stretch"] = "stretch"
    """Scales the width or the height, by chance, with bicubic filtering."""
    factor: Annotated[Range, within(1 / MAX_SCALE, MAX_SCALE)] = (0.9, 1.1)
    """What the width or the height is multiplied by, from 0.25 to 4."""

    def extent_after(self, extent: Extent) -> Extent:
        # The other side stays, so a squeeze makes no room for a later enlargement.
        return extent.times(max(1, self.factor[1]))

    def draw(self, size: Size, random: Generator) -> tuple[Size, Image.Resampling]:
        width, height = scaled_size(size, random.uniform(*self.factor))
        stretched = (width, size[1]) if self.draw_is_across(random) else (size[0], height)
        return stretched, Image.Resampling.BICUBIC

    def draw_is_across(self, random: Generator) -> bool:
        return bool(random.integers(2))


def resized(picture: AttackedImage, size: Size, resampling: Image.Resampling) -> AttackedImage:
    check_pixel_limit(size)
    return picture.rescaled(lambda image: image.resize(size, resampling), size)
