"""Reading a photo's chips, once it is known where the pattern's grid lies in it.

Three kinds of coordinates meet here: pixels of the photo, pixels of a *level* (the photo at the
size at which Rnet has seen it), and *tiles* of the pattern. A `to_tile` is a 3x3 homography from
pixels to tiles. It is only known up to whole tiles; the header settles those.

The *pattern* is the key's plan of the signal. Its *pilots* are faint sinusoids that repeat with the
tile. A *chip* is one wave of an 8x8 block, and carries one sign.
"""

import math
from copy import copy as shallow_copy
from dataclasses import dataclass
from itertools import product

import numpy as np
from PIL import Image, ImageDraw

from stego.formats.mark.pilots import TILE_SIDE, VIEW_TO_TILES
from stego.formats.mark.search.alignment import PATCH, Alignment
from stego.formats.mark.v2.format import (
    BLOCK,
    CELL,
    PATTERN_TILES,
    cell_means,
)
from stego.formats.mark.v2.stages import llrs_of, placed, planes_of
from stego.formats.mark.v2.tuning import TUNING
from stego.formats.mark.views import view_of
from stego.images.arrays import Array, as_rgb
from stego.images.geometry import Box, Size, scaled_size
from stego.images.homographies import jacobian, moved_points, shift, warped
from stego.runtime.contract import Runtime
from stego.signal.rectangles import Window


@dataclass(frozen=True, eq=False)
class AlignedChips:
    """Rows and columns of the pattern's blocks, as they were read from a photo in one alignment."""

    llrs: Array
    """(rows, columns, chips): Rnet's log odds that a chip's sign is 1, and 0 outside the photo."""
    cells: Array
    """Each cell's mean brightness, and NaN outside the photo."""
    presence: Array
    """(rows, columns, 1), from 0 to 1: how clearly the pilots show at each block."""
    corner: tuple[int, int]
    """The first block's row and column, counted from the tile that `to_tile` calls the first."""
    to_tile: Array
    """The homography from the photo's pixels to tiles."""
    is_unmoved: bool
    """Whether the photo is taken to be whole: perhaps resized or turned, but not cropped."""
    scale: float
    """The size of the level that Rnet saw, against the view that the layer was written on."""
    centre: Array
    """The point of the photo around which the pattern lies."""
    polarity: int
    """-1 if the photo's colours were inverted, and else 1. `llrs` and `cells` have that undone."""

    @property
    def is_slanted(self) -> bool:
        """Whether it has perspective. The fit can then be off in a corner, which seems unmarked."""
        tilt = np.abs(self.to_tile[2, :2]) @ self.centre / abs(self.to_tile[2] @ [*self.centre, 1])
        return bool(tilt > TUNING.max_level_tilt)

    @property
    def photo_scale(self) -> float:
        """How many of the photo's pixels there are for one of the view's, along a side."""
        return _scale_at(self.to_tile, self.centre)

    @property
    def from_grid(self) -> Array:
        """The homography from the blocks' pixels, counted from the first block, to the photo's."""
        row, column = self.corner
        to_tiles = VIEW_TO_TILES @ shift(BLOCK * column, BLOCK * row)
        from_grid: Array = np.linalg.inv(self.to_tile) @ to_tiles
        return from_grid

    def on_grid(self, photo: Image.Image, step: int = 1) -> Image.Image:
        """Returns the photo as it lies on the blocks, with one pixel for each `step` of theirs."""
        rows, columns = (BLOCK * count // step for count in self.llrs.shape[:2])
        return warped(as_rgb(photo), self.from_grid @ np.diag([step, step, 1]), (columns, rows))

    def box(self, cells: Window, photo: Size) -> Box:
        """Returns the upright box of the photo that holds these rows and columns of cells."""
        rows, columns = cells
        corners = corners_of((columns.start, rows.start, columns.stop, rows.stop)) * CELL
        points = moved_points(self.from_grid, corners).clip(0, photo)
        edges = np.rint([*points.min(axis=0), *points.max(axis=0)])
        left, top, right, bottom = edges.astype(int).tolist()
        return left, top, right, bottom


class Level:
    """The photo at one size, with what Rnet has made of it."""

    def __init__(
        self,
        runtime: Runtime,
        image: Image.Image,
        scales: tuple[float, float],
        corner: tuple[int, int] = (0, 0),
    ) -> None:
        """`image` is the photo from `corner` on, with its width and height times `scales`."""
        self._runtime = runtime
        self.size = image.size
        self.from_photo = np.diag([*scales, 1]) @ shift(-corner[0], -corner[1])
        self._planes = planes_of(runtime, image)

    @property
    def evidence(self) -> Array:
        """What is left of the level once Rnet has taken the photo itself away."""
        return self._planes[0, 0, : self.size[1], : self.size[0]]

    def within(self, corners: Array) -> "Level":
        """Returns the level without any evidence outside these corners (4, 2)."""
        mask = Image.new("1", self._planes.shape[:1:-1])
        ImageDraw.Draw(mask).polygon(corners.ravel().tolist(), 1)
        level = shallow_copy(self)
        level._planes = self._planes.copy()
        level._planes[0, 0] *= np.asarray(mask)
        return level

    def in_photo(self, point: Array) -> Array:
        """Returns where a point (x, y) of the level lies in the photo."""
        to_photo: Array = np.linalg.inv(self.from_photo)
        return moved_points(to_photo, point)

    def stretched_to(self, view: Size) -> Array:
        """Returns the level's `to_tile`, if the whole level is a view of this size."""
        return np.diag([*np.divide(view, self.size) / TILE_SIDE, 1])

    def read(
        self,
        to_tile: Array,
        found: Alignment | None,
        is_unmoved: bool,
        polarity: int = 1,
        extent: tuple[Array, Array] | None = None,
    ) -> AlignedChips:
        """Resamples the level onto the pattern's grid, and has Rnet weigh each chip.

        `found` is the pilots' fit, if there is one. `extent` is the top left and the bottom right
        corner of what is read, in pixels of the view; by default, all that the level covers.
        """
        centre = centre_of(found) if found else np.array(self.size) / 2
        start, stop = extent or self._extent(to_tile, found, centre)
        to_level = np.linalg.inv(to_tile) @ VIEW_TO_TILES
        planes, is_inside = placed(self._runtime, self._planes, to_level, start, stop)
        if polarity < 0:
            evidence, luma = planes[:, 0], planes[:, 1]
            planes = np.stack([-evidence, 255 - luma], axis=1)
        scale = _scale_at(to_tile, centre)
        told = min(max(scale, TUNING.min_readable_scale), TUNING.max_told_scale)
        llrs = llrs_of(self._runtime, planes, told)

        presence = np.ones_like(is_inside)
        if found:
            block_centres = np.meshgrid(*map(np.arange, start + BLOCK / 2, stop, [BLOCK, BLOCK]))
            presence[..., 0] = _presence_at(
                found, moved_points(to_level, np.stack(block_centres, -1))
            )
        is_whole_cell = cell_means(is_inside[..., 0], CELL // BLOCK) == 1
        return AlignedChips(
            llrs=np.where(is_inside > 0, np.nan_to_num(llrs), 0),
            cells=np.where(is_whole_cell, cell_means(planes[0, 1]), np.nan),
            presence=presence,
            corner=(int(start[1]) // BLOCK, int(start[0]) // BLOCK),
            to_tile=to_tile @ self.from_photo,
            is_unmoved=is_unmoved,
            scale=scale,
            centre=self.in_photo(centre),
            polarity=polarity,
        )

    def _extent(
        self, to_tile: Array, found: Alignment | None, centre: Array
    ) -> tuple[Array, Array]:
        """Returns the two corners of the whole cells that the level covers, in pixels of the view.

        Of a large level, only the part with pilots counts. It is at most one pattern wide.
        """
        points = TILE_SIDE * moved_points(to_tile, corners_of((0, 0, *self.size)))
        if found and np.ptp(points, axis=0).prod() > TUNING.max_whole_read_pixels:
            rows, columns = found.window(TUNING.min_read_presence)
            box = np.array([columns.start, rows.start, columns.stop, rows.stop])
            box += TUNING.read_margin * np.array([-1, -1, 1, 1])
            points = TILE_SIDE * moved_points(to_tile, corners_of(tuple(box)).clip(0, self.size))
        middle = TILE_SIDE * moved_points(to_tile, centre[None])
        reach = PATTERN_TILES * TILE_SIDE / 2
        points = points.clip(middle - reach, middle + reach)
        points = np.vstack([points, middle - CELL, middle + CELL])
        # A cell of which less than a quarter is covered is left out.
        start, stop = np.floor(points.min(0) / CELL + 0.25), np.ceil(points.max(0) / CELL - 0.25)
        return CELL * start, CELL * stop


def read_from_copy(
    runtime: Runtime, chips: AlignedChips, photo: Size, copy: Image.Image
) -> AlignedChips:
    """Reads the same blocks from an edited copy of a photo of this size. It may be resized."""
    if chips.photo_scale * copy.width / photo[0] > TUNING.min_resize_factor:
        copy = view_of(copy, scaled_size(photo, 1 / chips.photo_scale))
    level = Level(runtime, as_rgb(copy), (copy.width / photo[0], copy.height / photo[1]))
    (row, column), (rows, columns) = chips.corner, chips.llrs.shape[:2]
    extent = BLOCK * np.array([column, row]), BLOCK * np.array([column + columns, row + rows])
    to_tile = chips.to_tile @ np.linalg.inv(level.from_photo)
    return level.read(to_tile, None, chips.is_unmoved, chips.polarity, extent)


def _presence_at(found: Alignment, points: Array) -> Array:
    """Looks up the pilots' presence at points (..., 2) of the level."""
    last_patch = np.array(found.presence.shape[::-1]) - 1
    patches = np.nan_to_num(points / PATCH).clip(0, last_patch).astype(np.intp)
    presence: Array = found.presence[patches[..., 1], patches[..., 0]]
    return presence


def centre_of(found: Alignment) -> Array:
    """Returns the centre of mass of the pilots' presence, in pixels of the level."""
    weights = found.presence**2 + 1e-9
    patch_centres = (np.indices(weights.shape)[::-1] + 0.5) * PATCH
    centre: Array = (patch_centres * weights).sum(axis=(1, 2)) / weights.sum()
    return centre


def corners_of(box: tuple[float, ...]) -> Array:
    """Returns the four corners (4, 2) of a box's left, top, right and bottom."""
    return np.array(list(product(box[::2], box[1::2])), float)


def _scale_at(to_tile: Array, point: Array) -> float:
    """Returns how many pixels there are for one of the view's along a side, around a point."""
    return 1 / (TILE_SIDE * math.sqrt(abs(np.linalg.det(jacobian(to_tile, point))) + 1e-12))
