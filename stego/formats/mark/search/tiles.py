"""The search's entry points: where, at which size and at which angle a tile lies in the evidence.

The *evidence* (H, W; float32) is what Rnet leaves of a photo once it has removed the photo's own
detail. A large one is cut into overlapping *regions*. In each, phases.py proposes a few guesses,
and alignment.py refines those that are clear and new. A `to_tile` is a 3x3 homography from pixels
to tiles, and a *period* is the tile's side in pixels.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, pairwise, product

import numpy as np

from stego.formats.mark.pilots import Pilots
from stego.formats.mark.search.alignment import Alignment, aligned, aligned_for_camera
from stego.formats.mark.search.guesses import autocorrelation_maps
from stego.formats.mark.search.phases import TileGuess, slanted_tile_guesses, tile_guesses
from stego.formats.mark.search.spectra import Spectra
from stego.formats.mark.views import LONGEST_PERIOD
from stego.images.arrays import Array
from stego.images.geometry import Box
from stego.images.homographies import moved_points, shift
from stego.signal.rectangles import Window
from stego.system.threads import ahead, in_threads

_REGION_SIDE = 768
"""A region is about this many pixels square, lest a mark in a corner drown in a whole page."""
_REGION_OVERLAP = 192
"""Neighbouring regions overlap by this many pixels."""
_WINDOW_SIDES = (384, 192)
"""The windows' sides, in pixels. Large ones find fainter pilots; small ones bear more tilt."""
_GUESSES_PER_WINDOW_SIZE = 3
"""One search of a region gives this many guesses for each size of window."""
_SLANTED_GUESSES = 5
"""The search for a slanted tile gives this many guesses."""
_MIN_SLANTED_PERIOD = 70
"""The search for a slanted tile looks for no shorter period than this, in pixels."""
_MIN_GUESS_Z_SCORE = 5.5
"""A guess is only refined if it exceeds this z-score, which saves time."""
_CLEAR_SIGHTING_Z_SCORE = 9.5
"""In unmarked photos, the best fit by chance stays below this z-score."""

_MAX_ROUNDS = 4
"""A region is searched at most this many times, each without what has been found so far."""
_MIN_UNEXPLAINED_SHARE = 0.15
"""A region is only searched again if at least this share of it is left."""
_EXPLAINED_PRESENCE = 0.55
"""An alignment explains the rectangle in which its pilots have more than this presence.

A neighbouring photo with the same pilots at another shift has some presence by chance, but less.
"""
_SAME_SCALE_TOLERANCE = 0.02
"""Two alignments can be the same if their derivatives differ by less than this share."""
_SAME_SHIFT_TOLERANCE = 0.02
"""Two alignments can be the same if they are less than this share of a tile apart."""


@dataclass
class Watch:
    """Other pilots that a search looks out for on its way, and what it has seen of them."""

    pilots: Pilots
    has_clear_sighting: bool = False
    faint_sightings: set[Box] = field(default_factory=set)
    """The regions with a fit that may be chance, as there is in every other large photo."""
    is_complete: bool = False
    """Whether the search has come to its end."""


def find_tiles(
    evidence: Array,
    pilots: Pilots,
    min_period: float,
    watch: Watch | None = None,
    is_expected: bool = False,
) -> Iterator[Alignment]:
    """Yields each different alignment of the pilots in the evidence (H, W), as soon as it is found.

    The tile may be scaled, rotated, mirrored or stretched, and have a little perspective. Its
    period may be from `min_period` to `LONGEST_PERIOD`. The regions with the most energy come
    first. Other cores work ahead, unless the tile `is_expected` to be found at the first try.
    """
    regions = list(product(_region_spans(evidence.shape[0]), _region_spans(evidence.shape[1])))
    regions.sort(key=lambda region: -np.linalg.norm(evidence[region]))
    guesses_in = partial(_clear_guesses_in, pilots=pilots, periods=(min_period, LONGEST_PERIOD))
    first_guesses: Iterator[Iterable[TileGuess]]
    if is_expected:
        first_guesses = (guesses_in(evidence, region, watch=watch) for region in regions)
    else:
        first_guesses = ahead(
            lambda region: list(guesses_in(evidence, region, watch=watch, each=in_threads)), regions
        )
    found = list[Alignment]()
    unexplained = evidence  # This becomes 0 wherever an alignment has been found.
    for region, guesses in zip(regions, first_guesses, strict=True):
        searched = evidence
        # In a collage the clearest photo takes all guesses, so the rest is searched without it.
        for round_number in range(_MAX_ROUNDS):
            if round_number:
                guesses = guesses_in(searched, region)
            for alignment in _new_alignments(guesses, partial(aligned, searched, pilots), found):
                unexplained = unexplained.copy()
                unexplained[alignment.window(_EXPLAINED_PRESENCE)] = 0
                yield alignment
            rest = unexplained[region]
            is_unchanged = np.array_equal(searched[region], rest)
            if is_unchanged or np.mean(rest != 0) < _MIN_UNEXPLAINED_SHARE:
                break
            searched = unexplained
    if watch:
        watch.is_complete = True


def find_slanted_tiles(evidence: Array, pilots: Pilots, min_period: float) -> Iterator[Alignment]:
    """Works as `find_tiles`, for a photo that a camera has seen from the side."""
    periods = max(min_period, _MIN_SLANTED_PERIOD), LONGEST_PERIOD
    guesses = slanted_tile_guesses(evidence, pilots, periods, _SLANTED_GUESSES)
    clear_guesses = (guess for guess in guesses if guess.z_score > _MIN_GUESS_Z_SCORE)
    return _new_alignments(clear_guesses, partial(aligned_for_camera, evidence, pilots), found=[])


def _region_spans(length: int) -> list[slice]:
    """Covers one side of the evidence. The regions' size is fitted to keep their overlap."""
    count = max(1, round((length - _REGION_OVERLAP) / (_REGION_SIDE - _REGION_OVERLAP)))
    starts = [(length - _REGION_OVERLAP) * number // count for number in range(count + 1)]
    return [slice(start, following + _REGION_OVERLAP) for start, following in pairwise(starts)]


def _new_alignments(
    guesses: Iterable[TileGuess],
    align: Callable[[TileGuess], Alignment | None],
    found: list[Alignment],
) -> Iterator[Alignment]:
    """Refines each guess that repeats nothing in `found`, adds the result there, and yields it."""
    for guess in guesses:
        is_new = not any(
            is_same_alignment(guess.to_tile, earlier.to_tile, guess.centre) for earlier in found
        )
        if is_new and (alignment := align(guess)):
            found.append(alignment)
            yield alignment


def _clear_guesses_in(
    evidence: Array,
    region: Window,
    pilots: Pilots,
    periods: tuple[float, float],
    watch: Watch | None = None,
    each: Callable[..., Iterable[list[TileGuess]]] = map,
) -> Iterator[TileGuess]:
    """Yields the clear guesses of one region, in the coordinates of the whole evidence.

    `each` goes through the sizes of window: lazily, or in threads.
    """
    part, (rows, columns) = evidence[region], region
    watch = None if watch is None or watch.has_clear_sighting else watch
    spectra_of = cache(partial(Spectra, part))
    # The autocorrelation is taken in the largest windows only, and its maps serve all sizes.
    maps_from_repeats = []
    if pilots.is_all_periodic or watch:
        maps_from_repeats.append(autocorrelation_maps(spectra_of(_WINDOW_SIDES[0]), *periods))

    def clear_guesses(spectra: Spectra, sought: Pilots) -> list[TileGuess]:
        more_maps = maps_from_repeats if sought.is_all_periodic else []
        best = tile_guesses(spectra, sought, periods, _GUESSES_PER_WINDOW_SIZE, more_maps)
        return [guess for guess in best if guess.z_score > _MIN_GUESS_Z_SCORE]

    def in_windows_of(side: int) -> list[TileGuess]:
        if watch:
            guesses = clear_guesses(spectra_of(side), watch.pilots)
            for found in filter(None, map(partial(aligned, part, watch.pilots), guesses)):
                watch.faint_sightings.add((columns.start, rows.start, columns.stop, rows.stop))
                if found.z_score > _CLEAR_SIGHTING_Z_SCORE:
                    watch.has_clear_sighting = True
        return clear_guesses(spectra_of(side), pilots)

    corner = np.array([columns.start, rows.start])
    for guess in chain.from_iterable(each(in_windows_of, _WINDOW_SIDES)):
        yield guess._replace(to_tile=guess.to_tile @ shift(*-corner), centre=guess.centre + corner)


def is_same_alignment(first: Array, second: Array, point: Array) -> bool:
    """Whether two homographies (3, 3) to tiles agree around a point (x, y), up to whole tiles."""
    # The rows are the pixel to the right of the point, the one below it, and the point itself.
    probes = point + np.eye(3, 2)
    in_tiles = moved_points(first, probes)
    differences = in_tiles - moved_points(second, probes)
    tiles_per_pixel = np.abs(in_tiles[:2] - in_tiles[2]).max()
    derivative_error = np.abs(differences[:2] - differences[2]).max()
    shift_error = np.abs(differences[2] - np.rint(differences[2])).max()
    has_same_derivative = derivative_error < _SAME_SCALE_TOLERANCE * tiles_per_pixel
    return bool(has_same_derivative and shift_error < _SAME_SHIFT_TOLERANCE)
