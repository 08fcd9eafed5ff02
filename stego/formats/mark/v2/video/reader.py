"""Decides which of a video's exposures are read, and finds where the pattern lies in them.

An *exposure* is the mean of a quarter second's frames, and a *batch* is five seconds of them. Only
a batch is held as pictures. A *track* is one place of the pattern, and an exposure is *read* once a
mark's header shows in it on some track.

While the mark is clear, the reader *skims*: it takes one exposure a second. It asks for another
pass if it has skimmed over a change, or found a track only after exposures that it could not read.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from stego.formats.base import ReceivedPhoto
from stego.formats.mark.search.tiles import find_tiles, is_same_alignment
from stego.formats.mark.v2.format import pattern_of
from stego.formats.mark.v2.known_marks import known_marks
from stego.formats.mark.v2.levels import Level
from stego.formats.mark.v2.synchronisation import AlignmentSearch
from stego.formats.mark.v2.video.timeline import marks_in
from stego.formats.mark.v2.video.tracks import Track
from stego.formats.mark.v2.video.tuning import VIDEO, possible_views
from stego.formats.mark.views import MIN_OCTAVE_SIDE, SHORTEST_PERIOD, view_of
from stego.formats.video import Effort, VideoReader
from stego.images.arrays import Array
from stego.images.geometry import Size, scaled_size
from stego.runtime.contract import Runtime
from stego.secrets import Mark
from stego.system.threads import in_threads
from stego.video.exposure import Exposure


class Mark2VideoReader(VideoReader):
    def __init__(
        self, runtime: Runtime, size: Size, key: str | None, among: tuple[str, ...], effort: Effort
    ) -> None:
        self._runtime, self._effort = runtime, effort
        self._pattern = pattern_of(key)
        self._table = known_marks(self._pattern, among) if among else None
        self.exposure_size = scaled_size(size, min(1, VIDEO.max_exposure_side / max(size)))
        self._untried_views = possible_views(size)
        self._tracks: list[Track] = []
        self._passes = 0
        self._batch: list[Exposure] = []
        self._is_skimming = effort is Effort.GLANCE
        self._last_taken = -math.inf
        self._skipped: set[int] = set()
        """The numbers that skimming has left out since the last batch."""
        self._seen: set[int] = set()
        self._unread: set[int] = set()
        self._wanted: set[int] = set()
        """The numbers for the next pass, or in a later pass, for that one."""
        self._has_late_find = False
        self._failed_searches = 0
        self._unread_evidence: dict[Size, tuple[Level, Array]] = {}
        """For each searched size, any level, and the sum of the evidence that led to nothing."""

    def wants(self, number: int) -> bool:
        if self._batch and _batch_of(number) != _batch_of(self._batch[0].number):
            self._read_batch()
        if self._passes:
            return number in self._wanted
        if self._is_skimming and number < self._last_taken + VIDEO.skimming_step:
            self._skipped.add(number)
            return False
        self._last_taken = number
        return True

    def add(self, exposure: Exposure) -> None:
        self._batch.append(exposure)
        self._seen.add(exposure.number)

    def end_pass(self) -> int | None:
        self._read_batch()
        if self._passes:
            self._wanted = set()
        elif self._failed_searches > 1:
            # Pilots that are too faint for five seconds may show in the whole video.
            for level, evidence in self._unread_evidence.values():
                found = list(self._new_tracks_in(level, evidence))
                self._tracks += found
                self._has_late_find |= bool(found)
        if self._has_late_find:
            self._wanted |= self._unread
        self._passes, self._has_late_find = self._passes + 1, False
        for track in self._tracks:
            track.unread_llrs[:] = 0
        return max(self._wanted, default=None) if self._passes < VIDEO.max_passes else None

    def marks(self, duration: float) -> list[Mark]:
        trails = [trail for track in self._tracks for trail in track.trails.values()]
        return marks_in(self._pattern, trails, sorted(self._seen), duration, self._table)

    def _read_batch(self) -> None:
        batch, self._batch = self._batch, []
        if not batch:
            return
        trails_before, had_unread = self._trail_count(), bool(self._unread)
        z_scores = self._z_scores_in(batch)
        numbers = {each.number for each in batch}
        unread = numbers - z_scores.keys()
        self._unread.difference_update(z_scores)
        self._unread |= unread
        self._has_late_find |= had_unread and self._trail_count() > trails_before
        if not self._passes and self._effort is not Effort.GLANCE:
            is_clear = not unread and min(z_scores.values()) > VIDEO.clear_z_score
            if not is_clear:
                self._wanted |= self._skipped
            self._is_skimming = (
                is_clear
                and self._effort is not Effort.EVERYWHERE
                and float(np.median(list(z_scores.values()))) > VIDEO.skimmed_z_score
            )
        self._skipped = set()

    def _z_scores_in(self, batch: list[Exposure]) -> dict[int, float]:
        """Reads a batch on ever less likely tracks. Returns the z-score of each exposure read."""
        is_thorough = self._effort is Effort.EVERYWHERE
        z_scores: dict[int, float] = {}

        def left() -> list[Exposure]:
            return [each for each in batch if is_thorough or each.number not in z_scores]

        for track in sorted(self._tracks, key=lambda each: not each.is_live):
            if exposures := batch if track.is_live else left():
                z_scores = track.follow(exposures) | z_scores
        while self._untried_views and left():
            self._tracks.append(self._unmoved_track(self._untried_views.pop(0), batch[0]))
            z_scores = self._tracks[-1].follow(left()) | z_scores
        if self._is_searched(len(left()) / len(batch), is_first=len(self._seen) == len(batch)):
            z_scores = self._search(left()) | z_scores
        return z_scores

    def _trail_count(self) -> int:
        return sum(len(track.trails) for track in self._tracks)

    def _unmoved_track(self, view: Size, any_exposure: Exposure) -> Track:
        """Returns the place of the pattern in a video that has at most been resized."""
        photo = ReceivedPhoto(any_exposure.image)
        place = AlignmentSearch(self._runtime, photo, self._pattern.pilots).exactly_unmoved(view)
        track = Track(self._runtime, self._pattern, place)
        # A known mark can be named where its header is too faint to stand out.
        for form in self._table.frames if self._table else ():
            track.add_trail(form, tile_offset=(0, 0))
        return track

    def _is_searched(self, unread_share: float, is_first: bool) -> bool:
        if self._passes or self._effort is Effort.IN_PLACE:
            return False
        is_allowed = is_first or self._effort is not Effort.GLANCE
        return is_allowed and unread_share >= VIDEO.min_searched_share

    def _search(self, exposures: list[Exposure]) -> dict[int, float]:
        """Searches the sum of the exposures' evidence, at one size after another."""
        z_scores: dict[int, float] = {}
        searched = {}
        for size in self._searched_sizes():
            step = math.ceil(len(exposures) * math.prod(size) / VIDEO.max_searched_pixels)
            levels = in_threads(partial(self._level_of, size), exposures[::step])
            searched[size] = levels[0], np.sum([level.evidence for level in levels], axis=0)
            for track in self._new_tracks_in(*searched[size]):
                z_scores = track.follow(exposures) | z_scores
                if track.trails:
                    self._tracks.append(track)
            if 1 - len(z_scores) / len(exposures) < VIDEO.min_searched_share:
                return z_scores
        self._failed_searches += 1
        for size, (level, evidence) in searched.items():
            _, earlier = self._unread_evidence.get(size, (level, 0))
            self._unread_evidence[size] = level, evidence + earlier
        return z_scores

    def _searched_sizes(self) -> list[Size]:
        whole = self.exposure_size
        sides = VIDEO.searched_sides[
            : VIDEO.glanced_sides if self._effort is Effort.GLANCE else None
        ]
        sizes = (scaled_size(whole, min(1, side / max(whole))) for side in sides)
        return [size for size in dict.fromkeys(sizes) if min(size) >= MIN_OCTAVE_SIDE]

    def _level_of(self, size: Size, exposure: Exposure) -> Level:
        image = exposure.image
        scales = size[0] / image.width, size[1] / image.height
        return Level(self._runtime, view_of(image, size), scales)

    def _new_tracks_in(self, level: Level, evidence: Array) -> Iterator[Track]:
        alignments = find_tiles(evidence, self._pattern.pilots, SHORTEST_PERIOD)
        for found in islice(alignments, VIDEO.alignments_per_side):
            place = level.read(found.to_tile, found, False, found.polarity)
            live = (track.place.to_tile for track in self._tracks if track.is_live)
            is_new = not any(is_same_alignment(place.to_tile, x, place.centre) for x in live)
            if is_new and len(self._tracks) < VIDEO.max_tracks:
                yield Track(self._runtime, self._pattern, place)


def _batch_of(number: int) -> int:
    return number // VIDEO.batch_exposures
