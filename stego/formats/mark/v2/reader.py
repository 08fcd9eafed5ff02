"""mark-2's reader: finds every frame that a photo holds under one key, and traces its marks.

A *frame* is a secret as encrypted bytes. An *alignment* is one guess at where the signal's grid
lies in the photo, with the *chips* (waves of 8x8 blocks) that Rnet has read there. A *header* is a
guess at the frame's kind and size. A *reading* is an alignment under one header.
"""

from collections.abc import Iterator
from itertools import islice, product

import numpy as np
from PIL import Image

from stego.errors import Copied, NothingFound
from stego.formats.base import Finding, Reader, ReceivedPhoto
from stego.formats.mark.search.tiles import may_be_unmoved, shows_pilots
from stego.formats.mark.v2.decoding import ChipReading, HeaderScores, decode_frame
from stego.formats.mark.v2.format import Frame, Pattern, middle_size, pattern_of, secret_in
from stego.formats.mark.v2.known_marks import known_marks
from stego.formats.mark.v2.localisation import Detection, localise, merged
from stego.formats.mark.v2.origin import COPIED
from stego.formats.mark.v2.synchronisation import AlignedChips, AlignmentSearch, read_from_copy
from stego.formats.mark.v2.tuning import TUNING
from stego.formats.mark.views import view_of
from stego.images.pixels import on_white
from stego.runtime.contract import Runtime
from stego.secrets import Mark, Recovery, Secret, Sighting
from stego.signal.code import Logits
from stego.signal.keys import key_advice

# The spans of a side, in quarters, whose parts are decoded by themselves in case of a splice.
_QUARTER_SPANS = [(0, 4), (0, 2), (2, 4), (1, 3), (0, 1), (1, 2), (2, 3), (3, 4)]


class Mark2Reader(Reader):
    def read(
        self, photo: ReceivedPhoto, key: str | None, is_quick: bool = False
    ) -> Iterator[Finding]:
        pattern = pattern_of(key)
        if is_quick and not _may_hold_unmoved(photo.rgb, pattern):
            return
        search = FrameSearch(self.runtime, photo, pattern)
        findings = search.findings(may_search=not is_quick)
        yield next(
            findings,
            NothingFound(
                f"{key_advice(key)} Otherwise the photo holds no secret from this model, "
                "or too little of it is left"
            ),
        )
        yield from findings

    def read_back(self, image: Image.Image, secret: Secret, key: str | None) -> Recovery | None:
        """Stops searching at the secret. A mark that `reveal` would call copied counts as lost."""
        pattern = pattern_of(key)
        for reading, frame in FrameSearch(self.runtime, ReceivedPhoto(image), pattern).frames():
            if recovery := self.recovery(opened(pattern, frame), secret, image.size):
                is_accused = pattern.binds(frame.form) and self._is_copied(reading, frame, image)
                return None if is_accused else recovery
        return None

    def _is_copied(self, reading: ChipReading, frame: Frame, image: Image.Image) -> bool:
        """Whether a mark is called copied as it is, or once its picture is laid on white."""
        origins = [localise(reading, frame, image).origin]
        if image.mode == "RGBA":
            flattened = on_white(image)
            chips = read_from_copy(self.runtime, reading.chips, image.size, flattened)
            on_ground = ChipReading(reading.pattern, chips, reading.header)
            origins.append(localise(on_ground, frame, flattened).origin)
        return COPIED in origins


class FrameSearch:
    """One photo's search under one key. It remembers each alignment that it has tried."""

    def __init__(self, runtime: Runtime, photo: ReceivedPhoto, pattern: Pattern) -> None:
        self._photo = photo
        self._pattern = pattern
        self._search = AlignmentSearch(runtime, photo, pattern.pilots)
        self._decodes_left = TUNING.max_decodes
        self._decoded_alignments: list[AlignedChips] = []
        self.tried: list[HeaderScores] = []

    def findings(self, may_search: bool = True) -> Iterator[Finding]:
        """Yields each payload as it is decoded, and then the marks, from the top of the photo."""
        pattern, image = self._pattern, self._photo.image
        marks: list[Detection] = []
        payloads: set[Frame] = set()
        for reading, frame in self.frames(may_search):
            if frame.form.is_mark:
                marks.append(localise(reading, frame, image))
            elif frame not in payloads:
                payloads.add(frame)
                yield opened(pattern, frame)
        if self._photo.among:
            table = known_marks(pattern, self._photo.among)
            marks = [x._replace(p_value=table.p_value_of_decoded(x.frame)) for x in marks]
            for reading, frame, p_value in table.named(self.tried, [x.frame for x in marks]):
                marks.append(localise(reading, frame, image)._replace(p_value=p_value))
        for mark in sorted(merged(marks), key=lambda each: (each.box[1], each.box[0])):
            yield _finding_of(pattern, mark)

    def frames(self, may_search: bool = True) -> Iterator[tuple[ChipReading, Frame]]:
        """Yields each frame that decodes, with its reading. A frame comes once for each layer."""
        for scores in self.alignments(may_search):
            found = list(self._frames_in(scores))
            is_sure = not found and any(
                header.z_score > TUNING.sure_header_z_score for header in scores.clear()
            )
            # If something is surely there, it is worth another run of Rnet at a better size.
            if is_sure and (again := self._search.at_own_size(scores.chips)):
                found = list(self._frames_in(HeaderScores(self._pattern, again)))
            if found:
                self._decoded_alignments.append(scores.chips)
            yield from found

    def alignments(self, may_search: bool = True) -> Iterator[HeaderScores]:
        """Yields each alignment's header scores, the likeliest alignment first."""
        for chips in islice(self._proposals(may_search), TUNING.max_alignments):
            self.tried.append(HeaderScores(self._pattern, chips))
            yield self.tried[-1]

    def _proposals(self, may_search: bool) -> Iterator[AlignedChips]:
        """Blur and slant are costly to look for, so they come last, and only if nothing decoded."""
        yield from self._search.unmoved()
        if not may_search:
            return
        yield from self._search.searched(known=self._decoded_alignments)
        if not self._decoded_alignments:
            tried = [scores.chips for scores in self.tried]
            moved = [chips for chips in tried if not chips.is_unmoved]
            yield from filter(None, map(self._search.softened, tried[:1] + moved[:1]))
        if not self._decoded_alignments:
            yield from self._search.searched(is_slanted=True, known=self._decoded_alignments)

    def _frames_in(self, scores: HeaderScores) -> Iterator[tuple[ChipReading, Frame]]:
        for header in scores.clear():
            reading = ChipReading(self._pattern, scores.chips, header)
            if not reading.could_decode(header.z_score):
                continue
            decoded = (self._decode(reading, llrs) for llrs in reading.llr_candidates())
            frames = list(islice(filter(None, decoded), 1))
            if header.form.is_mark and header.z_score > TUNING.sure_header_z_score:
                self._add_spliced_marks(reading, frames)
            for frame in frames:
                yield reading, frame

    def _add_spliced_marks(self, reading: ChipReading, frames: list[Frame]) -> None:
        """Adds to `frames` the marks of a photo that was spliced together from several copies.

        All copies have the same header. So a part whose header is clearer than the data of the
        marks found so far holds another mark, and is decoded by itself.
        """
        header_votes = reading.votes_for_header()
        header_sums = header_votes.sum(axis=-1)
        header_energies = np.square(header_votes).sum(axis=-1)
        header_per_data = reading.form.header_chips / self._pattern.data_chips(reading.form)
        data_sums = np.zeros_like(header_sums)
        for frame in frames:
            data_sums += reading.votes_for(frame.codeword).sum(axis=-1)
        for spans in list(product(_QUARTER_SPANS, repeat=2))[1:]:
            rows, columns = (
                slice(first * side // 4, last * side // 4)
                for (first, last), side in zip(spans, header_sums.shape, strict=True)
            )
            header_sum = header_sums[rows, columns].sum()
            noise = header_energies[rows, columns].sum() ** 0.5 + 1e-9
            explained = header_per_data * data_sums[rows, columns].sum()
            is_unexplained = TUNING.explained_share * header_sum - explained > noise
            # The best of many parts is lucky by about one standard deviation.
            if is_unexplained and reading.could_decode(header_sum / noise - 1):
                found = self._decode(reading, reading.codeword_llrs((rows, columns)))
                if found and found not in frames:
                    frames.append(found)
                    data_sums += reading.votes_for(found.codeword).sum(axis=-1)

    def _decode(self, reading: ChipReading, llrs: Logits) -> Frame | None:
        """Decodes while the photo's budget lasts, which bounds the chance of a wrong secret."""
        if not self._decodes_left:
            return None
        self._decodes_left -= 1
        return decode_frame(self._pattern.keys, reading.form, llrs)


def opened(pattern: Pattern, frame: Frame) -> Finding:
    """Returns a frame's secret, or the reason why its body is none."""
    try:
        return secret_in(pattern.keys, frame)
    except NothingFound as error:
        return error


def _may_hold_unmoved(photo: Image.Image, pattern: Pattern) -> bool:
    """Looks for the pilots on the fine and the middle view, without Rnet."""
    if may_be_unmoved(view_of(photo), pattern.pilots):
        return True
    middle = middle_size(photo.size)
    return middle is not None and shows_pilots(view_of(photo, middle), pattern.pilots)


def _finding_of(pattern: Pattern, mark: Detection) -> Finding:
    if mark.origin == COPIED:
        return Copied(
            "the photo has a mark of this key that was made for another photo, and copied"
        )
    found = opened(pattern, mark.frame)
    if not isinstance(found, Mark):
        return found
    return Mark(found.value, Sighting(mark.box, mark.origin, mark.p_value, mark.changed))
