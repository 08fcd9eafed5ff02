"""mark-1: a strength for each photo, photos of any size, and blind reading."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain

from PIL import Image

from stego.attacks.app_chains import CHAT
from stego.attacks.channel import ReadBack
from stego.errors import InputError
from stego.formats.bits import BitCoder
from stego.formats.coder import STRENGTHS, Candidate, Finding, Received, Request, Strength
from stego.formats.mark.residual import Residual, gain_for
from stego.formats.mark.pilots import VIEW_TO_TILES
from stego.formats.mark.search.tiles import find_tiles, may_be_unmoved
from stego.formats.mark.v1 import frame as frames
from stego.formats.mark.v1.format import MIN_SIDE, layout
from stego.formats.mark.views import VIEW_SIDE, octaves, view_of
from stego.formats.mark_text import checked_mark
from stego.images.arrays import Array, as_rgb, net_input
from stego.images.difference import psnr
from stego.images.geometry import check_cover_side
from stego.images.writing import through_jpeg
from stego.secrets import Mark, Recovery, Text
from stego.signal.code import Bits, Logits
from stego.signal.long_code import information

# Each strength's visibility, and the PSNR that no photo may go below.
LIMITS = {"subtle": (0.68, 45), "normal": (1.35, 42), "strong": (2.7, 39)}

_PROMISED_QUALITY = 80
# A mark that JPEG wipes out, as on a flat colour, is raised by this much at a time.
_RAISE = 1.3
# The capacity that is left, against the frame's bits.
_WIDE_MARGIN = 2
_MOST_RAISES = 12


class MarkCoder(BitCoder):
    family, hides, remedy = "mark", (Mark,), "a shorter text or a larger cover"
    strengths, takes_psnr, has_own_code, needs_whole_photos = STRENGTHS, True, True, True

    def check_length(self, text: str, key: str | None) -> None:
        checked_mark(text)

    def encode(self, text: str, key: str | None) -> Bits:
        return frames.encode_frame(frames.pack_mark(text, key))

    def decode(self, readings: Iterable[Logits], key: str | None) -> Iterator[Finding]:
        return (Mark(x) if isinstance(x, str) else x for x in frames.marks_in(readings, key))

    def write(self, request: Request[Text]) -> Iterator[Candidate]:
        """Yields ever stronger marks, of those that outlast a JPEG."""
        channel, frame = request.channel, frames.pack_mark(request.secret.value, request.key)
        check_cover_side(channel.cover.size, MIN_SIDE)
        bits = frames.encode_frame(frame)
        has_harsher_jpeg = channel.spec == CHAT or channel.has_plain_save
        canvas = _Canvas(self, self._unmarked(channel.cover, request.key), bits)
        for container in canvas.containers(request.strength):
            in_place = self._test_in_place(container, frame, bits)
            if has_harsher_jpeg or in_place(through_jpeg(container, _PROMISED_QUALITY)):
                # Any other attack may move the mark, and the search must then find it.
                yield Candidate(container, in_place if channel.spec in (None, CHAT) else None)

    def _test_in_place(self, container: Image.Image, frame: bytes, bits: Bits) -> ReadBack:
        """Rnet is spared a JPEG that is finer than one which has left a wide margin."""
        ample_psnr = math.inf

        def test(image: Image.Image) -> Recovery | None:
            nonlocal ample_psnr
            is_comparable = image.size == container.size and max(image.size) <= VIEW_SIDE
            if (left := psnr(as_rgb(image), container) if is_comparable else 0) < ample_psnr:
                if not frames.holds_frame(logits := self._logits_in_place(image), frame):
                    return None
                if left and information(logits, bits) > _WIDE_MARGIN * 8 * len(frame):
                    ample_psnr = left
            return Recovery(Mark.kind)

        return test

    def _unmarked(self, cover: Image.Image, key: str | None) -> Image.Image:
        """Takes off a mark that lies where the new one will: their bits would cancel."""
        view = view_of(cover)
        frame = may_be_unmoved(view, layout().pilots) and next(
            frames.frames_in(self._logits_in_place(view)), None
        )
        if not frame:
            return cover
        if frames.is_locked(frame, key):
            raise InputError(
                "it has a keyed mark of this model, which a new one would wipe; "
                "give that mark's key, or name no model"
            )
        bits = frames.encode_frame(frame)
        return _Canvas(self, cover, bits).change.erased(
            lambda image: float(self._logits_in_place(image) @ (bits - 0.5)) > 0
        )

    def write_bits(self, cover: Image.Image, bits: Bits, strength: Strength) -> Iterator[Candidate]:
        return map(Candidate, _Canvas(self, cover, bits).containers(strength))

    def read(self, photo: Received, key: str | None, is_quick: bool = False) -> Iterator[Finding]:
        """First as if it had not moved, which also reads pilots too faint for the search."""
        view = view_of(photo.rgb)
        if is_quick and not may_be_unmoved(view, layout().pilots):
            return
        evidence = self.evidence(view)
        moved = () if is_quick else self._searched(photo.rgb, evidence)
        yield from self.decode(chain([self.logits(evidence, VIEW_TO_TILES)], moved), key)

    def readings(self, photo: Received) -> Iterator[Logits]:
        yield from self._searched(photo.rgb)
        yield self._logits_in_place(photo.rgb)

    def _searched(self, photo: Image.Image, of_view: Array | None = None) -> Iterator[Logits]:
        for level, _, shortest_period in octaves(photo):
            is_view = level.size == photo.size and max(photo.size) <= VIEW_SIDE
            evidence = of_view if is_view and of_view is not None else self.evidence(level)
            for found in find_tiles(evidence[0, 0], layout().pilots, shortest_period):
                yield self.logits(evidence, found.to_tile)
                # For a photo that has other pictures around it.
                yield self.logits(evidence * found.weights(evidence.shape[2:]), found.to_tile)

    def _logits_in_place(self, image: Image.Image) -> Logits:
        return self.logits(self.evidence(view_of(image)), VIEW_TO_TILES)

    def evidence(self, image: Image.Image) -> Array:
        return self.runtime.run("evidence", self.padded(image))[0]

    def logits(self, evidence: Array, to_tile: Array) -> Logits:
        logits: Logits = self.runtime.run("logits", evidence, to_tile[None].astype("f"))[0][0]
        return logits

    def padded(self, image: Image.Image) -> Array:
        return net_input(image, self.runtime.rnet_contract.size_multiple)


class _Canvas:
    """A cover and its mark."""

    def __init__(self, coder: MarkCoder, cover: Image.Image, bits: Bits) -> None:
        check_cover_side(cover.size, MIN_SIDE)
        self._runtime, view = coder.runtime, view_of(cover)
        self._view = coder.padded(view)
        [self._residuals] = self._runtime.run("residual", self._view, bits[None].astype("f"))
        self.change = Residual(cover, 255 * self._residuals[0, 0, : view.height, : view.width])

    def containers(self, strength: Strength) -> Iterator[Image.Image]:
        """Yields ever stronger ones. The last has the least PSNR that is allowed."""
        gains, min_psnr = [math.inf], strength
        if isinstance(min_psnr, str):
            visibility, min_psnr = LIMITS[min_psnr]
            gain = gain_for(visibility, self._runtime, self._view, self._residuals)
            gains[:0] = [gain * _RAISE**raised for raised in range(_MOST_RAISES)]
        for gain in gains:
            container, is_strongest = self.change.container(gain, min_psnr)
            yield container
            if is_strongest:
                return
