"""Trying a container after the edits that the manual promises, in as few readings as will do.

Most covers hold a short secret with much to spare. So it first meets all the edits at once, and
only if that fails is each edit tried by itself.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from PIL import Image

from stego.attacks.channel import attacks_of
from stego.formats.mark.v2.trial import Trial
from stego.formats.mark.views import view_of, view_size
from stego.formats.promises import FILTER, HALF, PHONE_SCREEN, SCREENSHOT, TILT, TRIM
from stego.images.arrays import Array
from stego.images.geometry import Size, scaled_size
from stego.images.pixels import on_white

# The share of the change that a fainter copy keeps. If that copy comes through, so does any other
# mark of its form at its gain.
_FAINTER = 0.75
_MOVES = (TRIM, HALF, TILT, SCREENSHOT)
_AT_ONCE = (*_MOVES, FILTER)
_ALL_EDITS = "all"
# These end in a JPEG at the photo's own size, which is harsher on the view than on a large photo.
_HARSHER_ON_VIEW = (TRIM, HALF, TILT, FILTER)
# In a view with fewer pixels it is the search that fails first, and not always at the weakest part.
_SMALL_PIXELS = 300_000
_CASES_IF_SMALL = 4
# The search takes a page in squares, so the rest of a screenshot would only cost time.
_PAGE_MARGIN = 64
_LEAST_PAGE_SIDE = 768


@dataclass
class SharedFindings:
    """What the trials of one container tell of its cover's other containers of the same form."""

    block_strengths: Array | None = None
    """(rows, columns): how clearly each block of the cover carries the frame."""
    is_ample: dict[tuple[float, str], bool] = field(default_factory=dict)
    """For a gain and a spec, whether there was so much to spare that any mark outlasts it."""
    containers: int = 0
    """How many have been accepted so far."""


class EditTrials:
    def __init__(self, trial: Trial, gain: float, shared: SharedFindings) -> None:
        self._trial, self._gain, self._shared = trial, gain, shared
        self._verdicts: dict[str, bool] = {}

    def outlasts(self, spec: str) -> bool:
        """Whether the frame comes back after the worst cases of one of the promised edits."""
        if spec not in self._verdicts:
            self._verdicts[spec] = self._has_ample_margin(spec) or self._outlasts_as_it_is(spec)
        return self._verdicts[spec]

    def missed(self, specs: tuple[str, ...]) -> tuple[str, ...]:
        """Returns the edits that lose the frame. Only a container that is kept is asked."""
        missed = tuple(spec for spec in specs if not self.outlasts(spec))
        self._shared.containers += 1
        return missed

    def _has_ample_margin(self, spec: str) -> bool:
        if not self._trial.form.is_short:
            return False
        # A small photo seldom outlasts them all at once, and each by itself is quick there.
        is_worth_it = spec in _AT_ONCE and not self._is_small
        if is_worth_it and self._once_for_all(_ALL_EDITS, self._outlasts_all_at_once):
            return True
        # For one container, trying a fainter copy first would save nothing.
        is_batch = self._shared.containers > 0
        return is_batch and self._once_for_all(spec, lambda: self._holds(self._fainter, spec))

    def _once_for_all(self, spec: str, test: Callable[[], bool]) -> bool:
        if (self._gain, spec) not in self._shared.is_ample:
            self._shared.is_ample[self._gain, spec] = test()
        return self._shared.is_ample[self._gain, spec]

    def _outlasts_all_at_once(self) -> bool:
        view = self._view
        half = next(self._arrivals(view, HALF.partition("+")[0]))
        page = _page_around(half.size, _screen_scale(view.size))
        [edits] = attacks_of(f"rotate:10+gamma:0.7+{page}+jpeg:80")
        return self._trial.survives(edits.on_image(half, half, seed=0).image, has_moved=True)

    def _outlasts_as_it_is(self, spec: str) -> bool:
        if spec == SCREENSHOT and self._is_small:
            # Whether a small photo is found depends on its place in the page, so it needs a margin.
            return self._holds(self._fainter, spec)
        sent, view = self._trial.sent, self._view
        may_do = self._trial.form.is_short and spec in _HARSHER_ON_VIEW and view.size != sent.size
        return (may_do and self._holds(view, spec)) or self._holds(sent, spec)

    def _holds(self, image: Image.Image, spec: str) -> bool:
        has_moved = spec in _MOVES
        if spec == SCREENSHOT:
            spec = f"{_page_around(image.size, _screen_scale(image.size))}+jpeg:80"
        return all(self._trial.survives(each, has_moved) for each in self._arrivals(image, spec))

    def _arrivals(self, image: Image.Image, spec: str) -> Iterator[Image.Image]:
        """Yields the picture after the spec's worst cases. Of crops, the weakest come first."""
        from stego.attacks.worst_cases import PlacedCrop, worst_cases  # pydantic is slow to import.

        cases = worst_cases(attacks_of(spec)[0], image.size)
        edges = {case: x.edges for case in cases for x in case.steps if isinstance(x, PlacedCrop)}
        if edges:
            cases.sort(key=lambda case: self._strength_in(edges[case]))
        for case in cases[: _CASES_IF_SMALL if self._is_small else 1]:
            yield case.on_image(image, image, seed=0).image

    def _strength_in(self, edges: tuple[float, float, float, float]) -> float:
        if self._shared.block_strengths is None:
            self._shared.block_strengths = self._trial.block_strengths
        blocks = self._shared.block_strengths
        left, top, right, bottom = np.rint(np.multiply(edges, blocks.shape[::-1] * 2)).astype(int)
        return float(blocks[top:bottom, left:right].sum())

    @property
    def _is_small(self) -> bool:
        return math.prod(view_size(self._trial.cover.size)) < _SMALL_PIXELS

    @cached_property
    def _view(self) -> Image.Image:
        return view_of(self._trial.sent)

    @cached_property
    def _fainter(self) -> Image.Image:
        return Image.blend(view_of(on_white(self._trial.cover)), self._view, _FAINTER)


def _screen_scale(size: Size) -> float:
    """Returns how far a phone's screen shrinks a picture."""
    return min(1, PHONE_SCREEN[0] / size[0], PHONE_SCREEN[1] / size[1])


def _page_around(size: Size, scale: float) -> str:
    """Returns the spec of a page that shows a picture at this scale, with some text around it."""
    shown = scaled_size(size, scale)
    width, height = (max(_LEAST_PAGE_SIDE, side + 2 * _PAGE_MARGIN) for side in shown)
    return f"page:{scale}:{width}x{height}"
