"""The views that a secret is written on: a fine one, and for a short secret a coarse one too."""

import math

from stego.formats.mark.v2.forms import Form
from stego.formats.mark.views import view_size
from stego.images.geometry import Size, scaled_size

MIN_SIDE = 128

_COARSE_PIXELS = 480 * 320
# Any closer in size, the two would be each other's noise.
_LEAST_RATIO = 3.2


def coarse_scale(size: Size) -> float:
    return math.sqrt(_COARSE_PIXELS / math.prod(size))


def layer_sizes(cover: Size, form: Form) -> list[Size]:
    fine, coarse = view_size(cover), scaled_size(cover, coarse_scale(cover))
    is_large = math.prod(fine) >= _LEAST_RATIO * _COARSE_PIXELS and min(coarse) >= MIN_SIDE
    return [fine, coarse] if form.is_short and is_large else [fine]
