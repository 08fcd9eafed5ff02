"""The views that a secret is written on: a fine one, and for a short secret a coarse one too.

A short text in a photo too small for both may be on a middle view instead.
"""

from stego.formats.mark.v2.forms import Form
from stego.formats.mark.views import view_size
from stego.images.geometry import Size, scaled_size

MIN_SIDE = 128
LEAST_SIDE = 256
"""A view is not made to be shrunk below this."""

# Of a view of 480 pixels, a third less is left in a thumbnail, for the same visibility.
_COARSE_SIDE = 320
# A smaller view outlasts a thumbnail by itself, and has no strength to spare.
_LEAST_RATIO = 3
_MIDDLE_SIDE, _MOST_MIDDLE_SCALE = 512, 0.8


def coarse_scale(size: Size) -> float:
    return max(_COARSE_SIDE / max(size), MIN_SIDE / min(size))


def layer_sizes(cover: Size, form: Form) -> list[Size]:
    fine, coarse = view_size(cover), scaled_size(cover, coarse_scale(cover))
    return [fine, coarse] if form.is_short and fine[0] >= _LEAST_RATIO * coarse[0] else [fine]


def middle_scale(size: Size) -> float | None:
    """Returns None for a photo that is large enough for a coarse view."""
    return _MIDDLE_SIDE / max(size) if max(size) < _LEAST_RATIO * _COARSE_SIDE else None


def middle_size(cover: Size) -> Size | None:
    scale = middle_scale(cover)
    if scale and scale <= _MOST_MIDDLE_SCALE and scale * min(cover) >= LEAST_SIDE:
        return scaled_size(cover, scale)
    return None
