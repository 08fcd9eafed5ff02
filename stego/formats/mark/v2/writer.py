"""Fitting a frame into one cover for one channel, by trials through the real attacks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice

import numpy as np
from PIL import Image

from stego.attacks.channel import Channel
from stego.formats.coder import Candidate, Strength
from stego.formats.mark.v2.canvas import Canvas, load_of
from stego.formats.mark.v2.erasing import without_secret
from stego.formats.mark.v2.forms import FORMS, Form
from stego.formats.mark.v2.frame import Frame
from stego.formats.mark.v2.layers import MIN_SIDE
from stego.formats.mark.v2.pattern import Pattern
from stego.formats.mark.v2.trial import LEAST_MARGIN, PROMISED_JPEG, Trial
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
        self._strength, self._cover = (
            strength,
            without_secret(runtime, pattern, channel.cover, is_mark),
        )
        self._last_canvas: tuple[Form, Canvas] | None = None
        self._first_trial: Trial | None = None

    def candidates(
        self,
        frame: Frame,
        recovery: Recovery,
        hoped_for: Sequence[str] = (),
        may_raise: bool = True,
    ) -> Iterator[Candidate]:
        """Yields ever stronger ones. Those that miss any of `hoped_for` come last, and say so."""
        if load_of(frame.form, self._channel.cover.size) > _HOPELESS_LOAD:
            return
        canvas, missing = self._canvas(frame.form), list[tuple[float, str]]()
        change = canvas.change(frame.word, frame)
        gain = 1.0 if isinstance(self._strength, str) else math.inf
        most = change.gain_at(canvas.min_psnr) * 1.3
        most = min(most, math.inf if frame.form.is_short else _MOST_LONG_GAIN) if may_raise else 1
        promised = [PROMISED_JPEG] * (
            self._channel.spec is None and not self._channel.has_plain_save
        )
        for _ in range(_MOST_TRIES):
            container, is_strongest = change.container(gain, canvas.min_psnr)
            trial = self._trial(container, frame)
            if gain == 1 and not hoped_for and self._is_proven(trial):
                yield Candidate(container, partial(trial.recovery, recovery), is_proven=True)
            if trial.first_lost(promised) is None:
                if spec := trial.first_lost(hoped_for):
                    missing.append((gain, spec))
                else:
                    yield Candidate(container, partial(trial.recovery, recovery))
            lack = LEAST_MARGIN / max(trial.margin, 1e-3)
            is_hopeless = not frame.form.is_short and (most / gain) ** _STEEPEST_GROWTH < lack
            if is_strongest or gain >= most or is_hopeless:
                break
            gain = min(most, gain * float(np.clip(1.03 * math.sqrt(lack), *_RAISES)))
        for gain, spec in missing:
            container, _ = change.container(gain, canvas.min_psnr)
            test = self._trial(container, frame).recovery
            yield Candidate(container, partial(test, replace(recovery, misses=spec)))

    @cached_property
    def estimated_room(self) -> int:
        """For a packed payload, at a gain of 1."""
        size = self._channel.cover.size
        form = min(FORMS, key=lambda each: abs(load_of(each, size) - _PROBE_LOAD) + each.is_mark)
        frame = self._pattern.keys.sealed(form, bytes(form.body_bytes))
        canvas, gain = self._canvas(form), 1 if isinstance(self._strength, str) else math.inf
        container, _ = canvas.change(frame.word).container(gain, canvas.min_psnr)
        channel = replace(self._channel, spec=self._channel.spec or PROMISED_JPEG)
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
            for container, test, _ in (
                self.candidates(frame, Recovery("")) if frame and length else ()
            ):
                if test and self._channel.recovery(self._channel.saved(container), test):
                    return length
        return 0

    def _is_proven(self, trial: Trial) -> bool:
        """Whether another frame has left a wide margin in this canvas, by every way."""
        self._first_trial = self._first_trial or trial
        return self._first_trial is not trial and self._first_trial.has_ample_margin

    def _canvas(self, form: Form) -> Canvas:
        if not self._last_canvas or self._last_canvas[0] != form:
            self._first_trial = None
            self._last_canvas = (
                form,
                Canvas(self._runtime, self._cover, self._pattern, form, self._strength),
            )
        return self._last_canvas[1]

    def _trial(self, container: Image.Image, frame: Frame) -> Trial:
        return Trial(self._runtime, self._pattern, self._channel, container, frame)
