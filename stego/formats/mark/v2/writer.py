"""Fitting a frame into one cover for one channel, by trials through the real attacks."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice

import numpy as np
from PIL import Image

from stego.attacks.channel import Channel
from stego.formats.coder import Candidate, Strength
from stego.formats.mark.change import Change
from stego.formats.mark.v2.canvas import Canvas, load_of
from stego.formats.mark.v2.erasing import without_secret
from stego.formats.mark.v2.forms import FORMS, Form
from stego.formats.mark.v2.frame import Frame
from stego.formats.mark.v2.hopes import MOST_GAIN, Hopes
from stego.formats.mark.v2.layers import MIN_SIDE, middle_size
from stego.formats.mark.v2.pattern import Pattern
from stego.formats.mark.v2.trial import LEAST_MARGIN, Trial
from stego.images.geometry import check_cover_side
from stego.runtime.contract import Runtime
from stego.secrets import Recovery

# A secret that is lost is raised: a short one as far as the least PSNR, and a long one this far.
_RAISES, _MOST_LONG_GAIN, _MOST_TRIES = (1.12, 1.5), 2, 10
# Where JPEG rounds faint chips away, the capacity grows with at most this power of the gain.
_STEEPEST_GROWTH = 4
# In bits a chip: more than any cover holds, and what the room is measured with.
_HOPELESS_LOAD, _PROBE_LOAD = 0.4, 0.045
# Of a channel's arrivals. The harshest come first, and trials meet the rest.
_MEASURED_ARRIVALS = 3
_ROOM_SHARES = (0.95, 0.8, 0.5)
# Where white or black clips the change, the least PSNR comes at a higher gain.
_CLIPPING_ALLOWANCE = 1.5
_NO_HOPES, _PROMISED_JPEG = Hopes(), "jpeg:80"

_Ladder = Callable[[float, float], Iterator[tuple[float, Trial]]]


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
        self._accepted: tuple[float, Trial] | None = None
        """The gain and the trial of the last mark that was offered in that canvas."""

    def candidates(
        self, frame: Frame, recovery: Recovery, hopes: Hopes = _NO_HOPES, may_raise: bool = True
    ) -> Iterator[Candidate]:
        """Yields ever stronger ones, from the faintest that outlasts what is hoped for."""
        form, channel = frame.form, self._channel
        if load_of(form, channel.cover.size) > _HOPELESS_LOAD:
            return
        canvas = self._canvas(form)
        ladder: _Ladder = partial(
            self._ladder, canvas.change(frame.word, frame), canvas.min_psnr, frame
        )
        if self._accepted and self._accepted[1].has_ample_margin:
            _, trial = next(ladder(self._accepted[0], 0))
            yield Candidate(trial.container, partial(trial.recovery, recovery), is_proven=True)
        start, missed = self._least_for(hopes, ladder)
        if hopes.on_middle_view and (missed or start > MOST_GAIN):
            better = self._on_middle_view(frame, hopes, math.inf if missed else start)
            if better:
                (start, ladder), missed = better, ()
        recovery = replace(recovery, misses=missed if hopes.are_promised else ())
        promised = [_PROMISED_JPEG] * (channel.spec is None and not channel.has_plain_save)
        for gain, trial in ladder(
            start, may_raise and (math.inf if form.is_short else _MOST_LONG_GAIN)
        ):
            if not trial.first_lost(promised):
                self._accepted = (gain, trial) if form.is_mark else None
                yield Candidate(trial.container, partial(trial.recovery, recovery))

    def _on_middle_view(
        self, frame: Frame, hopes: Hopes, most: float
    ) -> tuple[float, _Ladder] | None:
        """It outlasts a resize better, and a crop worse."""
        if not (size := middle_size(self._cover.size)):
            return None
        canvas = Canvas(self._runtime, self._cover, self._pattern, frame.form, self._strength, size)
        ladder = partial(self._ladder, canvas.change(frame.word), canvas.min_psnr, frame)
        trials = ladder(self._least_gain, most)
        return next(
            ((x, ladder) for x, trial in trials if not trial.first_lost(hopes.on_middle_view)), None
        )

    def _least_for(self, hopes: Hopes, ladder: _Ladder) -> tuple[float, tuple[str, ...]]:
        """Returns the gain at which as many hopes hold as can, and the specs of the others."""
        missed: tuple[str, ...] = ()
        while specs := [spec for spec in hopes.specs if spec not in missed]:
            for gain, trial in ladder(self._least_gain, hopes.most_gain):
                if not (lost := trial.first_lost(specs)):
                    return gain, missed
            missed += (str(lost),)
        return self._least_gain, missed

    def _ladder(
        self, change: Change, min_psnr: float, frame: Frame, gain: float, most: float
    ) -> Iterator[tuple[float, Trial]]:
        """Each step up is by what the trial before it lacked."""
        most = min(most, _CLIPPING_ALLOWANCE * change.gain_at(min_psnr))
        for _ in range(_MOST_TRIES):
            container, is_strongest = change.container(gain, min_psnr)
            yield gain, (trial := self._trial(container, frame))
            lack = LEAST_MARGIN / max(trial.margin, 1e-3)
            is_hopeless = not frame.form.is_short and (most / gain) ** _STEEPEST_GROWTH < lack
            if is_strongest or gain >= most or is_hopeless:
                return
            gain = min(most, gain * float(np.clip(1.03 * math.sqrt(lack), *_RAISES)))

    @cached_property
    def estimated_room(self) -> int:
        """For a packed payload, at a gain of 1."""
        size = self._channel.cover.size
        form = min(FORMS, key=lambda each: abs(load_of(each, size) - _PROBE_LOAD) + each.is_mark)
        frame = self._pattern.keys.sealed(form, bytes(form.body_bytes))
        canvas = self._canvas(form)
        container, _ = canvas.change(frame.word).container(self._least_gain, canvas.min_psnr)
        channel = replace(self._channel, spec=self._channel.spec or _PROMISED_JPEG)
        arrivals = islice(channel.arrivals(channel.saved(container)), _MEASURED_ARRIVALS)
        bits = min(map(self._trial(container, frame).capacity, arrivals)) / LEAST_MARGIN
        fitting = (
            each.body_bytes - 1 for each in FORMS if not each.is_mark and each.frame_bits <= bits
        )
        return max(fitting, default=0)

    def proven_room(self, too_many: int) -> int:
        """Returns the size of a packed payload that has been seen to come back."""
        for length in (int(share * min(self.estimated_room, too_many)) for share in _ROOM_SHARES):
            frame = self._pattern.keys.payload_frame(bytes(length))
            if not (frame and length):
                break
            for container, test, _ in self.candidates(frame, Recovery("")):
                if test and self._channel.recovery(self._channel.saved(container), test):
                    return length
        return 0

    def _canvas(self, form: Form) -> Canvas:
        if not self._last_canvas or self._last_canvas[0] != form:
            self._accepted = None
            canvas = Canvas(self._runtime, self._cover, self._pattern, form, self._strength)
            self._last_canvas = form, canvas
        return self._last_canvas[1]

    def _trial(self, container: Image.Image, frame: Frame) -> Trial:
        return Trial(self._runtime, self._pattern, self._channel, container, frame)
