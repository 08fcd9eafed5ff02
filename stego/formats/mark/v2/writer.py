"""mark-2's writer: finds the faintest container of a frame that survives the real attacks.

- A *frame* is the secret as encrypted bytes. Its *form* is its kind (a mark, or a *payload*: a
  text, file or picture) and its size. A form is *short* up to 128 bytes.
- A *view* is the cover at a size at which the signal is embedded. The *fine* view is the usual one.
  A short text may go on the smaller *middle* view instead.
- A form's *load* is its bits for each coefficient that could carry one. The *room* is how many
  bytes of payload a cover can hold.
- The *gain* multiplies Hnet's residual. At 1 it is as visible as the strength says.
- A *trial* attacks one container and reads it back. Its *margin* is the capacity that is left, as a
  multiple of the frame's bits. A *climb* makes trials at rising gains.
- *Required* attacks must be survived, which the caller checks for each candidate. *Preferred* ones
  are survived where that costs little, and are reported otherwise. One of them is the *trim*, which
  cuts a twentieth off each side.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from stego.formats.base import CheckedCandidate, Strength
from stego.formats.mark.v2.embedding import Embedder, load_of
from stego.formats.mark.v2.erasing import without_marks, without_payload
from stego.formats.mark.v2.format import (
    END_OF_PAYLOAD,
    FORMS,
    MIN_SIDE,
    Form,
    Frame,
    layer_sizes,
    mark_frame,
    middle_size,
    pattern_of,
    payload_frame,
    smallest_form,
)
from stego.formats.mark.v2.trials import EditTrials, SharedFindings, Trial
from stego.formats.mark.v2.tuning import TUNING
from stego.formats.payload import packed, payload_of
from stego.formats.payload_writer import PayloadWriter
from stego.formats.requirements import HALF, HALF_SIZE, PLAIN_JPEG, TRIM, Requirements
from stego.images.geometry import Size, check_cover_side
from stego.runtime.contract import Runtime
from stego.secrets import File, Mark, Picture, Recovery, Secret, Text
from stego.signal.residual import Residual

if TYPE_CHECKING:
    from stego.attacks.base import Attack

# A step of a climb aims this much too high, so that it seldom lands just short of the margin.
_OVERSHOOT = 1.03


class GainSearch:
    """Makes trials of one residual at ever higher gains."""

    def __init__(
        self, residual: Residual, min_psnr: float, trial_of: Callable[[Image.Image], Trial]
    ) -> None:
        # A climb often starts where the last one ended, and painting a large photo takes a while.
        self._container = lru_cache(maxsize=1)(partial(residual.container, min_psnr=min_psnr))
        self._trial_of = trial_of
        self._max_gain = TUNING.clipping_allowance * residual.gain_at(min_psnr)

    def at(self, gain: float) -> tuple[Trial, bool]:
        """Returns a new trial at this gain, and whether the minimum PSNR allows none stronger."""
        container, is_strongest = self._container(gain)
        return self._trial_of(container), is_strongest or gain >= self._max_gain

    def climb(self, gain: float, max_gain: float) -> Iterator[tuple[float, Trial]]:
        """Yields gains and their trials. Each step makes up what the caller's tests lacked."""
        max_gain = min(max_gain, self._max_gain)
        for _ in range(TUNING.max_gain_steps):
            trial, is_strongest = self.at(gain)
            yield gain, trial
            shortfall = TUNING.min_margin / max(trial.margin, 1e-3)
            is_hopeless = (max_gain / gain) ** TUNING.max_capacity_exponent < shortfall
            if is_strongest or gain >= max_gain or (is_hopeless and not trial.form.is_short):
                return
            # A faint signal's capacity grows as the square of its gain.
            wanted_step = _OVERSHOOT * math.sqrt(shortfall)
            step = np.clip(wanted_step, TUNING.min_gain_step, TUNING.max_gain_step)
            gain = min(max_gain, gain * float(step))

    def evenly_above(self, gain: float) -> Iterator[tuple[float, Trial]]:
        """Yields higher gains in even steps, for a loss that no margin measures: the search's."""
        _, is_strongest = self.at(gain)
        for _ in range(TUNING.max_gain_steps):
            if is_strongest:
                return
            gain *= TUNING.even_gain_step
            trial, is_strongest = self.at(gain)
            yield gain, trial


class _Start(NamedTuple):
    """Where the search for a container begins: the lowest gain that the preferred attacks need."""

    search: GainSearch
    gain: float
    missed: tuple[str, ...] = ()
    """The preferred attacks that no gain survives."""


@dataclass
class Mark2Candidate(CheckedCandidate):
    trial: Trial
    gain: float
    edits: EditTrials
    recovery: Recovery
    """What a receiver gets, if the frame comes back."""
    requirements: Requirements
    start: _Start | None = None
    """None for a further mark, which takes its gain from the one before it."""

    def __post_init__(self) -> None:
        self.container = self.trial.container
        self.is_proven = self.start is None

    def read_back(self, arrival: Image.Image) -> Recovery | None:
        return self.recovery if self.trial.survives_required(arrival) else None

    def begin_trials(self) -> None:
        self.edits.begin(self.requirements.preferred.edits)

    def missed_attacks(self) -> tuple[str, ...]:
        preferred = self.requirements.preferred
        if preferred.compressions and self.start and self.gain == self.start.gain:
            lost = self.start.missed
        else:
            lost = tuple(spec for spec in preferred.compressions if self.trial.first_lost([spec]))
        return *lost, *self.edits.missed(preferred.edits)


class Mark2Writer(PayloadWriter):
    def __init__(
        self, runtime: Runtime, requirements: Requirements, strength: Strength, key: str | None
    ) -> None:
        super().__init__(runtime, requirements, strength, key)
        self._size = self.channel.cover.size
        check_cover_side(self._size, MIN_SIDE)
        self._pattern = pattern_of(key)
        # A strength that is a PSNR is met exactly, which an infinite gain stands for.
        self._min_gain = 1 if isinstance(strength, str) else math.inf
        self._probed_rooms: dict[Form, int] = {}
        self._last_embedder: Embedder | None = None
        self._last_mark: Mark2Candidate | None = None
        self._shared = SharedFindings()
        """These two are of the last embedder's marks."""

    def candidates(self, secret: Secret) -> Iterator[Mark2Candidate]:
        if isinstance(secret, Picture):
            yield from self._picture_candidates(secret)
        elif frame := self._frame_of(secret):
            yield from self._frame_candidates(frame, Recovery(secret.kind))

    def is_limited_by_room(self, secret: Secret) -> bool:
        if isinstance(secret, Picture):
            return True
        frame = self._frame_of(secret)
        return frame is None or not frame.form.is_short

    def _frame_of(self, secret: Text | File) -> Frame | None:
        if isinstance(secret, Mark):
            return mark_frame(self._pattern.keys, secret.value)
        return payload_frame(self._pattern.keys, packed(payload_of(secret)))

    def _picture_candidates(self, picture: Picture) -> Iterator[Mark2Candidate]:
        """Compresses the picture ever further. The largest is tried without raising the gain."""
        rooms = (
            int(self._room_at_min_gain * TUNING.picture_shrinkage**number)
            for number in range(TUNING.picture_tries)
        )
        enough_psnr = min(self.requirements.enough_psnr, TUNING.enough_picture_psnr)
        for number, compressed in enumerate(self._packed_pictures(picture, rooms, enough_psnr)):
            if not (frame := payload_frame(self._pattern.keys, compressed.content)):
                return
            start = _Start(self._gain_search(frame), self._min_gain)
            max_gain = _max_gain(frame.form) if number else 0
            yield from self._climb(start, max_gain, compressed.recovery)

    def _frame_candidates(self, frame: Frame, recovery: Recovery) -> Iterator[Mark2Candidate]:
        """Yields ever stronger containers, from the faintest that passes the preferred attacks."""
        if self.requirements.is_trial:
            # The caller only asks whether the secret fits, so faintness does not matter.
            yield from self._strongest(frame, recovery)
            return
        if load_of(frame.form, self._size) > TUNING.hopeless_load:
            return
        yield from self._sparing_candidates(frame, recovery)
        search = self._gain_search(frame)
        # Marks for several clients of one cover need about the same gain, so one search serves all.
        if frame.form.is_mark and (candidate := self._at_last_gain(search, recovery)):
            yield candidate
        prefers_trim = frame.form.is_short and TRIM in self.requirements.preferred.edits
        start = self._start_for(frame, search)
        if start.missed:
            yield from self._sparing_candidates(frame, recovery, may_miss=start.missed)
        for candidate in self._climb(start, _max_gain(frame.form), recovery, prefers_trim):
            if frame.form.is_mark:
                self._last_mark = candidate
            yield candidate

    def _sparing_candidates(
        self, frame: Frame, recovery: Recovery, may_miss: tuple[str, ...] = ()
    ) -> Iterator[Mark2Candidate]:
        """Yields containers that leave flat colour and clear sky clean, if that loses nothing.

        Grain shows most there, and a harsh JPEG wipes it out first. A mark covers those parts all
        the same, so that any crop of a photo can be traced.
        """
        preferred = self.requirements.preferred
        # Only a short text has preferred compressions, which tell what sparing costs.
        if not preferred.compressions or self._min_gain == math.inf:
            return
        for spared_layers in self._embedder_for(frame.form).sparings():
            search = self._gain_search(frame, spared_layers=spared_layers)
            start = self._min_gain_for(
                preferred.compressions, search, TUNING.max_sparing_gain, may_miss
            )
            if set(start.missed) <= set(may_miss):
                start = self._better_of(start, frame, spared_layers)
                for candidate in self._climb(start, start.gain, recovery):
                    if all(map(candidate.edits.survives, preferred.edits)):
                        yield candidate

    def _strongest(self, frame: Frame, recovery: Recovery) -> Iterator[Mark2Candidate]:
        """Yields only the strongest container, which tells soonest whether any would hold."""
        if load_of(frame.form, self._size) <= TUNING.hopeless_load:
            gain = max(self._min_gain, _max_gain(frame.form))
            yield from self._climb(_Start(self._gain_search(frame), gain), gain, recovery)

    def _at_last_gain(self, search: GainSearch, recovery: Recovery) -> Mark2Candidate | None:
        """Returns a further mark at the last one's gain, if that had much to spare."""
        last = self._last_mark
        if not (last and last.trial.has_ample_margin):
            return None
        trial, _ = search.at(last.gain)
        edits = EditTrials(trial, last.gain, self._shared)
        needs_trim = TRIM in self.requirements.preferred.edits and last.edits.survives(TRIM)
        if needs_trim and not edits.survives(TRIM):
            return None
        return Mark2Candidate(trial, last.gain, edits, recovery, self.requirements)

    def _climb(
        self, start: _Start, max_gain: float, recovery: Recovery, prefers_trim: bool = False
    ) -> Iterator[Mark2Candidate]:
        """Yields a candidate for each gain of a climb.

        With `prefers_trim`, the first one that would only fail a trim is preceded by a stronger
        one that survives it, if there is such a one.
        """

        def candidate_at(gain: float, trial: Trial) -> Mark2Candidate:
            shared = self._shared if trial.form.is_mark else SharedFindings()
            edits = EditTrials(trial, gain, shared)
            return Mark2Candidate(trial, gain, edits, recovery, self.requirements, start)

        needs_plain_jpeg = self.channel.spec is None and not self.requirements.includes_harsh_jpeg
        for gain, trial in start.search.climb(start.gain, max_gain):
            if needs_plain_jpeg and trial.first_lost([PLAIN_JPEG]):
                continue
            candidate = candidate_at(gain, trial)
            if prefers_trim and trial.survives_harshest and not candidate.edits.survives(TRIM):
                prefers_trim = False
                stronger = (candidate_at(*each) for each in start.search.evenly_above(gain))
                yield from islice((each for each in stronger if each.edits.survives(TRIM)), 1)
            yield candidate

    def _start_for(self, frame: Frame, search: GainSearch) -> _Start:
        """Finds the gain, and for a short text the view, that the preferred attacks call for."""
        compressions = self.requirements.preferred.compressions
        if not compressions:
            return self._min_gain_for(
                self._small_sizes(frame.form), search, TUNING.max_preferred_gain
            )
        return self._better_of(self._min_gain_for(compressions, search, math.inf), frame)

    def _small_sizes(self, form: Form) -> tuple[str, ...]:
        """Returns the spec of the smallest size at which most covers hold this form, if any."""
        is_faint = self.strength not in ("normal", "strong")
        if is_faint or not self.requirements.preferred.includes_small_sizes:
            return ()
        if form.is_mark:
            has_coarse_layer = len(layer_sizes(self._size, form)) > 1
            return (TUNING.smallest_thumbnail,) if has_coarse_layer else ()
        for app in TUNING.small_sizes:
            if max(self._size) > app.side and load_of(form, self._size) < app.max_load:
                return (app.spec,)
        return ()

    def _better_of(self, fine: _Start, frame: Frame, spared_layers: int = 0) -> _Start:
        """Tries a short text on the middle view, and takes that if it misses less or shows less.

        A middle view survives a resize better and a crop worse, so it must also survive a crop.
        """
        compressions, middle_view = (
            self.requirements.preferred.compressions,
            middle_size(self._size),
        )
        is_strained = fine.missed or fine.gain > TUNING.max_preferred_gain
        if not (is_strained and middle_view and HALF_SIZE in compressions):
            return fine
        search = self._gain_search(frame, middle_view, spared_layers)
        specs = *compressions, HALF
        max_gain = math.inf if fine.missed else fine.gain
        middle = self._min_gain_for(specs, search, max_gain, may_miss=fine.missed)
        misses_fewer = set(middle.missed) < set(fine.missed)
        is_fainter = set(middle.missed) == set(fine.missed) and middle.gain <= fine.gain
        return middle if misses_fewer or is_fainter else fine

    def _min_gain_for(
        self,
        specs: tuple[str, ...],
        search: GainSearch,
        max_gain: float,
        may_miss: tuple[str, ...] | None = None,
    ) -> _Start:
        """Finds the lowest gain that survives the specs, less those that even `max_gain` loses.

        If `may_miss` is given, the search ends at the first lost spec that is not among them.
        """
        missed: tuple[str, ...] = ()
        while remaining := [spec for spec in specs if spec not in missed]:
            for gain, trial in search.climb(self._min_gain, max_gain):
                if not (lost := trial.first_lost(remaining)):
                    return _Start(search, gain, missed)
            missed += (str(lost),)
            if may_miss is not None and lost not in may_miss:
                break
        return _Start(search, self._min_gain, missed)

    def estimated_room(self) -> int:
        return self._room_at_max_gain

    def proven_room(self, too_large: Secret, to_beat: int = 0) -> int:
        if isinstance(too_large, Picture) or not self.is_limited_by_room(too_large):
            return 0
        if to_beat:
            first_estimate = self._room_of_probe(self._first_probe)
            if 0 < TUNING.max_probe_error * first_estimate < to_beat:
                return 0
            if self._room_at_max_gain <= to_beat:
                return 0

        def candidates_of(length: int) -> Iterator[Mark2Candidate]:
            if frame := payload_frame(self._pattern.keys, bytes(length)):
                yield from self._strongest(frame, Recovery(File.kind))

        most = min(self._room_at_max_gain, len(packed(payload_of(too_large))))
        lengths = (int(share * most) for share in TUNING.proven_room_shares)
        return int(TUNING.promised_room_share * self._first_proven(lengths, candidates_of))

    @cached_property
    def _room_at_min_gain(self) -> int:
        return self._probed_room(self._first_probe, self._min_gain)

    @cached_property
    def _room_at_max_gain(self) -> int:
        """About how many bytes of a packed payload fit, at the highest gain that they would get.

        The residual is shaped for its frame's size, so each probe has the size that the last found.
        """
        form, largest_fitting = self._first_probe, 0
        for _ in range(TUNING.max_probes):
            room = self._room_of_probe(form)
            probed = _room_of(form)
            if math.isclose(room, probed, rel_tol=TUNING.probe_tolerance):
                return room
            if room > probed:
                largest_fitting = max(largest_fitting, probed)
            # A room of 0 means that the header was lost, and so only that the probe was too large.
            wanted = max(room, largest_fitting, probed // TUNING.max_probe_shrinkage)
            form = smallest_form(False, wanted + len(END_OF_PAYLOAD)) or form
            if _room_of(form) == largest_fitting:
                break
        return max(largest_fitting, min(room, probed))

    def _room_of_probe(self, form: Form) -> int:
        if form not in self._probed_rooms:
            self._probed_rooms[form] = self._probed_room(form, max(self._min_gain, _max_gain(form)))
        return self._probed_rooms[form]

    @property
    def _first_probe(self) -> Form:
        payloads = (form for form in FORMS if not form.is_mark)
        return min(payloads, key=lambda x: abs(load_of(x, self._size) - TUNING.first_probe_load))

    @cached_property
    def _probe_attacks(self) -> list["Attack"]:
        """The attacks that the room is measured with. Trials meet the channel's others."""
        return replace(self.channel, spec=self.channel.spec or PLAIN_JPEG).likely_harshest

    def _probed_room(self, form: Form, gain: float) -> int:
        """Measures the capacity that a probe of this form has left, and returns it as a room."""
        # A sealed frame would have a new nonce each time, and so another capacity.
        frame = Frame(form, np.random.default_rng(0).bytes(form.frame_bits // 8))
        trial, _ = self._gain_search(frame).at(gain)
        capacities = []
        for attack in self._probe_attacks:
            capacities.append(trial.capacity(self.channel.attacked(trial.sent, attack)))
            if not capacities[-1]:
                return 0
        if capacities:
            # Further probes need meet only the attack that has left the least.
            self._probe_attacks = [self._probe_attacks[int(np.argmin(capacities))]]
        usable_bits = min(capacities or [trial.capacity(trial.sent)]) / TUNING.min_margin
        fitting = (x for x in FORMS if not x.is_mark and x.frame_bits <= usable_bits)
        return max(map(_room_of, fitting), default=0)

    def _gain_search(
        self, frame: Frame, middle_view: Size | None = None, spared_layers: int = 0
    ) -> GainSearch:
        embedder = self._embedder_for(frame.form, middle_view)
        residual = embedder.residual(frame.codeword, frame, spared_layers)
        trial_of = partial(Trial, self.runtime, self._pattern, self.requirements, frame=frame)
        return GainSearch(residual, embedder.min_psnr, trial_of)

    def _embedder_for(self, form: Form, middle_view: Size | None = None) -> Embedder:
        """The cover is only analysed again for another form, or a middle view."""
        embedder = self._last_embedder
        if middle_view or embedder is None or embedder.form != form:
            cover = self._cover_for_marks if form.is_mark else self._cover_for_payloads
            embedder = Embedder(
                self.runtime, cover, self._pattern, form, self.strength, middle_view
            )
            if not middle_view:
                self._last_embedder, self._last_mark = embedder, None
                self._shared = SharedFindings()
        return embedder

    @cached_property
    def _cover_for_marks(self) -> Image.Image:
        return without_marks(self.runtime, self._pattern, self.channel.cover)

    @cached_property
    def _cover_for_payloads(self) -> Image.Image:
        return without_payload(self.runtime, self._pattern, self.channel.cover)


def _max_gain(form: Form) -> float:
    """Returns how far the gain is raised for a frame that fails to decode."""
    return math.inf if form.is_short else TUNING.max_long_gain


def _room_of(form: Form) -> int:
    """Returns the bytes of the largest packed payload that a form holds."""
    return form.body_bytes - len(END_OF_PAYLOAD)
