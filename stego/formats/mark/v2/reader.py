"""mark-2's reader: finds every frame that a photo holds under one key, and traces its marks.

A *frame* is a secret as encrypted bytes. An *alignment* is one guess at where the signal's grid
lies in the photo, with the *chips* (waves of 8x8 blocks) that Rnet has read there. A *header* is a
guess at the frame's kind and size. A *reading* is an alignment under one header.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice, product, starmap

import numpy as np
from PIL import Image

from stego.errors import Copied, NothingFound
from stego.formats.base import Finding, Reader, ReceivedPhoto, Round
from stego.formats.mark.survey import Survey
from stego.formats.mark.v2.decoding import ChipReading, HeaderScores, decode_frame
from stego.formats.mark.v2.format import Frame, Pattern, middle_size, pattern_of, secret_in
from stego.formats.mark.v2.known_marks import known_marks
from stego.formats.mark.v2.levels import AlignedChips, read_from_copy
from stego.formats.mark.v2.localisation import (
    Coverage,
    Detection,
    coverage_of,
    localise,
    merged,
    without_repeats,
)
from stego.formats.mark.v2.origin import COPIED
from stego.formats.mark.v2.synchronisation import AlignmentSearch
from stego.formats.mark.v2.tuning import TUNING
from stego.images.pixels import on_white
from stego.runtime.contract import Runtime
from stego.secrets import UNSURE, Mark, Recovery, Secret, Sighting
from stego.signal.code import Logits
from stego.signal.keys import key_advice

# The spans of a side, in quarters, whose parts are decoded by themselves in case of a splice.
_QUARTER_SPANS = [(0, 4), (0, 2), (2, 4), (1, 3), (0, 1), (1, 2), (2, 3), (3, 4)]


class Mark2Reader(Reader):
    def read(
        self, photo: ReceivedPhoto, key: str | None, is_quick: bool = False
    ) -> Iterator[Finding]:
        pattern = pattern_of(key)
        if is_quick and not _may_hold_unmoved(photo, pattern):
            return
        search = FrameSearch(self.runtime, photo, pattern)
        yield from _or_nothing_found(search.findings(may_search=not is_quick), key)

    def rounds(self, photo: ReceivedPhoto, key: str | None) -> Iterator[Round]:
        for findings, is_whole in FrameSearch(self.runtime, photo, pattern_of(key)).rounds():
            yield Round(_or_nothing_found(findings, key), is_whole)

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
        self._runtime = runtime
        self._decodes_left = TUNING.max_decodes
        self._decoded: list[tuple[ChipReading, Frame]] = []
        self._decoded_alignments: list[AlignedChips] = []
        self._detections: dict[tuple[ChipReading, Frame], Detection] = {}
        self._coverages: dict[tuple[ChipReading, Frame], Coverage] = {}
        self.tried: list[HeaderScores] = []

    @cached_property
    def _search(self) -> AlignmentSearch:
        return AlignmentSearch(self._runtime, self._photo, self._pattern.pilots)

    def findings(self, may_search: bool = True) -> Iterator[Finding]:
        """Yields each payload as it is decoded, and then the marks, from the top of the photo."""
        return self._findings_of(self.frames(may_search))

    def rounds(self) -> Iterator[tuple[Iterator[Finding], bool]]:
        """Yields the findings so far, and whether a secret among them accounts for the picture.

        The first round reads the photo as it lies. The second searches until a secret accounts for
        the picture, and the third makes the rest of the search.
        """
        unmoved = list(self._frames_of(self._search.unmoved()))
        yield self._findings_of(self._decoded), any(starmap(self._is_whole, unmoved))
        searched = self._frames_of(self._searched())
        is_whole = any(starmap(self._is_whole, searched))
        yield self._findings_of(self._decoded), is_whole
        list(searched)
        yield self._findings_of(self._decoded), is_whole

    def frames(self, may_search: bool = True) -> Iterator[tuple[ChipReading, Frame]]:
        """Yields each frame that decodes, with its reading. A frame comes once for each layer."""
        return self._frames_of(self._proposals(may_search))

    def alignments(self, may_search: bool = True) -> Iterator[HeaderScores]:
        """Yields each alignment's header scores, the likeliest alignment first."""
        return self._scores_of(self._proposals(may_search))

    def _findings_of(self, decoded: Iterable[tuple[ChipReading, Frame]]) -> Iterator[Finding]:
        pattern = self._pattern
        marks: list[Detection] = []
        payloads: set[Frame] = set()
        for reading, frame in decoded:
            if frame.form.is_mark:
                marks.append(self._localised(reading, frame))
            elif frame not in payloads:
                payloads.add(frame)
                yield opened(pattern, frame)
        if self._photo.among:
            table = known_marks(pattern, self._photo.among)
            marks = [x._replace(p_value=table.p_value_of_decoded(x.frame)) for x in marks]
            for reading, frame, p_value in table.named(self.tried, [x.frame for x in marks]):
                marks.append(self._localised(reading, frame)._replace(p_value=p_value))
        for mark in sorted(merged(marks), key=lambda each: (each.box[1], each.box[0])):
            yield _finding_of(pattern, mark)

    def _localised(self, reading: ChipReading, frame: Frame) -> Detection:
        if (reading, frame) not in self._detections:
            self._detections[reading, frame] = localise(reading, frame, self._photo.image)
        return self._detections[reading, frame]

    def _coverage(self, reading: ChipReading, frame: Frame) -> Coverage:
        if (reading, frame) not in self._coverages:
            self._coverages[reading, frame] = coverage_of(reading, frame, self._photo.image)
        return self._coverages[reading, frame]

    def _is_whole(self, reading: ChipReading, frame: Frame) -> bool:
        """Whether a frame accounts for the whole picture, and no other reading could say more.

        A moved mark's origin may yet be settled by its other layer, which the search has to find.
        """
        origin = self._localised(reading, frame).origin if frame.form.is_mark else None
        is_open = origin == COPIED or (origin == UNSURE and not reading.chips.is_unmoved)
        return not is_open and self._coverage(reading, frame).is_whole(self._photo.image.size)

    def _frames_of(self, proposals: Iterable[AlignedChips]) -> Iterator[tuple[ChipReading, Frame]]:
        for scores in self._scores_of(proposals):
            found = list(self._frames_in(scores))
            is_sure = not found and any(
                header.z_score > TUNING.sure_header_z_score for header in scores.clear()
            )
            # If something is surely there, it is worth another run of Rnet at a better size.
            if is_sure and (again := self._search.at_own_size(scores.chips)):
                found = list(self._frames_in(HeaderScores(self._pattern, again)))
            if found:
                self._decoded_alignments.append(scores.chips)
            self._decoded += found
            yield from found

    def _scores_of(self, proposals: Iterable[AlignedChips]) -> Iterator[HeaderScores]:
        for chips in islice(proposals, TUNING.max_alignments - len(self.tried)):
            self.tried.append(HeaderScores(self._pattern, chips))
            yield self.tried[-1]

    def _proposals(self, may_search: bool) -> Iterator[AlignedChips]:
        return chain(self._search.unmoved(), self._searched() if may_search else ())

    def _searched(self) -> Iterator[AlignedChips]:
        """Blur and slant are costly to look for, so they come last, and only if nothing decoded."""
        yield from self._search.searched(known=self._decoded_alignments)
        # A photo that was pasted into a marked one leaves a gap in that mark.
        gaps = [gap for each in self._decoded for gap in self._coverage(*each).gaps]
        for gap in without_repeats(gaps)[: TUNING.searched_gaps]:
            yield from self._search.searched_within(gap, known=self._decoded_alignments)
        if not self._decoded_alignments:
            tried = [scores.chips for scores in self.tried]
            moved = [chips for chips in tried if not chips.is_unmoved]
            yield from filter(None, map(self._search.softened, tried[:1] + moved[:1]))
        if not self._decoded_alignments:
            yield from self._search.slanted(known=self._decoded_alignments)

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


def _may_hold_unmoved(photo: ReceivedPhoto, pattern: Pattern) -> bool:
    """Looks for the pilots on the fine and the middle view, without Rnet."""
    survey = photo.shared(Survey)
    if survey.may_be_unmoved(pattern.pilots):
        return True
    middle = middle_size(photo.image.size)
    return middle is not None and survey.passes_quick_test(pattern.pilots, middle)


def _or_nothing_found(findings: Iterator[Finding], key: str | None) -> Iterator[Finding]:
    yield next(
        findings,
        NothingFound(
            f"{key_advice(key)} Otherwise the photo holds no secret from this model, "
            "or too little of it is left"
        ),
    )
    yield from findings


def _finding_of(pattern: Pattern, mark: Detection) -> Finding:
    if mark.origin == COPIED:
        return Copied(
            "the photo has a mark of this key that was made for another photo, and copied"
        )
    found = opened(pattern, mark.frame)
    if not isinstance(found, Mark):
        return found
    return Mark(found.value, Sighting(mark.box, mark.origin, mark.p_value, mark.changed))
