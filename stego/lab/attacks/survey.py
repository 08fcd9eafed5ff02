"""Finds the sizes that an attack can leave, so that its compiled form can keep to one of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from stego.attacks.base import Attack, range_fields
from stego.attacks.filters import BlurAttack
from stego.attacks.overlays import PageAttack
from stego.attacks.regeneration import VaeAttack
from stego.images.geometry import Size, padded_size
from stego.lab.attacks.differentiable import StepShapes, TensorAttack, steps_of
from stego.lab.attacks.photometric import reach_of

_DRAWS = 64
# The slack of a canvas covers the rare size that no draw has met.
_CANVAS_MULTIPLE = 16


class Survey(NamedTuple):
    shapes: list[StepShapes]
    """For each of the attack's steps."""
    sizes: set[Size]
    """A sample of the sizes that the whole attack leaves."""


def survey(variants: Sequence[Attack], size: Size) -> Survey:
    """Tries the real attack on blank pictures. `variants` are its forms in a run's phases."""
    random, sizes, shapes = np.random.default_rng(0), {size}, []
    for steps in zip(*map(steps_of, variants), strict=True):
        widest = _widest(steps)
        # These keep the size, and may be slow.
        if not isinstance(widest, VaeAttack | TensorAttack):
            given, largest = sorted(sizes), _at_high_ends(widest)
            trials = [(widest, given[random.integers(len(given))]) for _ in range(_DRAWS)]
            trials += [(widest, each) for each in given]
            trials += [(largest, max(given, key=lambda x: x[axis])) for axis in (0, 1) * 4]
            sizes = {_size_after(step, each, int(random.integers(2**62))) for step, each in trials}
        bounds = max(width for width, _ in sizes), max(height for _, height in sizes)
        # A page has one size, but the picture that is pasted into it does not.
        is_varied = len(sizes) > 1 or isinstance(widest, PageAttack)
        canvas = padded_size(bounds, _CANVAS_MULTIPLE) if is_varied else None
        shapes.append(StepShapes(canvas, reach_of(widest) if isinstance(widest, BlurAttack) else 0))
    return Survey(shapes, sizes)


def _size_after(step: Attack, size: Size, seed: int) -> Size:
    blank = Image.new("RGB", size)
    return step.on_image(blank, blank, seed).size


def _widest(variants: Sequence[Attack]) -> Attack:
    """Returns the attack whose ranges span those of all its variants."""
    ranges = {}
    for name in range_fields(variants[0]):
        lows, highs = zip(*(getattr(variant, name) for variant in variants), strict=True)
        ranges[name] = min(lows), max(highs)
    return variants[0].model_copy(update=ranges)


def _at_high_ends(attack: Attack) -> Attack:
    ranges = {name: (getattr(attack, name)[1],) * 2 for name in range_fields(attack)}
    return attack.model_copy(update=ranges)
