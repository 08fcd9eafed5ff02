"""The worst cases of an attack, at which a promise about it is tried.

Scoring meets an attack at one seeded draw. A user's crop may lie anywhere, though, and a tilt may
go either way. So each attack that leaves something open is spelt out here as attacks that do not.
"""

import math
from itertools import product

import numpy as np
from numpy.random import Generator
from pydantic import BaseModel

from stego.attacks.base import Attack, range_fields
from stego.attacks.camera import CameraAttack
from stego.attacks.chain import ChainAttack
from stego.attacks.codecs import JpegAttack, VideoCodecAttack, WebpAttack
from stego.attacks.filters import BlurAttack, MedianAttack
from stego.attacks.geometric import CropAttack, PerspectiveAttack, RotateAttack
from stego.attacks.overlays import CaptionAttack
from stego.attacks.patching import CropoutAttack, DropoutAttack
from stego.attacks.photometric import HueAttack, NoiseAttack
from stego.attacks.scaling import StretchAttack
from stego.images.geometry import Box, Size
from stego.images.homographies import Homography, corners_moved

MOST_CASES = 52
"""Of one chain. Its steps' cases multiply, and each takes a reading."""

# A crop is also tried this much wider, and this much taller, than the picture's proportions.
# For half the area, that gives the top half and the left half.
_CROP_ELONGATION = 2
_MOST_PLACES_A_SIDE = 4
# Between two quarter turns, a turn loses the most of the corners.
_WORST_ANGLES = (-135, -45, 45, 135)
# The way that each corner moves, clockwise from the top left: all inwards, all outwards, and a
# picture that leans back or to the side.
_CORNER_MOVES = (
    ((1, 1), (-1, 1), (-1, -1), (1, -1)),
    ((-1, -1), (1, -1), (1, 1), (-1, 1)),
    ((1, 1), (-1, 1), (1, 1), (-1, 1)),
    ((1, 1), (1, -1), (1, 1), (1, -1)),
)

_Edges = tuple[float, float, float, float]
"""A box's left, top, right and bottom, as shares of the picture's sides."""


class _Placed(BaseModel):
    """An attack whose box is given, and not drawn."""

    edges: _Edges

    def draw_box(self, size: Size, random: Generator) -> Box:
        left, top, right, bottom = np.rint(np.multiply(self.edges, size * 2)).astype(int).tolist()
        left, top = min(left, size[0] - 1), min(top, size[1] - 1)
        return left, top, max(right, left + 1), max(bottom, top + 1)


class PlacedCrop(_Placed, CropAttack):
    pass


class _PlacedCropout(_Placed, CropoutAttack):
    pass


class _PlacedCaption(_Placed, CaptionAttack):
    pass


class _AxisStretch(StretchAttack):
    is_across: bool

    def draw_is_across(self, random: Generator) -> bool:
        return self.is_across


class _FixedPerspective(PerspectiveAttack):
    moves: tuple[tuple[int, int], ...]

    def draw(self, size: Size, random: Generator) -> Homography:
        return corners_moved(self.shift[1] * np.array(self.moves, float), size)


def worst_cases(chain: ChainAttack, size: Size) -> list[ChainAttack]:
    """Returns the chain's worst cases in a picture of `size`, or itself if it has no others."""
    choices = [_cases_of(step, size) for step in chain.steps]
    if math.prod(map(len, choices)) <= MOST_CASES:
        combinations = list(product(*choices))
    else:
        combinations = _sample(choices)
    return [chain.model_copy(update={"steps": steps}) for steps in combinations]


def _sample(choices: list[list[Attack]]) -> list[tuple[Attack, ...]]:
    """Returns combinations in which each step meets each of its cases about equally often."""
    random = np.random.default_rng(0)
    columns = [[each[n % len(each)] for n in random.permutation(MOST_CASES)] for each in choices]
    return list(zip(*columns, strict=True))


def _cases_of(step: Attack, size: Size) -> list[Attack]:
    match step:
        case CropAttack():
            return [PlacedCrop(edges=x) for x in _crop_boxes(step.keep[0], step.aspect, size)]
        case CropoutAttack():
            return [_PlacedCropout(edges=x) for x in _crop_boxes(step.keep[0], None, size)]
        case CaptionAttack():
            return [_PlacedCaption(edges=x) for x in _places(1, step.height[1])]
        case StretchAttack():
            cases = product(dict.fromkeys(step.factor), (True, False))
            return [_AxisStretch(factor=(x, x), is_across=is_across) for x, is_across in cases]
        case PerspectiveAttack():
            return [_FixedPerspective(shift=step.shift, moves=x) for x in _CORNER_MOVES]
    values = {name: _worst_values(step, *getattr(step, name)) for name in range_fields(step)}
    return [
        step.model_copy(update={name: (x, x) for name, x in zip(values, each, strict=True)})
        for each in product(*values.values())
    ]


def _worst_values(step: Attack, low: float, high: float) -> list[float]:
    """Returns the values at which one of the step's ranges is tried."""
    match step:
        case JpegAttack() | WebpAttack() | DropoutAttack():
            values = [low]
        case BlurAttack() | MedianAttack() | NoiseAttack() | VideoCodecAttack():
            values = [high]
        case RotateAttack() | HueAttack() | CameraAttack() if low == high:
            values = [low, -low]
        case RotateAttack():
            values = [*(angle for angle in _WORST_ANGLES if low < angle < high), low, high]
        case _:
            values = [low, high]
    return list(dict.fromkeys(values))


def _crop_boxes(keep: float, aspect: float | None, size: Size) -> list[_Edges]:
    """Returns boxes with the share `keep` of the area: tall ones, wide ones, and those between."""
    if aspect is None:
        elongations = [1 / _CROP_ELONGATION, _CROP_ELONGATION, 1]
    else:
        elongations = [ratio * size[1] / size[0] for ratio in (1 / aspect, aspect, 1)]
    # No box is wider or taller than the picture.
    widths = dict.fromkeys(min(1, max(keep, math.sqrt(keep * each))) for each in elongations)
    return [box for width in widths for box in _places(width, keep / width)]


def _places(width: float, height: float) -> list[_Edges]:
    """Returns a box of these shares at each edge and corner, in the middle, and evenly between."""

    def starts(side: float) -> list[float]:
        # Where their number allows, neighbours overlap by half.
        count = min(_MOST_PLACES_A_SIDE, 1 + math.ceil(round(2 * (1 - side) / side, 6)))
        return [float(x) for x in np.linspace(0, 1 - side, count)]

    corners = [*product(starts(width), starts(height)), ((1 - width) / 2, (1 - height) / 2)]
    return [(x, y, x + width, y + height) for x, y in dict.fromkeys(corners)]
