"""The search's entry points: where, at which size and at which angle a tile lies in the evidence.

The *evidence* (H, W; float32) is what Rnet leaves of a photo once it has removed the photo's own
detail. A large one is cut into overlapping *regions*. In each, phases.py proposes a few guesses,
and alignment.py refines those that are clear and new. A `to_tile` is a 3x3 homography from pixels
to tiles, and a *period* is the tile's side in pixels.

There is also a quick test without Rnet, for whether a photo has pilots that have not been moved.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
from PIL import Image

from stego.formats.mark.pilots import VIEW_TO_TILES, Pilots
from stego.formats.mark.search.alignment import Alignment, aligned, aligned_for_camera
from stego.formats.mark.search.phases import TileGuess, slanted_tile_guesses, tile_guesses
from stego.formats.mark.search.spectra import covering_windows
from stego.formats.mark.views import LONGEST_PERIOD
from stego.images.arrays import Array
from stego.images.homographies import moved_points
from stego.signal.rectangles import Window

_REGION_SIDE = 768
"""A region is this many pixels square, lest a mark in a corner of a page drown in the whole."""
_REGION_OVERLAP = 0.25
"""Neighbouring regions overlap by at least this share of their side."""
_GUESSES_PER_WINDOW_SIZE = 3
"""One search of a region gives this many guesses for each size of window."""
_SLANTED_GUESSES = 5
"""The search for a slanted tile gives this many guesses."""
_MIN_SLANTED_PERIOD = 90
"""The search for a slanted tile looks for no shorter period than this, in pixels."""
_MIN_GUESS_Z_SCORE = 5.5
"""A guess is only refined if it exceeds this z-score, which saves time."""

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

_QUICK_TEST_Z_SCORE = 1.5
"""The quick test passes above this z-score: by chance in one photo of 15, and after JPEG 20."""
_MIN_QUICK_TEST_PIXELS = 300_000
"""In a view with fewer pixels, the quick test can miss a mark, and Rnet is quick anyway."""
_HIGH_PASS_SIDE = 3
"""The quick test removes the mean brightness of squares of this side, in pixels."""
_VARIANCE_SIDE = 4
"""The quick test measures the variance of what is left in squares of this side, in pixels."""
_VARIANCE_EXPONENT = 0.75
"""The quick test divides by this power of the variance, so that busy parts count for less."""


def may_be_unmoved(view: Image.Image, pilots: Pilots) -> bool:
    """Whether Rnet should be run to look for an unmoved mark in this view of a photo."""
    return view.width * view.height < _MIN_QUICK_TEST_PIXELS or shows_pilots(view, pilots)


def shows_pilots(view: Image.Image, pilots: Pilots) -> bool:
    """Whether plain filters show unmoved pilots. This test takes a tenth of Rnet's time."""

    def local_mean(plane: Array, side: int) -> Array:
        """Averages squares of this side, and interpolates those means back to the view's size."""
        means = Image.fromarray(plane).reduce(side)
        box = (0, 0, view.width / side, view.height / side)
        return np.asarray(means.resize(view.size, Image.Resampling.BILINEAR, box))

    luma = np.asarray(view.convert("F"))
    detail = luma - local_mean(luma, _HIGH_PASS_SIDE)
    variance = local_mean(detail**2, _VARIANCE_SIDE)
    detail /= (variance + 1) ** _VARIANCE_EXPONENT  # The 1 bounds the weight of a flat part.
    return pilots.z_score(detail, VIEW_TO_TILES) > _QUICK_TEST_Z_SCORE


def find_tiles(evidence: Array, pilots: Pilots, min_period: float) -> Iterator[Alignment]:
    """Yields each different alignment of the pilots in the evidence (H, W), as soon as it is found.

    The tile may be scaled, rotated, mirrored or stretched, and have a little perspective. Its
    period may be from `min_period` to `LONGEST_PERIOD`. The regions with the most energy come
    first.
    """
    periods = min_period, LONGEST_PERIOD
    regions = covering_windows(evidence.shape, _REGION_SIDE, _REGION_OVERLAP)
    found = list[Alignment]()
    unexplained = evidence  # This becomes 0 wherever an alignment has been found.
    for region in sorted(regions, key=lambda region: -np.linalg.norm(evidence[region])):
        searched = evidence
        # In a collage the clearest photo takes all guesses, so the rest is searched without it.
        for _ in range(_MAX_ROUNDS):
            guesses = _clear_guesses_in(searched, region, pilots, periods)
            for alignment in _new_alignments(guesses, partial(aligned, searched, pilots), found):
                unexplained = unexplained.copy()
                unexplained[alignment.window(_EXPLAINED_PRESENCE)] = 0
                yield alignment
            rest = unexplained[region]
            is_unchanged = np.array_equal(searched[region], rest)
            if is_unchanged or np.mean(rest != 0) < _MIN_UNEXPLAINED_SHARE:
                break
            searched = unexplained


def find_slanted_tiles(evidence: Array, pilots: Pilots, min_period: float) -> Iterator[Alignment]:
    """Works as `find_tiles`, for a photo that a camera has seen from the side."""
    periods = max(min_period, _MIN_SLANTED_PERIOD), LONGEST_PERIOD
    guesses = slanted_tile_guesses(evidence, pilots, periods, _SLANTED_GUESSES)
    clear_guesses = (guess for guess in guesses if guess.z_score > _MIN_GUESS_Z_SCORE)
    return _new_alignments(clear_guesses, partial(aligned_for_camera, evidence, pilots), found=[])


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
    evidence: Array, region: Window, pilots: Pilots, periods: tuple[float, float]
) -> Iterator[TileGuess]:
    """Yields the clear guesses of one region, in the coordinates of the whole evidence."""
    rows, columns = region
    corner = np.array([columns.start, rows.start])
    for guess in tile_guesses(evidence[region], pilots, periods, _GUESSES_PER_WINDOW_SIZE):
        if guess.z_score > _MIN_GUESS_Z_SCORE:
            guess.to_tile[:2, 2] -= guess.to_tile[:2, :2] @ corner
            yield guess._replace(centre=guess.centre + corner)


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
