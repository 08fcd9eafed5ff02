"""The blind search: where, at which size and at which angle, a tile lies in Rnet's evidence."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
from PIL import Image

from stego.formats.mark.pilots import VIEW_TO_TILES, Pilots
from stego.formats.mark.search.alignment import Alignment, aligned, followed
from stego.formats.mark.search.phases import TileGuess, candidates, slanted_candidates
from stego.formats.mark.search.spectra import spread
from stego.formats.mark.views import LONGEST_PERIOD
from stego.images.arrays import Array
from stego.images.homographies import moved_points
from stego.signal.rectangles import Window

# A mark in a corner of a large page would drown in the spectrum of the whole.
_REGION = 768
_CANDIDATES_EACH, _SLANTED_CANDIDATES = 3, 5
_SHORTEST_SLANTED = 90
_MOST_ROUNDS, _LEAST_UNEXPLAINED = 4, 0.15
# A neighbour with the same pilots at another shift has some presence by chance, but less.
_EXPLAINED = 0.55
_WORTH_ALIGNING = 5.5
_SAME_SCALE, _SAME_SHIFT = 0.02, 0.02
# In deviations. Chance passes it in one photo of 15, and a mark does after JPEG 20.
_WORTH_ASKING_RNET = 1.5
# With fewer, plain filters can miss a mark, and Rnet is quick anyway.
_ENOUGH_PIXELS = 300_000


def may_be_unmoved(view: Image.Image, pilots: Pilots) -> bool:
    """Looks for unmoved pilots with plain filters, in a tenth of Rnet's time."""
    return view.width * view.height < _ENOUGH_PIXELS or shows_pilots(view, pilots)


def shows_pilots(view: Image.Image, pilots: Pilots) -> bool:
    def local_mean(plane: Array, side: int) -> Array:
        means = Image.fromarray(plane).reduce(side)
        box = (0, 0, view.width / side, view.height / side)
        return np.asarray(means.resize(view.size, Image.Resampling.BILINEAR, box))

    luma = np.asarray(view.convert("F"))
    detail = luma - local_mean(luma, 3)
    detail /= (local_mean(detail**2, 4) + 1) ** 0.75
    return pilots.z_score(detail, VIEW_TO_TILES) > _WORTH_ASKING_RNET


def find_tiles(evidence: Array, pilots: Pilots, shortest: float) -> Iterator[Alignment]:
    """Finds tiles that are scaled, turned, mirrored or stretched, and a little bent."""
    rows, columns = (spread(length, _REGION, 0.25) for length in evidence.shape)
    regions = [(down, across) for down in rows for across in columns]
    found, unexplained, periods = list[Alignment](), evidence, (shortest, LONGEST_PERIOD)
    for region in sorted(regions, key=lambda region: -np.linalg.norm(evidence[region])):
        searched = evidence
        # In a collage the clearest photo takes all guesses, so the rest is searched without it.
        for _ in range(_MOST_ROUNDS):
            guesses = _guesses(searched[region], region, pilots, periods)
            for alignment in _each_once(guesses, partial(aligned, searched, pilots), found):
                unexplained = unexplained.copy()
                unexplained[alignment.window(_EXPLAINED)] = 0
                yield alignment
            rest = unexplained[region]
            if np.array_equal(searched[region], rest) or np.mean(rest != 0) < _LEAST_UNEXPLAINED:
                break
            searched = unexplained


def find_slanted_tiles(evidence: Array, pilots: Pilots, shortest: float) -> Iterator[Alignment]:
    """Finds those that a camera has seen from the side."""
    periods = max(shortest, _SHORTEST_SLANTED), LONGEST_PERIOD
    guesses = slanted_candidates(evidence, pilots, periods, _SLANTED_CANDIDATES)
    worthy = (each for each in guesses if each.z_score > _WORTH_ALIGNING)
    return _each_once(worthy, partial(followed, evidence, pilots), [])


def _each_once(
    guesses: Iterable[TileGuess],
    align: Callable[[TileGuess], Alignment | None],
    found: list[Alignment],
) -> Iterator[Alignment]:
    for guess in guesses:
        is_new = not any(
            is_same_alignment(guess.to_tile, each.to_tile, guess.centre) for each in found
        )
        if is_new and (alignment := align(guess)):
            found.append(alignment)
            yield alignment


def _guesses(
    part: Array, region: Window, pilots: Pilots, periods: tuple[float, float]
) -> Iterator[TileGuess]:
    corner = np.array([region[1].start, region[0].start])
    for each in candidates(part, pilots, periods, _CANDIDATES_EACH):
        if each.z_score > _WORTH_ALIGNING:
            each.to_tile[:2, 2] -= each.to_tile[:2, :2] @ corner
            yield each._replace(centre=each.centre + corner)


def is_same_alignment(first: Array, second: Array, place: Array) -> bool:
    """Compares two maps to tiles at a place, and one pixel to the right of it and below."""
    ours, theirs = (moved_points(each, place + np.eye(3, 2)) for each in (first, second))
    apart, scale = ours - theirs, np.abs(ours[:2] - ours[2]).max()
    is_as_large = np.abs(apart[:2] - apart[2]).max() < _SAME_SCALE * scale
    return bool(is_as_large and np.abs(apart[2] - np.rint(apart[2])).max() < _SAME_SHIFT)
