"""The blind search: where, at which size and at which angle, a tile lies in Rnet's evidence."""

from collections.abc import Iterator

import numpy as np

from stego.images.arrays import Array
from stego.models.mark.alignment import PATCH, aligned
from stego.models.mark.candidates import Candidate, candidates
from stego.models.mark.spectra import spread

SHORTEST_PERIOD = 56
"""In pixels: about a third of the tile's own."""

# A mark in a corner of a large page would drown in the spectrum of the whole.
_REGION = 768
_CANDIDATES_EACH = 3
# These only save time. It is the frame's check that keeps a wrong text out.
_WORTH_ALIGNING, _WORTH_READING = 5.5, 7.5
_SAME_SCALE, _SAME_SHIFT = 0.02, 0.02


def find_tiles(evidence: Array, shortest: float, longest: float) -> Iterator[tuple[Array, Array]]:
    """Yields homographies from pixels to tiles, each with weights for the evidence."""
    height, width = evidence.shape
    found: list[Array] = []
    for candidate in _by_region(evidence, (shortest, longest)):
        if any(_is_same(candidate, to_tile) for to_tile in found):
            continue
        deviations, to_tile, presence = aligned(evidence, candidate)
        if deviations > _WORTH_READING:
            found.append(to_tile)
            yield to_tile, np.ones((), np.float32)
            # For a photo that has other pictures around it.
            weights = presence.astype(np.float32).repeat(PATCH, 0).repeat(PATCH, 1)
            yield to_tile, weights[:height, :width]


def _by_region(evidence: Array, periods: tuple[float, float]) -> Iterator[Candidate]:
    rows, columns = (spread(length, _REGION, 0.25) for length in evidence.shape)
    regions = [(down, across) for down in rows for across in columns]
    for down, across in sorted(regions, key=lambda region: -np.linalg.norm(evidence[region])):
        corner = np.array([across.start, down.start])
        for each in candidates(evidence[down, across], periods, _CANDIDATES_EACH):
            if each.deviations > _WORTH_ALIGNING:
                each.to_tile[:2, 2] -= each.to_tile[:2, :2] @ corner
                yield each._replace(centre=each.centre + corner)


def _is_same(candidate: Candidate, to_tile: Array) -> bool:
    """Compares the two at the candidate's centre, and one pixel to the right of it and below."""
    points = np.column_stack([candidate.centre + np.eye(3, 2), np.ones(3)])
    ours, theirs = (points @ each.T for each in (candidate.to_tile, to_tile))
    apart = ours[:, :2] - theirs[:, :2] / theirs[:, 2:]
    scale = np.abs(candidate.to_tile[:2, :2]).max()
    is_as_large = np.abs(apart[:2] - apart[2]).max() < _SAME_SCALE * scale
    return bool(is_as_large and np.abs(apart[2] - np.rint(apart[2])).max() < _SAME_SHIFT)
