"""What a small secret is made to outlast besides its channel, where the cover allows."""

import math
from typing import Any, NamedTuple

from stego.attacks.app_chains import CHAT
from stego.formats.coder import STRENGTHS, Request
from stego.formats.mark.v2.canvas import load_of
from stego.formats.mark.v2.forms import Form
from stego.formats.mark.v2.layers import LEAST_SIDE, layer_sizes
from stego.secrets import Text

_STURDY_TEXT_BYTES = 94
_THUMBNAIL = "fit:320+jpeg:75"
# Apps' smaller sizes, each with its side, and the bits a chip that most covers hold there.
_SMALL_SIZES = (("sampled-768", 768, 0.025), ("fit:1080:bilinear+jpeg:70", 1080, 0.075))
# It costs 2.6 points of SSIMULACRA 2, and more would save few covers more.
MOST_GAIN = 1.15


class Hopes(NamedTuple):
    specs: tuple[str, ...] = ()
    most_gain: float = MOST_GAIN
    are_promised: bool = False
    """Then the user is told of one that is missed."""
    on_middle_view: tuple[str, ...] = ()
    """What a middle view must outlast, to be taken where the fine one would have to show more."""


def hopes_for(request: Request[Any], form: Form) -> Hopes:
    secret, size = request.secret, request.channel.cover.size
    if request.channel.spec not in (None, CHAT):
        return Hopes()
    if type(secret) is Text and len(secret.value.encode()) <= _STURDY_TEXT_BYTES:
        halved = ["resize:0.5+jpeg:70"] * (min(size) >= 2 * LEAST_SIDE)
        smallest = [f"resize:{LEAST_SIDE / min(size):.3g}"] * (min(size) > LEAST_SIDE)
        specs = (*halved, *smallest, "jpeg:50")
        return Hopes(specs, math.inf, True, (*specs, "crop:0.5+jpeg:80") * bool(halved))
    if request.strength not in STRENGTHS[1:]:
        return Hopes()
    if form.is_mark:
        return Hopes((_THUMBNAIL,) * (len(layer_sizes(size, form)) > 1))
    load = load_of(form, size)
    return Hopes(tuple(x for x, side, most in _SMALL_SIZES if max(size) > side and load < most)[:1])
