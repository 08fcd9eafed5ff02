"""Taking off a secret that lies where a new one of the same key will: their chips would cancel."""

from PIL import Image

from stego.formats.coder import DEFAULT_STRENGTH, Received
from stego.formats.mark.search.tiles import may_lie_in_place
from stego.formats.mark.v2.canvas import Canvas
from stego.formats.mark.v2.frame import Frame
from stego.formats.mark.v2.layers import layer_sizes, middle_size
from stego.formats.mark.v2.pattern import Pattern
from stego.formats.mark.v2.placing import Placings
from stego.formats.mark.v2.reading import Header, Headers, Reading
from stego.formats.mark.views import view_of
from stego.images.geometry import Size
from stego.runtime.contract import Runtime


def without_secret(
    runtime: Runtime, pattern: Pattern, cover: Image.Image, is_mark: bool
) -> Image.Image:
    """A mark only replaces a mark, and any other secret only such a one."""
    middle = None if is_mark else middle_size(cover.size)
    for size in dict.fromkeys([None, middle]):
        if not may_lie_in_place(view := view_of(cover, size), pattern.pilots):
            continue
        placed = Placings(runtime, Received(view), pattern.pilots).unmoved()
        for header in Headers(pattern, placed).clear():
            reading = Reading(pattern, placed, header)
            is_replaced = header.tiles == (0, 0) and header.form.is_mark == is_mark
            is_there = is_replaced and reading.could_decode(header.deviations)
            if is_there and (frame := pattern.keys.decoded(header.form, reading.bit_logits())):
                return _erased(runtime, pattern, cover, frame, size)
    return cover


def _erased(
    runtime: Runtime, pattern: Pattern, cover: Image.Image, frame: Frame, middle: Size | None
) -> Image.Image:
    """Each layer by itself, since the cover may have lost more of one."""
    for number, size in enumerate([middle] if middle else layer_sizes(cover.size, frame.form)):

        def is_marked(image: Image.Image, size: Size = size) -> bool:
            placed = Placings(runtime, Received(view_of(image, size)), pattern.pilots).unmoved()
            reading = Reading(pattern, placed, Header(frame.form, (0, 0), 0))
            return bool(reading.agreement(frame.word).sum() > 0)

        canvas = Canvas(runtime, cover, pattern, frame.form, DEFAULT_STRENGTH, middle)
        cover = canvas.change(frame.word, frame, only_layer=number).erased(is_marked)
    return cover
