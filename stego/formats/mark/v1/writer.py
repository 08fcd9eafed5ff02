"""mark-1's writer: raises the gain of Hnet's residual until the mark survives."""

import math
from collections.abc import Iterator
from functools import cached_property

from PIL import Image

from stego.errors import InputError
from stego.formats.base import Candidate, CheckedCandidate, Strength, Writer
from stego.formats.mark.strength import StrengthLimits, gain_for
from stego.formats.mark.survey import Survey
from stego.formats.mark.v1.format import MIN_SIDE, layout
from stego.formats.mark.v1.frame import encode_frame, frames_in, holds_frame, is_locked, pack_mark
from stego.formats.mark.v1.reader import Mark1Reader
from stego.formats.mark.views import VIEW_SIDE, view_of
from stego.formats.requirements import PLAIN_JPEG_QUALITY
from stego.images.arrays import as_rgb, net_input
from stego.images.difference import psnr
from stego.images.geometry import check_cover_side
from stego.images.writing import through_jpeg
from stego.runtime.contract import Runtime
from stego.secrets import Mark, Recovery, Secret
from stego.signal.code import Bits
from stego.signal.long_code import information
from stego.signal.residual import Residual

LIMITS = {
    "subtle": StrengthLimits(visibility=0.68, min_psnr=45),
    "normal": StrengthLimits(visibility=1.35, min_psnr=42),
    "strong": StrengthLimits(visibility=2.7, min_psnr=39),
}

# If a JPEG wipes the mark out, as on a flat colour, the gain is raised by this factor at a time.
_GAIN_STEP = 1.3
_MAX_GAIN_STEPS = 12
# A picture passes easily if the capacity that is left is this many times the frame's bits.
_WIDE_MARGIN = 2


class Mark1Writer(Writer):
    def candidates(self, secret: Secret) -> Iterator[Candidate]:
        """Yields ever stronger containers, and leaves out those that a plain JPEG would wipe."""
        frame = pack_mark(str(secret.value), self.key)
        embedder = TileEmbedder(self.runtime, self._unmarked_cover, encode_frame(frame))
        for container in embedder.containers(self.strength):
            unmoved = _UnmovedCandidate(container, Mark1Reader(self.runtime), frame)
            if self.requirements.includes_harsh_jpeg or unmoved.read_back(
                through_jpeg(container, PLAIN_JPEG_QUALITY)
            ):
                # An attack that may move the mark needs the whole search, as a receiver makes it.
                yield unmoved if self.requirements.keeps_whole_photo else Candidate(container)

    @cached_property
    def _unmarked_cover(self) -> Image.Image:
        """The cover, less any mark that lies where the new one will: their bits would cancel."""
        cover, reader = self.channel.cover, Mark1Reader(self.runtime)
        check_cover_side(cover.size, MIN_SIDE)
        view = view_of(cover)
        if not Survey(view).may_be_unmoved(layout().pilots):
            return cover
        frame = next(frames_in(reader.unmoved_llrs(view)), None)
        if frame is None:
            return cover
        if is_locked(frame, self.key):
            raise InputError(
                "it has a keyed mark of this model, which a new one would wipe; "
                "give that mark's key, or name no model"
            )
        bits = encode_frame(frame)
        return TileEmbedder(self.runtime, cover, bits).residual.erased(
            is_marked=lambda image: float(reader.unmoved_llrs(image) @ (bits - 0.5)) > 0
        )


class _UnmovedCandidate(CheckedCandidate):
    """A container that is tested without the search, on pictures whose mark has not moved."""

    def __init__(self, container: Image.Image, reader: Mark1Reader, frame: bytes) -> None:
        super().__init__(container)
        self._reader = reader
        self._frame = frame
        self._easily_passed_psnr = math.inf

    def read_back(self, arrival: Image.Image) -> Recovery | None:
        """Skips decoding if a more distorted copy has already passed easily."""
        is_comparable = arrival.size == self.container.size and max(arrival.size) <= VIEW_SIDE
        arrival_psnr = psnr(as_rgb(arrival), self.container) if is_comparable else 0
        if arrival_psnr < self._easily_passed_psnr:
            llrs = self._reader.unmoved_llrs(arrival)
            if not holds_frame(llrs, self._frame):
                return None
            margin = information(llrs, encode_frame(self._frame)) / (8 * len(self._frame))
            if is_comparable and margin > _WIDE_MARGIN:
                self._easily_passed_psnr = arrival_psnr
        return Recovery(Mark.kind)


class TileEmbedder:
    """Hnet's residual for some raw bits in one cover, and the containers that it makes."""

    def __init__(self, runtime: Runtime, cover: Image.Image, bits: Bits) -> None:
        check_cover_side(cover.size, MIN_SIDE)
        view = view_of(cover)
        self._runtime = runtime
        self._view = net_input(view, runtime.rnet_contract.size_multiple)
        [self._on_view] = runtime.run("residual", self._view, bits[None].astype("f"))
        self.residual = Residual(cover, 255 * self._on_view[0, 0, : view.height, : view.width])

    def containers(self, strength: Strength) -> Iterator[Image.Image]:
        """Yields ever stronger containers. The last has the strength's minimum PSNR."""
        if isinstance(strength, str):
            visibility, min_psnr = LIMITS[strength]
            first_gain = gain_for(visibility, self._runtime, self._view, self._on_view)
            gains = [first_gain * _GAIN_STEP**step for step in range(_MAX_GAIN_STEPS)]
        else:
            min_psnr, gains = strength, []
        for gain in [*gains, math.inf]:
            container, is_strongest = self.residual.container(gain, min_psnr)
            yield container
            if is_strongest:
                return
