"""From the evidence of a video's exposures to its marks and their times.

A *trail* has, for each exposure, a log-likelihood ratio (LLR) for each bit of the codeword. A
*window* is a run of exposures whose LLRs are added up, and a *part* is a run that has one mark.

Exposures are not independent: an encoder repeats a still scene with all its errors. So nothing here
counts on their number. Every z-score divides a sum by its own length, a decoded mark has passed its
tag, and a named one has a p-value that holds for any LLRs at all (signal/naming.py).
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from stego.formats.mark.v2.decoding import decode_frame
from stego.formats.mark.v2.format import Frame, Pattern
from stego.formats.mark.v2.known_marks import KnownMarks, less_marks
from stego.formats.mark.v2.reader import opened
from stego.formats.mark.v2.tuning import TUNING
from stego.formats.mark.v2.video.tracks import Trail
from stego.formats.mark.v2.video.tuning import VIDEO
from stego.images.arrays import Array
from stego.secrets import Mark, Sighting
from stego.video.exposure import EXPOSURE_SECONDS


class Window(NamedTuple):
    trail: Trail
    numbers: Sequence[int]

    def unexplained(self, known: Sequence[Frame]) -> tuple[Array, float]:
        """Returns its LLRs less the known marks, and the z-score that the header promises them."""
        llrs, promised = self.trail.summed(self.numbers), self.trail.promised(self.numbers)
        present = [x for x in known if _z_score(llrs, x) > TUNING.candidate_z_score]
        rest = less_marks(llrs[None], present)[0]
        promised -= sum(float(llrs @ _signs(frame)) for frame in present)
        return rest, promised / (float(np.linalg.norm(rest)) + 1e-20)


class _Found(NamedTuple):
    window: Window
    p_value: float | None = None


def marks_in(
    pattern: Pattern,
    trails: Sequence[Trail],
    numbers: list[int],
    duration: float,
    table: KnownMarks | None,
) -> list[Mark]:
    """Returns a mark for each part. `numbers` are those of all exposures that were seen, sorted."""
    trails = [trail for trail in trails if trail.llrs]
    windows = list(_windows(trails, numbers))
    found = _decoded(pattern, windows)
    if table:
        found = {x: _Found(found[x].window, table.p_value_of_decoded(x)) for x in found}
        found |= _named(table, windows, list(found))
    marks = []
    for frame, start, end in _Timeline(trails, numbers, duration, found).parts():
        if isinstance(mark := opened(pattern, frame), Mark):
            marks.append(
                Mark(mark.value, Sighting(p_value=found[frame].p_value, start=start, end=end))
            )
    return marks


def _windows(trails: Sequence[Trail], numbers: list[int]) -> Iterator[Window]:
    """Yields the whole video, and then ever longer windows, the clearest of each length first."""

    def clearest_first(runs: list[list[int]]) -> list[Window]:
        windows = [Window(trail, run) for trail in trails for run in runs]
        return sorted(windows, key=lambda each: -each.trail.promised(each.numbers))

    if not trails:
        return
    yield from clearest_first([numbers])
    length = VIDEO.shortest_window
    while length <= numbers[-1] - numbers[0]:
        step = length // 4
        starts = sorted({number - number % step for number in numbers})
        ends = ((bisect_left(numbers, x), bisect_left(numbers, x + length)) for x in starts)
        yield from clearest_first([numbers[first:last] for first, last in ends])
        length *= 2


def _decoded(pattern: Pattern, windows: list[Window]) -> dict[Frame, _Found]:
    """A video gets no more decodes than a photo, so a wrong mark is no likelier in it."""
    found: dict[Frame, _Found] = {}
    decodes_left = TUNING.max_decodes
    for window in windows:
        while decodes_left:
            llrs, z_score = window.unexplained(list(found))
            if z_score < VIDEO.min_decoded_z_score:
                break
            decodes_left -= 1
            frame = decode_frame(pattern.keys, window.trail.form, llrs)
            if frame is None or frame in found:
                break
            found[frame] = _Found(window)
    return found


def _named(table: KnownMarks, windows: list[Window], decoded: list[Frame]) -> dict[Frame, _Found]:
    """Looks for the table's marks in each whole trail, and in the windows with most to explain."""
    found = {}
    for form in table.frames:
        own = [window for window in windows if window.trail.form == form]
        if not own:
            continue
        count = len({window.trail for window in own})
        promising = sorted(own[count:], key=lambda window: -window.unexplained(decoded)[1])
        chosen = [*own[:count], *islice(promising, VIDEO.named_windows)]
        # The whole trails get about half of the p-value, and the windows share the rest.
        priors = np.where(np.arange(len(chosen)) < count, VIDEO.named_windows / count, 1)
        llrs = np.stack([window.trail.summed(window.numbers) for window in chosen])
        for best, frame, p_value in table.named_in(form, llrs, priors, decoded):
            found[frame] = _Found(chosen[best], p_value)
    return found


class _Timeline:
    """Tells which exposures have each mark. A *run* is a range of places in `numbers`."""

    def __init__(
        self,
        trails: Sequence[Trail],
        numbers: list[int],
        duration: float,
        found: dict[Frame, _Found],
    ) -> None:
        self._trails, self._numbers, self._found = trails, numbers, found
        starts = [number * EXPOSURE_SECONDS for number in numbers]
        self._edges = [*starts, round(max(duration, *starts[-1:], 0), 3)]
        """In seconds. An exposure stands for the time until the next that was seen."""
        self._z_scores = {frame: self._z_scores_of(frame) for frame in found}

    def parts(self) -> list[tuple[Frame, float, float]]:
        """Returns each part's mark, start and end, in the order of the starts."""
        runs = {frame: self._runs_of(frame) for frame in self._found}
        parts = []
        for frame, own in runs.items():
            others = [run for other in runs if other != frame for run in runs[other]]
            for run in self._joined(frame, own, others):
                parts.append((frame, self._edges[run.start], self._edges[run.stop]))
        return sorted(parts, key=lambda each: each[1])

    def _z_scores_of(self, frame: Frame) -> Array:
        """Returns the mark's z-score in each exposure, on the trail that has it clearest."""
        places = range(len(self._numbers))
        return np.array([self._z_score_in(frame, range(x, x + 1)) for x in places])

    def _runs_of(self, frame: Frame) -> list[range]:
        """Returns runs of exposures that have the mark, in their order, and at least one."""
        z_scores, found_in = self._z_scores[frame], self._found[frame].window.numbers
        first = bisect_left(self._numbers, found_in[0])
        window = range(first, first + len(found_in))
        usual = np.percentile(z_scores[window], 90)
        least = np.clip(VIDEO.present_share * usual, *VIDEO.present_z_score_range)
        scores = z_scores - least
        # After a cut in a still scene, an encoder keeps a little of the mark that came before.
        clearest = np.max(list(self._z_scores.values()), axis=0)
        is_outshone = (z_scores < VIDEO.present_share * clearest) & (clearest > 2 * least)
        scores[is_outshone] = -np.inf
        runs = _positive_runs(scores, max_drop=VIDEO.bridged_exposures * least)
        clear = [run for run in runs if self._z_score_in(frame, run) > VIDEO.min_part_z_score]
        return clear or [window]

    def _joined(self, frame: Frame, runs: list[range], others: list[range]) -> list[range]:
        """Joins neighbouring runs, unless what lies between them clearly lacks the mark."""
        parts = runs[:1]
        for run in runs[1:]:
            gap = range(parts[-1].stop, run.start)
            has_other = any(x.start < gap.stop and gap.start < x.stop for x in others)
            is_long = self._edges[gap.stop] - self._edges[gap.start] >= VIDEO.min_gap_seconds
            is_faint = self._z_score_in(frame, gap) > VIDEO.absent_z_score
            if has_other or (is_long and not is_faint):
                parts.append(run)
            else:
                parts[-1] = range(parts[-1].start, run.stop)
        return parts

    def _z_score_in(self, frame: Frame, run: range) -> float:
        numbers = self._numbers[run.start : run.stop]
        return max(_z_score(trail.summed(numbers), frame) for trail in self._trails)


def _positive_runs(scores: Array, max_drop: float) -> Iterator[range]:
    """Yields runs with a positive sum. One ends at its peak, once its sum has dropped so far."""
    start = stop = 0
    total = peak = 0.0
    for number, score in enumerate([*scores, -np.inf]):
        total += score
        if total > peak:
            peak, stop = total, number + 1
        elif total <= 0 or total < peak - max_drop:
            if peak:
                yield range(start, stop)
            start, total, peak = number + 1, 0, 0


@lru_cache(maxsize=2 * TUNING.max_decodes)
def _signs(frame: Frame) -> Array:
    signs: Array = 2 * frame.codeword.astype(np.float32) - 1
    return signs


def _z_score(llrs: Array, frame: Frame) -> float:
    """Returns how clearly LLRs speak for a mark. It is 0 if they are for another size of code."""
    if len(llrs) != frame.form.codeword_bits:
        return 0
    return float(llrs @ _signs(frame) / (np.linalg.norm(llrs) + 1e-20))
