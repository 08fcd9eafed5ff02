"""What a small secret is made to outlast besides its channel, where the cover allows."""

import math
from typing import Any, NamedTuple

from stego.formats import promises
from stego.formats.coder import STRENGTHS, Request
from stego.formats.mark.v2.canvas import load_of
from stego.formats.mark.v2.forms import Form
from stego.formats.mark.v2.layers import layer_sizes

_SMALLEST_THUMBNAIL = "fit:320+jpeg:75"
# Apps' smaller sizes, each with its side, and the bits a chip that most covers hold there.
_SMALL_SIZES = (("sampled-768", 768, 0.025), ("fit:1080:bilinear+jpeg:70", 1080, 0.075))
# It costs 2.6 points of SSIMULACRA 2, and more would save few covers more.
MOST_GAIN = 1.15


class Hopes(NamedTuple):
    specs: tuple[str, ...] = ()
    """The gain is raised for these attacks, up to `most_gain`."""
    most_gain: float = MOST_GAIN
    are_promised: bool = False
    """Whether the user is told of each of `specs` that is missed."""
    may_take_middle_view: bool = False
    """Whether a middle view is tried, where the fine one misses some or has to show more."""
    edits: tuple[str, ...] = ()
    """The user is told of each of these that is missed. The gain is raised only for a trim."""
    is_faint: bool = True
    """If not, only the strongest container is tried, which tells soonest whether any holds."""


def hopes_for(request: Request[Any], form: Form) -> Hopes:
    secret, size = request.secret, request.channel.cover.size
    if request.is_trial:
        return Hopes(is_faint=False)
    if not promises.are_made_for(request.channel.spec):
        return Hopes()
    hopes = Hopes(edits=promises.promised_edits(secret))
    if specs := promises.promised_compressions(secret, size):
        return Hopes(specs, math.inf, True, promises.HALF_SIZE in specs, hopes.edits)
    if request.strength not in STRENGTHS[1:]:
        return hopes
    if form.is_mark:
        has_coarse_layer = len(layer_sizes(size, form)) > 1
        return hopes._replace(specs=(_SMALLEST_THUMBNAIL,)) if has_coarse_layer else hopes
    load = load_of(form, size)
    sizes = [spec for spec, side, most in _SMALL_SIZES if max(size) > side and load < most]
    return hopes._replace(specs=tuple(sizes[:1]))
