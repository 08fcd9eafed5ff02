"""The blind search: where, at which size and at which angle, a tile lies in Rnet's evidence."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from stego.formats.mark.alignment import PATCH, aligned
from stego.formats.mark.candidates import Candidate, candidates
from stego.formats.mark.format import PERIOD, layout
from stego.formats.mark.spectra import spread
from stego.images.arrays import Array

SHORTEST_PERIOD = 56
"""In pixels: about a third of the tile's own."""

# A mark in a corner of a large page would drown in the spectrum of the whole.
_REGION = 768
_CANDIDATES_EACH = 3
# These only save time. It is the frame's check that keeps a wrong text out.
_WORTH_ALIGNING, _WORTH_READING = 5.5, 7.5
_SAME_SCALE, _SAME_SHIFT = 0.02, 0.02
# In deviations. Chance passes it in one photo of 15, and a mark does after JPEG 20.
_WORTH_ASKING_RNET = 1.5
# With fewer, plain filters can miss a mark, and Rnet is quick anyway.
_ENOUGH_PIXELS = 300_000


def may_lie_in_place(view: Image.Image) -> bool:
    """Looks for unmoved pilots with plain filters, in a tenth of Rnet's time."""
    if view.width * view.height < _ENOUGH_PIXELS:
        return True

    def local_mean(plane: Array, side: int) -> Array:
        means = Image.fromarray(plane).reduce(side)
        box = (0, 0, view.width / side, view.height / side)
        return np.asarray(means.resize(view.size, Image.Resampling.BILINEAR, box))

    luma = np.asarray(view.convert("F"))
    detail = luma - local_mean(luma, 3)
    detail /= (local_mean(detail**2, 4) + 1) ** 0.75
    tiles = np.pad(detail, [(0, -side % PERIOD) for side in detail.shape])
    folded = tiles.reshape(-1, PERIOD, tiles.shape[1] // PERIOD, PERIOD).sum(axis=(0, 2))
    (across, down), phases = layout().pilots.T, layout().pilot_phases
    values = np.fft.fft2(folded)[down, across]
    values *= np.exp(-1j * (phases + np.pi * (across + down) / PERIOD))
    return bool(values.real.sum() > _WORTH_ASKING_RNET * np.linalg.norm(values.imag))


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
