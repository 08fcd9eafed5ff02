"""Trials: whether a container's frame survives real attacks, in as few runs of Rnet as will do.

A trial reads as a receiver does, but knows the frame. So it can measure the *margin*: the capacity
that is left after an attack, as a multiple of the frame's bits. A *frame* is the secret as
encrypted bytes. A *compression* leaves the photo's content in place. An *edit*, such as a crop,
moves it, so that the reader must search.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import numpy as np
from PIL import Image

from stego.attacks.channel import attacks_of
from stego.formats.base import ReceivedPhoto
from stego.formats.mark.v2.decoding import ChipReading, HeaderScores, decode_frame
from stego.formats.mark.v2.format import Frame, Pattern
from stego.formats.mark.v2.reader import FrameSearch
from stego.formats.mark.v2.synchronisation import AlignmentSearch
from stego.formats.mark.v2.tuning import TUNING
from stego.formats.mark.views import VIEW_SIDE, view_of, view_size
from stego.formats.requirements import (
    FILTER,
    HALF,
    PHONE_SCREEN,
    SCREENSHOT,
    TILT,
    TRIM,
    Requirements,
)
from stego.images.arrays import Array
from stego.images.difference import psnr
from stego.images.geometry import Size, scaled_size
from stego.images.pixels import on_white
from stego.runtime.contract import Runtime
from stego.signal.long_code import information
from stego.system.threads import Background, ahead, in_threads

_MOVING_EDITS = (TRIM, HALF, TILT, SCREENSHOT)
_COMBINED_EDITS = (*_MOVING_EDITS, FILTER)
"""One attack that is made of all of these can stand for each of them."""
_COMBINED = "combined"
# These end in a JPEG at the photo's own size, which is harsher on the view than on a large photo.
_HARSHER_ON_VIEW = (TRIM, HALF, TILT, FILTER)


class Trial:
    """Tests one container, whose frame is known, on the pictures that attacks make of it."""

    def __init__(
        self,
        runtime: Runtime,
        pattern: Pattern,
        requirements: Requirements,
        container: Image.Image,
        frame: Frame,
    ) -> None:
        self._runtime = runtime
        self._pattern = pattern
        self._requirements = requirements
        self._channel = requirements.channel
        self._frame = frame
        self._codeword = frame.codeword
        self._view = view_of(container)
        self.container = container
        self.cover = self._channel.cover
        self.form = frame.form
        self.margin = math.inf
        """The smallest so far, over the required and the preferred attacks."""
        self._first_reading: ChipReading | None = None
        self._easily_passed_psnr = math.inf
        """That of the most distorted JPEG of the container that has left a wide margin."""

    @property
    def has_ample_margin(self) -> bool:
        return TUNING.ample_margin < self.margin < math.inf

    @cached_property
    def sent(self) -> Image.Image:
        """The container as an attack gets it: saved, and laid on white."""
        return self._channel.sent(self._channel.saved(self.container))[0]

    @cached_property
    def survives_harshest(self) -> bool:
        """Whether the frame survives the first, and harshest, of the required attacks."""
        return self.survives_required(
            next(self._channel.arrivals(self._channel.saved(self.container)))
        )

    @property
    def block_strengths(self) -> Array:
        """(rows, columns): how clearly each block carries the frame, after the harshest attack."""
        if not (self.survives_harshest and self._first_reading):
            return np.ones((1, 1))
        strengths: Array = self._first_reading.votes_for(self._codeword).sum(axis=-1)
        return strengths

    def survives_required(self, arrival: Image.Image) -> bool:
        """Tests a picture that a required attack has made, and counts its margin."""
        if self._requirements.keeps_whole_photo:
            return self._survives_as_whole_photo(arrival)
        return self._survives(arrival, may_search=True)

    def survives_edit(self, arrival: Image.Image, has_moved: bool) -> bool:
        """Tests an edited picture, and does not count its margin.

        One that has moved must be found by the search. Reading it as it lies would take as long
        again, and only succeeds by luck, as when a crop keeps the top left corner.
        """
        if has_moved:
            search = AlignmentSearch(self._runtime, ReceivedPhoto(arrival), self._pattern.pilots)
            found = islice(search.searched(is_expected=True), TUNING.max_searched_in_trial)
            readings = self._of_own_form(HeaderScores(self._pattern, chips) for chips in found)
        else:
            readings = self._readings(arrival, may_search=True)
        decoded, _ = self._first_decoded(readings)
        return decoded is not None

    def first_lost(self, specs: Sequence[str]) -> str | None:
        """Returns the first spec whose seeded draw loses the frame, or None if none does."""
        sent = self.sent

        def tried(spec: str) -> tuple[ChipReading | None, float]:
            arrival = self._channel.attacked(sent, attacks_of(spec)[0])
            # Without the search, a reader cannot tell by how much a small photo was shrunk.
            may_search = max(self._view.size) != VIEW_SIDE and arrival.size != self.container.size
            return self._first_decoded(self._readings(arrival, may_search))

        # A large cover nearly always passes all, and its last spec, WebP, takes the longest.
        is_large = self._view.size != self.container.size
        results = in_threads(tried, specs[::-1])[::-1] if is_large else ahead(tried, specs)
        for spec, (reading, margin) in zip(specs, results, strict=True):
            self.margin = min(self.margin, margin)
            if reading is None:
                return spec
        return None

    def capacity(self, arrival: Image.Image) -> float:
        """Returns the bits that an ideal code would deliver from an attacked picture."""
        reading = next(self._readings(arrival, may_search=True), None)
        return information(reading.codeword_llrs(), self._codeword) if reading else 0

    def _survives_as_whole_photo(self, arrival: Image.Image) -> bool:
        """Skips decoding if a more distorted copy has already passed easily.

        That is only sound among JPEGs of the whole photo: WebP wipes out a faint pattern with
        little error, and the error of a crop says nothing of the part that was kept.
        """
        is_panorama = max(self._view.size) > VIEW_SIDE
        view_psnr = None
        if view_size(arrival.size) == self._view.size:
            view = view_of(arrival)
            view_psnr = psnr(view, self._view)
            if view_psnr >= self._easily_passed_psnr:
                return True
            arrival = arrival if is_panorama else view
        reading, margin = self._first_decoded(self._readings(arrival, may_search=is_panorama))
        self.margin = min(self.margin, margin)
        self._first_reading = self._first_reading or reading
        if view_psnr is not None and self._is_wide(margin):
            self._easily_passed_psnr = view_psnr
        return reading is not None

    def _survives(self, arrival: Image.Image, may_search: bool) -> bool:
        reading, margin = self._first_decoded(self._readings(arrival, may_search))
        self.margin = min(self.margin, margin)
        return reading is not None

    def _first_decoded(self, readings: Iterable[ChipReading]) -> tuple[ChipReading | None, float]:
        """Returns the first reading that gives the frame, and its margin; or None, and the best."""
        best_margin = 0.0
        for reading in readings:
            for llrs in reading.llr_candidates():
                margin = information(llrs, self._codeword) / self.form.frame_bits
                best_margin = max(best_margin, margin)
                if self._is_wide(margin) or (
                    margin > TUNING.min_margin
                    and decode_frame(self._pattern.keys, self.form, llrs) == self._frame
                ):
                    return reading, margin
            if not self.form.is_short:
                break  # A long frame has one layer, so no other alignment would do better.
        return None, best_margin

    def _is_wide(self, margin: float) -> bool:
        """Whether decoding is sure to succeed with this margin, and would only cost time."""
        return margin > TUNING.wide_margin + TUNING.wide_margin_extra_bits / self.form.frame_bits

    def _readings(self, arrival: Image.Image, may_search: bool) -> Iterator[ChipReading]:
        search = FrameSearch(self._runtime, ReceivedPhoto(arrival), self._pattern)
        return self._of_own_form(search.alignments(may_search))

    def _of_own_form(self, alignments: Iterable[HeaderScores]) -> Iterator[ChipReading]:
        for scores in alignments:
            for header in scores.clear():
                if header.form == self.form:
                    yield ChipReading(self._pattern, scores.chips, header)


@dataclass
class SharedFindings:
    """What the trials of one container tell about its cover's other containers of the same form."""

    block_strengths: Array | None = None
    """(rows, columns): how clearly each block of the cover carries a frame."""
    is_ample: dict[tuple[float, str], bool] = field(default_factory=dict)
    """For a gain and a spec, whether there was so much to spare that any mark survives it."""
    containers: int = 0
    """How many containers have been kept so far."""


class EditTrials:
    """Tests a container after the edits that the manual promises.

    Most covers hold a short frame with much to spare. So it first meets all the edits at once, and
    only if that fails is each edit tried by itself.
    """

    def __init__(self, trial: Trial, gain: float, shared: SharedFindings) -> None:
        self._trial = trial
        self._gain = gain
        self._shared = shared
        self._verdicts: dict[str, bool] = {}
        self._begun: Background[list[bool]] | None = None

    def begin(self, specs: tuple[str, ...]) -> None:
        """Starts the trials of these edits on another core."""
        self._begun = Background(lambda: list(map(self.survives, specs)))

    def survives(self, spec: str) -> bool:
        """Whether the frame comes back after the worst cases of one of the promised edits."""
        if spec not in self._verdicts:
            self._verdicts[spec] = self._has_ample_margin(spec) or self._survives_by_itself(spec)
        return self._verdicts[spec]

    def missed(self, specs: tuple[str, ...]) -> tuple[str, ...]:
        """Returns the edits that lose the frame. This is only asked of a container that is kept."""
        if self._begun:
            self._begun.result()
            self._begun = None  # It refers back to this object, and would keep its pictures alive.
        missed = tuple(spec for spec in specs if not self.survives(spec))
        self._shared.containers += 1
        return missed

    def _has_ample_margin(self, spec: str) -> bool:
        """Tries harsher tests, whose success also vouches for the cover's other containers."""
        if not self._trial.form.is_short:
            return False
        # A small photo seldom survives all edits at once, and each by itself is quick there.
        may_combine = spec in _COMBINED_EDITS and not self._is_small
        if may_combine and self._shared_verdict(_COMBINED, self._survives_combined_edits):
            return True
        # For a single container, trying a fainter copy first would save nothing.
        if not self._shared.containers:
            return False
        return self._shared_verdict(spec, lambda: self._survives_in(self._fainter_copy, spec))

    def _shared_verdict(self, spec: str, test: Callable[[], bool]) -> bool:
        if (self._gain, spec) not in self._shared.is_ample:
            self._shared.is_ample[self._gain, spec] = test()
        return self._shared.is_ample[self._gain, spec]

    def _survives_combined_edits(self) -> bool:
        """Tilts, darkens and screenshots the weakest half of the view."""
        crop, _, _ = HALF.partition("+")
        half = next(self._worst_cases(self._view, crop))
        page = _page_around(half.size, _screen_scale(self._view.size))
        [edits] = attacks_of(f"rotate:10+gamma:0.7+{page}+jpeg:80")
        return self._trial.survives_edit(edits.on_image(half, half, seed=0).image, has_moved=True)

    def _survives_by_itself(self, spec: str) -> bool:
        if spec == SCREENSHOT and self._is_small:
            # Whether a small photo is found depends on its place in the page, so it needs a margin.
            return self._survives_in(self._fainter_copy, spec)
        sent = self._trial.sent
        is_view_enough = self._trial.form.is_short and spec in _HARSHER_ON_VIEW
        if is_view_enough and self._view.size != sent.size and self._survives_in(self._view, spec):
            return True
        return self._survives_in(sent, spec)

    def _survives_in(self, image: Image.Image, spec: str) -> bool:
        """Whether the frame comes back from an edit of `image`, which stands for the container."""
        has_moved = spec in _MOVING_EDITS
        if spec == SCREENSHOT:
            spec = f"{_page_around(image.size, _screen_scale(image.size))}+jpeg:80"
        return all(self._trial.survives_edit(x, has_moved) for x in self._worst_cases(image, spec))

    def _worst_cases(self, image: Image.Image, spec: str) -> Iterator[Image.Image]:
        """Yields the picture after the spec's worst cases. Of crops, the weakest come first."""
        from stego.attacks.worst_cases import PlacedCrop, worst_cases  # pydantic is slow to import.

        cases = worst_cases(attacks_of(spec)[0], image.size)
        crops = {case: x.edges for case in cases for x in case.steps if isinstance(x, PlacedCrop)}
        if crops:
            cases.sort(key=lambda case: self._strength_within(crops[case]))
        for case in cases[: TUNING.crops_of_small_photo if self._is_small else 1]:
            yield case.on_image(image, image, seed=0).image

    def _strength_within(self, edges: tuple[float, float, float, float]) -> float:
        """Adds up the blocks' strengths in a box, whose edges are shares of the picture's sides."""
        if self._shared.block_strengths is None:
            self._shared.block_strengths = self._trial.block_strengths
        rows, columns = self._shared.block_strengths.shape
        box = np.rint(np.multiply(edges, (columns, rows, columns, rows)))
        left, top, right, bottom = box.astype(int)
        return float(self._shared.block_strengths[top:bottom, left:right].sum())

    @property
    def _is_small(self) -> bool:
        return math.prod(view_size(self._trial.cover.size)) < TUNING.small_photo_pixels

    @cached_property
    def _view(self) -> Image.Image:
        return view_of(self._trial.sent)

    @cached_property
    def _fainter_copy(self) -> Image.Image:
        cover = view_of(on_white(self._trial.cover))
        return Image.blend(cover, self._view, TUNING.fainter_copy_gain)


def _screen_scale(size: Size) -> float:
    """Returns how far a phone's screen shrinks a picture of this size."""
    return min(1, PHONE_SCREEN[0] / size[0], PHONE_SCREEN[1] / size[1])


def _page_around(size: Size, scale: float) -> str:
    """Returns the spec of a page that shows a picture at this scale, with some text around it."""
    shown = scaled_size(size, scale)
    width, height = (max(TUNING.min_page_side, side + 2 * TUNING.page_margin) for side in shown)
    return f"page:{scale}:{width}x{height}"
