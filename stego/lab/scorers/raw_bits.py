"""The raw bits that a model's nets carry, before the format's own code corrects them.

Training improves raw bits, and papers report them. Users never see them, so the formats' readers
and writers do not offer them, and these adapters reach past those.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

from PIL import Image

from stego.errors import NothingFound
from stego.formats.base import Finding, ReceivedPhoto, Scheme, Strength
from stego.formats.bits import BitScheme, text_in
from stego.formats.mark.v1 import Mark1Scheme
from stego.formats.mark.v1 import frame as mark1
from stego.formats.mark.v1.writer import TileEmbedder
from stego.formats.mark.v2 import Mark2Scheme
from stego.formats.mark.v2 import format as mark2
from stego.formats.mark.v2.decoding import ChipReading, HeaderScores, decode_frame
from stego.formats.mark.v2.embedding import Embedder
from stego.formats.mark.v2.reader import FrameSearch, opened
from stego.formats.mark.v2.tuning import TUNING
from stego.images.geometry import check_cover_side
from stego.signal.code import Bits, Logits


class RawBits(ABC):
    """Writes and reads one scheme's raw bits, without a key."""

    scheme: Scheme
    count: int

    @abstractmethod
    def encode(self, text: str) -> Bits:
        """Returns the raw bits that stand for a text."""

    @abstractmethod
    def decode(self, readings: Iterable[Logits]) -> Finding:
        """Returns the text of the first reading that has one."""

    @abstractmethod
    def write(self, cover: Image.Image, bits: Bits, strength: Strength) -> Image.Image:
        """Returns a container, whether or not its bits can be read back."""

    @abstractmethod
    def readings(self, photo: ReceivedPhoto) -> Iterator[Logits]:
        """Yields the LLRs at each place where the bits may lie, the likeliest place first."""

    def reveal(self, photo: ReceivedPhoto) -> tuple[Finding, Iterator[Logits]]:
        """Returns what a user's reveal finds first, and the readings, which are made on demand."""
        return next(self.scheme.reader.read(photo, None)), self.readings(photo)


def raw_bits_of(scheme: Scheme, text: str | None = None) -> RawBits | None:
    """Returns a scheme's adapter, if it has one. mark-2's number of bits depends on the `text`."""
    if isinstance(scheme, BitScheme):
        return _ModemBits(scheme)
    if isinstance(scheme, Mark1Scheme):
        return _Mark1Bits(scheme)
    if isinstance(scheme, Mark2Scheme):
        return _Mark2Bits(scheme, text)
    return None


class _ModemBits(RawBits):
    scheme: BitScheme

    def __init__(self, scheme: BitScheme) -> None:
        self.scheme = scheme
        self.count = scheme.modem.bits

    def encode(self, text: str) -> Bits:
        return self.scheme.encode(text, None)

    def decode(self, readings: Iterable[Logits]) -> Finding:
        return text_in(readings, None)

    def write(self, cover: Image.Image, bits: Bits, strength: Strength) -> Image.Image:
        return next(iter(self.scheme.modem.modulate(cover, bits, strength)))

    def readings(self, photo: ReceivedPhoto) -> Iterator[Logits]:
        return self.scheme.modem.demodulate(photo)


class _Mark1Bits(RawBits):
    scheme: Mark1Scheme
    count = mark1.RAW_BITS

    def __init__(self, scheme: Mark1Scheme) -> None:
        self.scheme = scheme

    def encode(self, text: str) -> Bits:
        return mark1.encode_frame(mark1.pack_mark(text))

    def decode(self, readings: Iterable[Logits]) -> Finding:
        return next(mark1.marks_in(readings))

    def write(self, cover: Image.Image, bits: Bits, strength: Strength) -> Image.Image:
        return next(TileEmbedder(self.scheme.runtime, cover, bits).containers(strength))

    def readings(self, photo: ReceivedPhoto) -> Iterator[Logits]:
        yield from self.scheme.reader.searched_llrs(photo.rgb)
        yield self.scheme.reader.unmoved_llrs(photo.rgb)


class _Mark2Bits(RawBits):
    """The raw bits are a mark's codeword."""

    def __init__(self, scheme: Mark2Scheme, text: str | None) -> None:
        self.scheme = scheme
        self._pattern = mark2.pattern_of(None)
        self._form = (
            mark2.mark_frame(self._pattern.keys, text).form if text else mark2.WHOLE_NET_FORM
        )
        self.count = self._form.codeword_bits

    def encode(self, text: str) -> Bits:
        return mark2.mark_frame(self._pattern.keys, text).codeword

    def decode(self, readings: Iterable[Logits]) -> Finding:
        for llrs in readings:
            if frame := decode_frame(self._pattern.keys, self._form, llrs):
                return opened(self._pattern, frame)
        return NothingFound("nothing found")

    def write(self, cover: Image.Image, bits: Bits, strength: Strength) -> Image.Image:
        check_cover_side(cover.size, mark2.MIN_SIDE)
        embedder = Embedder(self.scheme.runtime, cover, self._pattern, self._form, strength)
        gain = 1 if isinstance(strength, str) else math.inf
        return embedder.residual(bits).container(gain, embedder.min_psnr)[0]

    def readings(self, photo: ReceivedPhoto) -> Iterator[Logits]:
        return self._llrs(FrameSearch(self.scheme.runtime, photo, self._pattern).alignments())

    def reveal(self, photo: ReceivedPhoto) -> tuple[Finding, Iterator[Logits]]:
        """The readings come from the alignments that the reveal has tried, which saves a search."""
        search = FrameSearch(self.scheme.runtime, photo, self._pattern)
        return next(search.findings(), NothingFound("nothing found")), self._llrs(search.tried)

    def _llrs(self, alignments: Iterable[HeaderScores]) -> Iterator[Logits]:
        """Alignments with a sure header come as they are found. The rest follow, best first."""
        doubtful = []
        for scores in alignments:
            reading = ChipReading(self._pattern, scores.chips, scores.likeliest(self._form, 1)[0])
            if reading.header.z_score > TUNING.sure_header_z_score:
                yield from reading.llr_candidates()
            else:
                doubtful.append(reading)
        for reading in sorted(doubtful, key=lambda each: -each.header.z_score):
            yield from reading.llr_candidates()
