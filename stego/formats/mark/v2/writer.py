"""Fitting a frame into one cover for one channel, by trials through the real attacks."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from stego.attacks.channel import Channel
from stego.formats.coder import Candidate, Strength
from stego.formats.mark.change import Change
from stego.formats.mark.v2.canvas import Canvas, load_of
from stego.formats.mark.v2.edit_trials import EditTrials, SharedFindings
from stego.formats.mark.v2.erasing import without_secret
from stego.formats.mark.v2.forms import FORMS, Form, form_for
from stego.formats.mark.v2.frame import Frame
from stego.formats.mark.v2.hopes import MOST_GAIN, Hopes
from stego.formats.mark.v2.ladder import Ladder
from stego.formats.mark.v2.layers import MIN_SIDE, middle_size
from stego.formats.mark.v2.pattern import Pattern
from stego.formats.mark.v2.trial import LEAST_MARGIN, Trial
from stego.formats.promises import HALF, TRIM
from stego.images.geometry import check_cover_side
from stego.runtime.contract import Runtime
from stego.secrets import Recovery

if TYPE_CHECKING:
    from stego.attacks.base import Attack

# A secret that is lost is raised: a short one as far as the least PSNR, and a long one this far.
_MOST_LONG_GAIN = 2
# In bits a chip: more than any cover holds, and what the room is first measured with.
_HOPELESS_LOAD = 0.4
_PROBE_LOAD = 0.045
_MOST_PROBES = 4
_PROBE_SHRINKAGE = 3
_NEAR_ENOUGH = 0.15
# The shares of the estimated room that are tried.
_ROOM_SHARES = (1, 0.92, 0.8, 0.5)
# The capacity differs a little from one secret to the next.
_PROMISED_SHARE = 0.96
_NO_HOPES = Hopes()
_PROMISED_JPEG = "jpeg:80"


class _Offer(NamedTuple):
    """A container that is offered as a candidate."""

    gain: float
    trial: Trial
    edits: EditTrials


class Writer:
    def __init__(
        self,
        runtime: Runtime,
        pattern: Pattern,
        channel: Channel,
        strength: Strength,
        is_mark: bool,
    ) -> None:
        check_cover_side(channel.cover.size, MIN_SIDE)
        self._runtime, self._pattern, self._channel = runtime, pattern, channel
        self._cover = without_secret(runtime, pattern, channel.cover, is_mark)
        self._strength, self._least_gain = strength, 1 if isinstance(strength, str) else math.inf
        self._last_canvas: tuple[Form, Canvas] | None = None
        self._accepted: _Offer | None = None
        """The last mark that was offered in that canvas."""
        self._shared = SharedFindings()

    def candidates(
        self, frame: Frame, recovery: Recovery, hopes: Hopes = _NO_HOPES, may_raise: bool = True
    ) -> Iterator[Candidate]:
        """Yields ever stronger ones, from the faintest that outlasts what is hoped for."""
        form, channel = frame.form, self._channel
        if load_of(form, channel.cover.size) > _HOPELESS_LOAD:
            return
        canvas = self._canvas(form)
        ladder = self._ladder(canvas, canvas.change(frame.word, frame), frame)
        shared = self._shared if form.is_mark else SharedFindings()
        if candidate := self._like_the_last(ladder, recovery, hopes):
            yield candidate
        start, missed = self._least_for(hopes.specs, ladder, hopes.most_gain)
        if hopes.may_take_middle_view and (missed or start > MOST_GAIN):
            better = self._on_middle_view(frame, hopes, start, missed)
            ladder, start, missed = better or (ladder, start, missed)

        def misses(gain: float, trial: Trial, edits: EditTrials) -> tuple[str, ...]:
            lost = missed if hopes.are_promised else ()
            if hopes.are_promised and gain != start:
                lost = tuple(spec for spec in hopes.specs if trial.first_lost([spec]))
            return *lost, *edits.missed(hopes.edits)

        most = (math.inf if form.is_short else _MOST_LONG_GAIN) if may_raise else 0
        if not hopes.is_faint:
            start = max(start, most)
        may_save_trim = TRIM in hopes.edits and form.is_short
        for gain, trial, edits in self._trials(ladder, start, most, shared, may_save_trim):
            self._accepted = _Offer(gain, trial, edits) if form.is_mark else None
            test = partial(trial.recovery, recovery)
            yield Candidate(trial.container, test, misses=partial(misses, gain, trial, edits))

    def _like_the_last(self, ladder: Ladder, recovery: Recovery, hopes: Hopes) -> Candidate | None:
        """Returns a further mark at the gain of the last one, if that one had much to spare."""
        if not (self._accepted and self._accepted.trial.has_ample_margin):
            return None
        gain, _, last = self._accepted
        trial, _ = ladder.at(gain)
        edits = EditTrials(trial, gain, self._shared)
        if TRIM in hopes.edits and last.outlasts(TRIM) and not edits.outlasts(TRIM):
            return None
        test = partial(trial.recovery, recovery)
        return Candidate(trial.container, test, True, partial(edits.missed, hopes.edits))

    def _trials(
        self, ladder: Ladder, start: float, most: float, shared: SharedFindings, may_save_trim: bool
    ) -> Iterator[_Offer]:
        """Yields the ladder's containers. Before one that loses a trim comes one that keeps it."""
        needs_jpeg = self._channel.spec is None and not self._channel.has_plain_save
        for gain, trial in ladder.climb(start, most):
            if needs_jpeg and trial.first_lost([_PROMISED_JPEG]):
                continue
            edits = EditTrials(trial, gain, shared)
            if may_save_trim and trial.outlasts_first_arrival and not edits.outlasts(TRIM):
                may_save_trim = False
                raised = (
                    _Offer(higher, each, EditTrials(each, higher, shared))
                    for higher, each in ladder.evenly_above(gain)
                )
                yield from islice((each for each in raised if each.edits.outlasts(TRIM)), 1)
            yield _Offer(gain, trial, edits)

    def _on_middle_view(
        self, frame: Frame, hopes: Hopes, fine_gain: float, fine_missed: tuple[str, ...]
    ) -> tuple[Ladder, float, tuple[str, ...]] | None:
        """Returns a middle view's ladder, gain and misses, if it does better than the fine view.

        A middle view outlasts a resize better and a crop worse, so it must also outlast a crop.
        """
        if not (size := middle_size(self._cover.size)):
            return None
        canvas = Canvas(self._runtime, self._cover, self._pattern, frame.form, self._strength, size)
        ladder = self._ladder(canvas, canvas.change(frame.word), frame)
        most = math.inf if fine_missed else fine_gain
        gain, missed = self._least_for((*hopes.specs, HALF), ladder, most, may_miss=fine_missed)
        misses_fewer = set(missed) < set(fine_missed)
        is_fainter = set(missed) == set(fine_missed) and gain <= fine_gain
        return (ladder, gain, missed) if misses_fewer or is_fainter else None

    def _least_for(
        self,
        specs: tuple[str, ...],
        ladder: Ladder,
        most: float,
        may_miss: tuple[str, ...] | None = None,
    ) -> tuple[float, tuple[str, ...]]:
        """Returns the gain at which as many specs hold as can, and the others.

        It gives up at the first miss that is not in `may_miss`, if that is given.
        """
        missed: tuple[str, ...] = ()
        while left := [spec for spec in specs if spec not in missed]:
            for gain, trial in ladder.climb(self._least_gain, most):
                if not (lost := trial.first_lost(left)):
                    return gain, missed
            missed += (str(lost),)
            if may_miss is not None and lost not in may_miss:
                break
        return self._least_gain, missed

    def _ladder(self, canvas: Canvas, change: Change, frame: Frame) -> Ladder:
        return Ladder(change, canvas.min_psnr, partial(self._trial, frame=frame))

    @cached_property
    def faint_room(self) -> int:
        """About how many bytes of a packed payload fit without a raise of the gain."""
        return _room_for(self._usable_bits(self._first_probe, self._least_gain))

    @cached_property
    def estimated_room(self) -> int:
        """About how many bytes of a packed payload fit, at the highest gain that they would get.

        The pattern is shaped for its secret's size, so each probe has the size that the last found.
        """
        form, fitting = self._first_probe, 0
        for _ in range(_MOST_PROBES):
            most = math.inf if form.is_short else _MOST_LONG_GAIN
            room = _room_for(self._usable_bits(form, max(self._least_gain, most)))
            probed = form.body_bytes - 1
            if math.isclose(room, probed, rel_tol=_NEAR_ENOUGH):
                return room
            if room > probed:
                fitting = max(fitting, probed)
            # A header that is not heard says only that the probe was too large.
            form = form_for(False, max(room, fitting, probed // _PROBE_SHRINKAGE) + 1) or form
            if form.body_bytes - 1 == fitting:
                break
        return max(fitting, min(room, probed))

    def proven_room(self, too_many: int) -> int:
        """Returns a little less than the size of a packed payload that was seen to come back."""
        for length in (int(share * min(self.estimated_room, too_many)) for share in _ROOM_SHARES):
            frame = self._pattern.keys.payload_frame(bytes(length))
            if not (frame and length):
                break
            for container, test, *_ in self.candidates(frame, Recovery(""), Hopes(is_faint=False)):
                if test and self._channel.recovery(self._channel.saved(container), test):
                    return int(_PROMISED_SHARE * length)
        return 0

    @cached_property
    def _harshest(self) -> list["Attack"]:
        """The attacks that the room is measured with. Trials meet the channel's others."""
        return replace(self._channel, spec=self._channel.spec or _PROMISED_JPEG).likely_harshest

    @property
    def _first_probe(self) -> Form:
        size = self._channel.cover.size
        return min(FORMS, key=lambda each: abs(load_of(each, size) - _PROBE_LOAD) + each.is_mark)

    def _usable_bits(self, form: Form, gain: float) -> float:
        """Returns how many bits a frame of this form could have, after the harshest attack."""
        # A sealed frame would have a new nonce each time, and so another capacity.
        frame = Frame(form, np.random.default_rng(0).bytes(form.frame_bits // 8))
        canvas = self._canvas(form)
        container, _ = canvas.change(frame.word).container(gain, canvas.min_psnr)
        channel, trial = self._channel, self._trial(container, frame)
        if not self._harshest:
            return trial.capacity(trial.sent) / LEAST_MARGIN
        capacities = []
        for attack in self._harshest:
            capacities.append(trial.capacity(channel.attacked(trial.sent, attack)))
            if not capacities[-1]:
                return 0
        # Further probes need meet only the attack that has left the least.
        self._harshest = [self._harshest[int(np.argmin(capacities))]]
        return min(capacities) / LEAST_MARGIN

    def _canvas(self, form: Form) -> Canvas:
        if not self._last_canvas or self._last_canvas[0] != form:
            self._accepted, self._shared = None, SharedFindings()
            canvas = Canvas(self._runtime, self._cover, self._pattern, form, self._strength)
            self._last_canvas = form, canvas
        return self._last_canvas[1]

    def _trial(self, container: Image.Image, frame: Frame) -> Trial:
        return Trial(self._runtime, self._pattern, self._channel, container, frame)


def _room_for(bits: float) -> int:
    """Returns the bytes of the largest packed payload whose frame has at most so many bits."""
    fitting = (x.body_bytes - 1 for x in FORMS if not x.is_mark and x.frame_bits <= bits)
    return max(fitting, default=0)
