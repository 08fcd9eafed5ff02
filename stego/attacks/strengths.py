"""An attack's strength: one value, or `[low, high]` to draw from evenly."""

from typing import Annotated, Any

from numpy.random import Generator
from pydantic import PlainSerializer, WrapValidator
from torch import Tensor

from stego.config.fields import Whole
from stego.tensors import constant_like


def within(least: float, most: float, noun: str = "number") -> WrapValidator:
    def both_ends(value: Any, handler: Any) -> Any:
        is_range = isinstance(value, list | tuple)
        try:
            low, high = handler(value if is_range else (value, value))
        except ValueError:
            pass
        else:
            if least <= low <= high <= most:
                return low, high
        wanted = f"[low, high], each a {noun}" if is_range else f"a {noun}"
        raise ValueError(f"should be {wanted} from {least} to {most}")

    return WrapValidator(both_ends)


_AS_WRITTEN = PlainSerializer(lambda ends: ends[0] if ends[0] == ends[1] else list(ends))

Range = Annotated[tuple[float, float], _AS_WRITTEN]
Share = Annotated[Range, within(0.01, 1)]
Quality = Annotated[tuple[Whole, Whole], within(1, 100, "whole number"), _AS_WRITTEN]


def draw_for_each(ends: Range, images: Tensor, random: Generator) -> Tensor:
    """(N, 1, 1, 1): a strength for each image."""
    return constant_like(random.uniform(*ends, (len(images), 1, 1, 1)), images)


def draw_qualities(ends: Quality, count: int, random: Generator) -> list[int]:
    return [int(quality) for quality in random.integers(*ends, count, endpoint=True)]
