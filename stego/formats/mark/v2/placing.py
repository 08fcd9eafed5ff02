"""Finding where a pattern lies in a photo, and reading its chips from there."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from PIL import Image

from stego.formats.coder import Received
from stego.formats.mark.pilots import IN_PLACE, PERIOD, Pilots
from stego.formats.mark.search.alignment import PATCH, Alignment, aligned
from stego.formats.mark.search.candidates import Candidate
from stego.formats.mark.search.tiles import find_slanted_tiles, find_tiles, is_same
from stego.formats.mark.v2.binding import CELL, cell_means
from stego.formats.mark.v2.chips import BLOCK
from stego.formats.mark.v2.layers import coarse_scale, middle_scale
from stego.formats.mark.v2.pattern import TORUS
from stego.formats.mark.views import (
    MOST_NET_PIXELS,
    VIEW_SIDE,
    octaves,
    view_of,
    view_scale,
)
from stego.images.arrays import Array, as_rgb, net_input
from stego.images.geometry import Box, Size, scaled_size
from stego.images.homographies import moved_points, scaling, shift
from stego.runtime.contract import Runtime

# Any smaller against its view, a photo has nothing left of the chips.
_LEAST_SCALE = 0.3
# In a photo with fewer pixels the search is weak, and every turn and border is tried in place.
_SMALL_PIXELS, _WORTH_TURNING = 300_000, 3.5
# A whole view at any angle. Of a larger picture, only the part that has pilots is read.
_WHOLE_CANVAS, _PRESENT, _MARGIN = 2_600_000, 0.25, 64
# A photo is read again at its view's own size, if that differs by more.
_WORTH_RESIZING = 1.12
_SOFT_SCALE = 0.5
# A z-score. Pilots that disagree so clearly with a guess are there, in an inverted photo.
_INVERTED_Z_SCORE = -3.5
_SLANT = 0.02
# So near its coarse view, a photo is read as it is, since shrinking it would blur the chips.
_THUMBNAIL_SCALE = 0.6


@dataclass(frozen=True, eq=False)
class Placed:
    """Blocks of the pattern's grid, as they were read from a photo."""

    logits: Array
    """(rows, columns, chips), and 0 outside the photo."""
    cells: Array
    """Each cell's brightness, and NaN outside the photo."""
    presence: Array
    """(rows, columns, 1), from 0 to 1: how far the pilots say that the pattern is there."""
    corner: tuple[int, int]
    """The first block's row and column, from some tile's. In place, that tile is the first."""
    to_tile: Array
    """From the photo's pixels."""
    is_in_place: bool
    scale: float
    """Of the picture that Rnet saw, against the view."""
    centre: Array
    """Of the pattern, in the photo."""
    polarity: int
    """-1 if the photo's colours were inverted. The logits and the cells have that undone."""

    @property
    def is_slanted(self) -> bool:
        """Then the fit can be off in a corner, where the pattern would seem to be missing."""
        tilt = np.abs(self.to_tile[2, :2]) @ self.centre / abs(self.to_tile[2] @ [*self.centre, 1])
        return bool(tilt > _SLANT)

    @property
    def photo_scale(self) -> float:
        """How many of the photo's pixels there are for one of the view's."""
        return _scale_at(self.to_tile, self.centre)

    @property
    def from_grid(self) -> Array:
        """The homography from the blocks' pixels, counted from the first block, to the photo's."""
        row, column = self.corner
        from_grid: Array = (
            np.linalg.inv(self.to_tile) @ IN_PLACE @ shift(BLOCK * column, BLOCK * row)
        )
        return from_grid

    def on_grid(self, photo: Image.Image, step: int = 1) -> Image.Image:
        """Returns the photo as it lies on the blocks, with a pixel for each `step` of theirs."""
        rows, columns = (BLOCK * count // step for count in self.logits.shape[:2])
        return warped(as_rgb(photo), self.from_grid @ np.diag([step, step, 1]), (columns, rows))

    def box(self, cells: tuple[slice, slice], photo: Size) -> Box:
        rows, columns = cells
        corners = _corners((columns.start, rows.start, columns.stop, rows.stop)) * CELL
        points = moved_points(self.from_grid, corners).clip(0, photo)
        left, top, right, bottom = (
            np.rint([*points.min(axis=0), *points.max(axis=0)]).astype(int).tolist()
        )
        return left, top, right, bottom


class Placings:
    """Each way in which a key's pattern may lie in a photo. Rnet sees each size of it once."""

    def __init__(self, runtime: Runtime, photo: Received, pilots: Pilots) -> None:
        self._runtime, self._photo, self._pilots = runtime, photo, pilots
        self._levels: dict[Size, _Level] = {}

    def unmoved(self, view: Size) -> Placed:
        """Reads the photo's view of this size exactly as it lies."""
        return self._level_at(view).placed(IN_PLACE, None, is_in_place=True)

    def in_place(self) -> Iterator[Placed]:
        """As if it had only been resized, which also reads pilots too faint for the search."""
        size = self._photo.image.size
        scales = min(1, view_scale(size)), view_scale(size), middle_scale(size), coarse_scale(size)
        for scale in dict.fromkeys(x for x in scales if x and x * _LEAST_SCALE < 1):
            is_thumbnail = scale == scales[-1] and scale > _THUMBNAIL_SCALE
            level = self._level(1 if is_thumbnail else min(1, scale))
            upright = level.stretched_to(scaled_size(size, scale))
            yield self._refined(level, upright)
            for view in _roundings(size, scale) if is_thumbnail else ():
                yield level.placed(level.stretched_to(view), None, is_in_place=True)
            if math.prod(size) < _SMALL_PIXELS:
                guesses = _turns(upright, level.size)[1:] + self._inside_borders(scale)
                agreements = [self._pilots.agreement(level.evidence, each) for each in guesses]
                if np.abs(agreements).max() > _WORTH_TURNING:
                    yield self._refined(level, guesses[int(np.abs(agreements).argmax())])

    def searched(
        self, is_slanted: bool = False, known: list[Placed] | None = None
    ) -> Iterator[Placed]:
        """Leaves out those that lie as one of `known` does."""
        find = find_slanted_tiles if is_slanted else find_tiles
        # Only a picture that is not one marked photo can hold a much smaller one.
        is_whole = any(each.is_in_place for each in known or ())
        for image, factor, shortest in octaves(self._photo.rgb):
            if is_whole and math.prod(image.size) > VIEW_SIDE**2:
                continue
            if image.size not in self._levels:
                self._levels[image.size] = _Level(self._runtime, image, (1 / factor,) * 2)
            level = self._levels[image.size]
            for found in find(level.evidence, self._pilots, shortest):
                to_tile, centre = found.to_tile @ level.from_photo, factor * _centre_of(found)
                if not any(is_same(to_tile, each.to_tile, centre) for each in known or ()):
                    yield level.placed(found.to_tile, found, False, found.polarity)

    def at_own_size(self, placed: Placed) -> Placed | None:
        """Reads it again from a size that suits Rnet better, if the photo has one."""
        return self._again(placed, 1)

    def softened(self, placed: Placed) -> Placed | None:
        """Reads it again without the fine chips, which Rnet trusts after a blur has taken them."""
        return self._again(placed, _SOFT_SCALE) if placed.scale > _SOFT_SCALE else None

    def _again(self, placed: Placed, share_of_view: float) -> Placed | None:
        whole = 1 / _scale_at(placed.to_tile, placed.centre)
        most = math.sqrt(MOST_NET_PIXELS / math.prod(self._photo.image.size))
        scale = min(1, share_of_view * whole, most)
        if abs(math.log(scale / whole / placed.scale)) < math.log(_WORTH_RESIZING):
            return None
        level = self._level(scale)
        guess = placed.to_tile @ np.linalg.inv(level.from_photo)
        return self._refined(level, guess, placed)

    def _level(self, scale: float) -> "_Level":
        return self._level_at(scaled_size(self._photo.image.size, scale))

    def _level_at(self, size: Size) -> "_Level":
        whole = self._photo.image.size
        if size not in self._levels:
            scales = size[0] / whole[0], size[1] / whole[1]
            self._levels[size] = _Level(self._runtime, view_of(self._photo.rgb, size), scales)
        return self._levels[size]

    def _refined(self, level: "_Level", guess: Array, earlier: Placed | None = None) -> Placed:
        """Reads the chips near a guess, which is in place unless an `earlier` reading gave it.

        An app's resize shifts a photo by a pixel or so, which clear pilots show.
        """
        if earlier:
            centre = earlier.centre * level.from_photo.diagonal()[:2]
            is_in_place, polarity = earlier.is_in_place, earlier.polarity
        else:
            centre, is_in_place = np.array(level.size) / 2, True
            is_inverted = self._pilots.agreement(level.evidence, guess) < _INVERTED_Z_SCORE
            polarity = -1 if is_inverted else 1
        tile = moved_points(guess, centre[None])[0]
        slopes = _slopes(guess, centre)
        flat = np.vstack([np.column_stack([slopes, tile - slopes @ centre]), [0, 0, 1]])
        candidate = Candidate(0, flat, centre, max(level.size) / 3, polarity)
        found = aligned(level.evidence, self._pilots, candidate)
        if found is None:
            return level.placed(guess, None, is_in_place, polarity)
        back = np.eye(3)
        back[:2, 2] = np.rint(tile - moved_points(found.to_tile, centre[None])[0])
        return level.placed(back @ found.to_tile, found, is_in_place, polarity)

    def _inside_borders(self, scale: float) -> list[Array]:
        boxes = self._photo.inner_boxes if scale == 1 else []
        return [np.array([[1, 0, -x], [0, 1, -y], [0, 0, PERIOD]]) / PERIOD for x, y, _, _ in boxes]


class _Level:
    """What Rnet makes of the photo at one size."""

    def __init__(self, runtime: Runtime, image: Image.Image, scales: tuple[float, float]) -> None:
        self._runtime, self.size, self.from_photo = runtime, image.size, np.diag([*scales, 1])
        [self._planes] = runtime.run("planes", net_input(image, BLOCK))
        self.evidence = self._planes[0, 0, : image.height, : image.width]

    def stretched_to(self, view: Size) -> Array:
        return np.diag([*np.divide(view, self.size) / PERIOD, 1])

    def placed(
        self,
        to_tile: Array,
        found: Alignment | None,
        is_in_place: bool,
        polarity: int = 1,
        extent: tuple[Array, Array] | None = None,
    ) -> Placed:
        centre = _centre_of(found) if found else np.array(self.size) / 2
        start, stop = extent or self._extent(to_tile, found, centre)
        to_level = np.linalg.inv(to_tile) @ IN_PLACE
        across, down = (np.arange(*ends, dtype="f") + 0.5 for ends in zip(start, stop, strict=True))
        run, scale = self._runtime.run, _scale_at(to_tile, centre)
        planes, is_inside = run("place", self._planes, to_level[None].astype("f"), across, down)
        if polarity < 0:
            planes = np.stack([-planes[:, 0], 255 - planes[:, 1]], axis=1)
        logits = run("logits", planes, np.array([scale], "f").clip(_LEAST_SCALE, 1.5))[0]
        is_whole = cell_means(is_inside[0, ..., 0], CELL // BLOCK) == 1
        presence = np.ones_like(is_inside[0])
        if found:
            middles = np.stack(
                np.meshgrid(across[BLOCK // 2 :: BLOCK], down[BLOCK // 2 :: BLOCK]), -1
            )
            patches = np.nan_to_num(moved_points(to_level, middles) / PATCH)
            numbers = patches.clip(0, np.array(found.presence.shape[::-1]) - 1).astype(np.intp)
            presence[..., 0] = found.presence[numbers[..., 1], numbers[..., 0]]
        return Placed(
            logits=np.where(is_inside[0] > 0, np.nan_to_num(logits[0]), 0),
            cells=np.where(is_whole, cell_means(planes[0, 1]), np.nan),
            presence=presence,
            corner=(int(start[1]) // BLOCK, int(start[0]) // BLOCK),
            to_tile=to_tile @ self.from_photo,
            is_in_place=is_in_place,
            scale=scale,
            centre=centre / self.from_photo.diagonal()[:2],
            polarity=polarity,
        )

    def _extent(
        self, to_tile: Array, found: Alignment | None, centre: Array
    ) -> tuple[Array, Array]:
        """Returns the corners of the cells to read, in pixels of the view."""
        points = PERIOD * moved_points(to_tile, _corners((0, 0, *self.size)))
        if found and np.ptp(points, axis=0).prod() > _WHOLE_CANVAS:
            rows, columns = found.window(_PRESENT)
            box = np.array([columns.start, rows.start, columns.stop, rows.stop])
            box += _MARGIN * np.array([-1, -1, 1, 1])
            points = PERIOD * moved_points(to_tile, _corners(tuple(box)).clip(0, self.size))
        middle, reach = PERIOD * moved_points(to_tile, centre[None]), TORUS * PERIOD / 2
        points = np.vstack(
            [points.clip(middle - reach, middle + reach), middle - CELL, middle + CELL]
        )
        start, stop = np.floor(points.min(0) / CELL + 0.25), np.ceil(points.max(0) / CELL - 0.25)
        return CELL * start, CELL * stop


def read_again(runtime: Runtime, placed: Placed, photo: Size, image: Image.Image) -> Placed:
    """Reads the same blocks from an edited copy of the photo, which may be of another size."""
    if placed.photo_scale * image.width / photo[0] > _WORTH_RESIZING:
        image = view_of(image, scaled_size(photo, 1 / placed.photo_scale))
    level = _Level(runtime, image, (image.width / photo[0], image.height / photo[1]))
    start = BLOCK * np.array(placed.corner[::-1])
    stop = start + BLOCK * np.array(placed.logits.shape[1::-1])
    to_tile = placed.to_tile @ np.linalg.inv(level.from_photo)
    return level.placed(to_tile, None, placed.is_in_place, placed.polarity, (start, stop))


def warped(image: Image.Image, to_image: Array, size: Size) -> Image.Image:
    """Returns a picture of `size`, each of whose points comes from where `to_image` takes it."""
    # Pillow's transform does not antialias, so the image is shrunk first.
    shrinkage = math.sqrt(abs(np.linalg.det(_slopes(to_image, np.array(size) / 2))))
    shrunk = image.resize(scaled_size(image.size, 1 / max(1, shrinkage)), Image.Resampling.LANCZOS)
    to_shrunk = scaling(image.size, shrunk.size) @ to_image
    coefficients = (to_shrunk / to_shrunk[2, 2]).ravel()[:8].tolist()
    bicubic = Image.Resampling.BICUBIC
    return shrunk.transform(size, Image.Transform.PERSPECTIVE, coefficients, bicubic)


def _roundings(size: Size, scale: float) -> list[Size]:
    """A thumbnail's sides leave its view's open by a pixel, and its few pilots may not tell."""
    sides = (round(side * scale, 6) for side in size)
    across, down = (sorted({math.floor(side), math.ceil(side)}) for side in sides)
    return list(product(across, down))


def _turns(upright: Array, size: Size) -> list[Array]:
    """Returns the maps of a photo after each mirror and quarter turn, the upright one first."""
    maps = []
    for is_swapped, across, down in product((False, True), (1, -1), (1, -1)):
        flip = [[across, 0, size[0] * (across < 0)], [0, down, size[1] * (down < 0)], [0, 0, 1]]
        maps.append((upright @ flip)[[1, 0, 2] if is_swapped else [0, 1, 2]])
    return maps


def _centre_of(found: Alignment) -> Array:
    weights = found.presence**2 + 1e-9
    middles = (np.indices(weights.shape)[::-1] + 0.5) * PATCH
    centre: Array = (middles * weights).sum(axis=(1, 2)) / weights.sum()
    return centre


def _corners(box: tuple[float, ...]) -> Array:
    return np.array(list(product(box[::2], box[1::2])), float)


def _slopes(to_tile: Array, point: Array) -> Array:
    right, below, here = moved_points(to_tile, point + np.eye(3, 2))
    return np.column_stack([right - here, below - here])


def _scale_at(to_tile: Array, point: Array) -> float:
    """Returns how many pixels there are for one of the view's."""
    return 1 / (PERIOD * math.sqrt(abs(np.linalg.det(_slopes(to_tile, point))) + 1e-12))
