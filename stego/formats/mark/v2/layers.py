"""The views that a secret is written on: a fine one, and for a short secret a coarse one too."""

from stego.formats.mark.v2.forms import Form
from stego.formats.mark.views import view_size
from stego.images.geometry import Size, scaled_size

MIN_SIDE = 128
LEAST_SIDE = 256
"""A view is not made to be shrunk below this."""

_COARSE_SIDE = 320
# A smaller view outlasts a thumbnail by itself, and has no strength to spare.
_LEAST_RATIO = 3


def coarse_scale(size: Size) -> float:
    return max(_COARSE_SIDE / max(size), MIN_SIDE / min(size))


def layer_sizes(cover: Size, form: Form) -> list[Size]:
    fine, coarse = view_size(cover), scaled_size(cover, coarse_scale(cover))
    return [fine, coarse] if form.is_short and fine[0] >= _LEAST_RATIO * coarse[0] else [fine]
