"""Synchronisation: finding where the pattern's grid lies in a photo, and reading its chips there.

Three kinds of coordinates meet here: pixels of the photo, pixels of a *level* (the photo at the
size at which Rnet has seen it), and *tiles* of the pattern. A `to_tile` is a 3x3 homography from
pixels to tiles. It is only known up to whole tiles; the header settles those.

The *pattern* is the key's plan of the signal. Its *pilots* are faint sinusoids that repeat with the
tile. A *chip* is one wave of an 8x8 block, and carries one sign.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from copy import copy as shallow_copy
from dataclasses import dataclass
from itertools import product

import numpy as np
from PIL import Image, ImageDraw

from stego.formats.base import ReceivedPhoto
from stego.formats.mark.pilots import TILE_SIDE, VIEW_TO_TILES, Pilots
from stego.formats.mark.search.alignment import PATCH, Alignment, aligned, aligned_for_camera
from stego.formats.mark.search.phases import TileGuess, outlined_guess, shifted_guesses
from stego.formats.mark.search.tiles import (
    find_slanted_tiles,
    find_tiles,
    is_same_alignment,
)
from stego.formats.mark.survey import Survey
from stego.formats.mark.v2.format import (
    BLOCK,
    CELL,
    PATTERN_TILES,
    cell_means,
    coarse_scale,
    middle_scale,
)
from stego.formats.mark.v2.stages import llrs_of, placed, planes_of
from stego.formats.mark.v2.tuning import TUNING
from stego.formats.mark.views import MAX_NET_PIXELS, VIEW_SIDE, Octave, octaves, view_of, view_scale
from stego.images.arrays import Array, as_rgb
from stego.images.geometry import Box, Size, cut_out, scaled_size
from stego.images.homographies import jacobian, moved_points, shift, warped
from stego.images.outlines import outlines
from stego.images.turns import TURNS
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
        corners = _corners((columns.start, rows.start, columns.stop, rows.stop)) * CELL
        points = moved_points(self.from_grid, corners).clip(0, photo)
        edges = np.rint([*points.min(axis=0), *points.max(axis=0)])
        left, top, right, bottom = edges.astype(int).tolist()
        return left, top, right, bottom


class AlignmentSearch:
    """Proposes the ways in which a key's pattern may lie in a photo. Rnet sees each size once."""

    def __init__(self, runtime: Runtime, photo: ReceivedPhoto, pilots: Pilots) -> None:
        self._runtime = runtime
        self._photo = photo
        self._pilots = pilots
        self._survey = photo.shared(Survey)
        self._levels: dict[Size, _Level] = {}

    def exactly_unmoved(self, view: Size) -> AlignedChips:
        """Reads the photo's view of this size exactly as it lies, without looking at the pilots."""
        return self._level_of_size(view).read(VIEW_TO_TILES, None, is_unmoved=True)

    def unmoved(self) -> Iterator[AlignedChips]:
        """Reads each view that the photo could have if it had only been resized.

        That needs no search, so it also reads a photo whose pilots are too faint to be found.
        """
        size = self._photo.image.size
        coarse = coarse_scale(size)
        scales = min(1, view_scale(size)), view_scale(size), middle_scale(size), coarse
        for scale in dict.fromkeys(x for x in scales if x and x * TUNING.min_readable_scale < 1):
            is_thumbnail = scale == coarse and scale > TUNING.min_thumbnail_scale
            level = self._level(1 if is_thumbnail else min(1, scale))
            view = scaled_size(size, scale)
            yield self._refined(level, level.stretched_to(view))
            if is_thumbnail:
                for rounded in _roundings(size, scale):
                    yield level.read(level.stretched_to(rounded), None, is_unmoved=True)
            if math.prod(size) < TUNING.small_photo_pixels:
                yield from self._turned_or_bordered(level, view, may_have_border=scale == 1)

    def searched(
        self, known: Sequence[AlignedChips] = (), is_expected: bool = False
    ) -> Iterator[AlignedChips]:
        """Searches for the pilots at ever smaller sizes, and skips alignments that are `known`."""
        if not known:
            yield from self._cropped()
        # Only a picture that is not one marked photo can hold a much smaller one.
        is_one_photo = any(each.is_unmoved for each in known)
        for octave in self._survey.octaves:
            if is_one_photo and math.prod(octave.image.size) > VIEW_SIDE**2:
                continue
            level, watch = self._level_of_octave(octave), self._survey.watch_in(octave.image.size)
            found = find_tiles(
                level.evidence, self._pilots, octave.shortest_period, watch, is_expected
            )
            yield from _read_if_new(level, found, known)

    def searched_within(self, box: Box, known: Sequence[AlignedChips]) -> Iterator[AlignedChips]:
        """Works as `searched` in one part of the photo, where a mark around it cannot outshine it."""
        for image, factor, shortest_period in octaves(cut_out(self._photo.rgb, box)):
            level = _Level(self._runtime, image, (1 / factor, 1 / factor), corner=box[:2])
            found = find_tiles(level.evidence, self._pilots, shortest_period)
            yield from _read_if_new(level, found, known)

    def slanted(self, known: Sequence[AlignedChips] = ()) -> Iterator[AlignedChips]:
        """Works as `searched`, for a photo that a camera has seen from the side.

        That is far easier with the outline of the photo, or of its screen, so it is sought first.
        """
        for chips in self._outlined():
            yield chips
            if known:
                return
        for octave in self._survey.octaves:
            level = self._level_of_octave(octave)
            found = find_slanted_tiles(level.evidence, self._pilots, octave.shortest_period)
            yield from _read_if_new(level, found, known)

    def at_own_size(self, chips: AlignedChips) -> AlignedChips | None:
        """Reads an alignment again from the size that suits Rnet best, unless it had that size."""
        return self._read_again(chips, 1)

    def softened(self, chips: AlignedChips) -> AlignedChips | None:
        """Reads an alignment again at half size. After a blur, Rnet trusts fine chips too much."""
        if chips.scale <= TUNING.softened_scale:
            return None
        return self._read_again(chips, TUNING.softened_scale)

    def _cropped(self) -> Iterator[AlignedChips]:
        """Tries every shift, in case the photo is a crop of its view that has not been resized.

        With only the shift unknown, far fainter pilots are enough than the search needs. In a small
        photo they may not even tell the true shift from the next best, so the header is left to.
        """
        size = self._photo.image.size
        if view_scale(size) < 1:
            return
        level = self._level_of_size(size)
        if watch := self._survey.watch_in(size):
            [seen] = shifted_guesses(level.evidence, watch.pilots, count=1)
            watch.has_clear_sighting |= seen.z_score > TUNING.clear_shift_z_score
        is_small = math.prod(size) < TUNING.small_photo_pixels
        min_z_score = TUNING.faint_shift_z_score if is_small else TUNING.clear_shift_z_score
        for guess in shifted_guesses(
            level.evidence, self._pilots, TUNING.tried_shifts if is_small else 1
        ):
            if guess.z_score > min_z_score:
                found = aligned(level.evidence, self._pilots, guess)
                yield level.read(_fit_or_guess(level, found, guess.to_tile), found, False)

    def _outlined(self) -> Iterator[AlignedChips]:
        """Searches inside each outline that the photo has, with its perspective undone."""
        by_size = sorted(self._survey.octaves, key=lambda octave: octave.factor)
        for corners in outlines(by_size[0].image, TUNING.tried_outlines) if by_size else ():
            in_photo = corners * by_size[0].factor
            long_side = np.ptp(in_photo, axis=0).max()
            fitting = [x for x in by_size if long_side / x.factor > TUNING.min_outline_side]
            for octave in fitting[-TUNING.octaves_of_outline :]:
                whole, in_level = self._level_of_octave(octave), in_photo / octave.factor
                guess = outlined_guess(whole.evidence, self._pilots, in_level)
                if guess.z_score < TUNING.min_outlined_z_score:
                    continue
                # Rnet takes a camera's noise on a plain ground for a strong signal, which drowns a
                # faint one. But the outline may be of a part only, so the ground is first left in.
                for level in (whole, whole.within(in_level)):
                    if found := aligned_for_camera(level.evidence, self._pilots, guess):
                        yield level.read(found.to_tile, found, False, found.polarity)

    def _turned_or_bordered(
        self, level: "_Level", view: Size, may_have_border: bool
    ) -> Iterator[AlignedChips]:
        """Yields the turn, or the place inside a border, where the pilots fit best, if they do."""
        view_in_tiles = view[0] / TILE_SIDE, view[1] / TILE_SIDE
        guesses = [turn.homography(view_in_tiles) @ level.stretched_to(view) for turn in TURNS[1:]]
        if may_have_border:
            guesses += [VIEW_TO_TILES @ shift(-x, -y) for x, y, _, _ in self._photo.inner_boxes]
        z_scores = np.abs([self._pilots.z_score(level.evidence, each) for each in guesses])
        if z_scores.max() > TUNING.min_turned_z_score:
            yield self._refined(level, guesses[int(z_scores.argmax())])

    def _read_again(self, chips: AlignedChips, share_of_view: float) -> AlignedChips | None:
        """Reads from the level at this share of the view's size. None if that is nothing new."""
        to_view = 1 / chips.photo_scale
        largest = math.sqrt(MAX_NET_PIXELS / math.prod(self._photo.image.size))
        scale = min(1, share_of_view * to_view, largest)
        if abs(math.log(scale / to_view / chips.scale)) < math.log(TUNING.min_resize_factor):
            return None
        level = self._level(scale)
        return self._refined(level, chips.to_tile @ np.linalg.inv(level.from_photo), chips)

    def _level(self, scale: float) -> "_Level":
        return self._level_of_size(scaled_size(self._photo.image.size, scale))

    def _level_of_octave(self, octave: Octave) -> "_Level":
        if octave.image.size not in self._levels:
            scales = 1 / octave.factor, 1 / octave.factor
            self._levels[octave.image.size] = _Level(self._runtime, octave.image, scales)
        return self._levels[octave.image.size]

    def _level_of_size(self, size: Size) -> "_Level":
        if size not in self._levels:
            whole = self._photo.image.size
            scales = size[0] / whole[0], size[1] / whole[1]
            self._levels[size] = _Level(self._runtime, self._survey.view(size), scales)
            self._survey.evidence[size] = self._levels[size].evidence
        return self._levels[size]

    def _refined(
        self, level: "_Level", guess: Array, earlier: AlignedChips | None = None
    ) -> AlignedChips:
        """Fits a guess to the pilots, if they are clear, and reads the chips there.

        An app's resize shifts a photo by a pixel or so, which the fit undoes. The guess is of an
        unmoved photo, unless it comes from an `earlier` reading.
        """
        if earlier:
            centre = earlier.centre * level.from_photo.diagonal()[:2]
            is_unmoved, polarity = earlier.is_unmoved, earlier.polarity
        else:
            centre, is_unmoved = np.array(level.size) / 2, True
            is_inverted = self._pilots.z_score(level.evidence, guess) < TUNING.inverted_z_score
            polarity = -1 if is_inverted else 1
        centre_in_tiles = moved_points(guess, centre[None])[0]
        linear = jacobian(guess, centre)
        affine = np.eye(3)
        affine[:2] = np.column_stack([linear, centre_in_tiles - linear @ centre])
        start = TileGuess(0, affine, centre, max(level.size) / 3, polarity)
        found = aligned(level.evidence, self._pilots, start)
        return level.read(_fit_or_guess(level, found, guess), found, is_unmoved, polarity)


class _Level:
    """The photo at one size, with what Rnet has made of it."""

    def __init__(
        self,
        runtime: Runtime,
        image: Image.Image,
        scales: tuple[float, float],
        corner: tuple[int, int] = (0, 0),
    ) -> None:
        """`scales` take the photo's width and height to those of `image`, which begins at `corner`."""
        self._runtime = runtime
        self.size = image.size
        self.from_photo = np.diag([*scales, 1]) @ shift(-corner[0], -corner[1])
        self._planes = planes_of(runtime, image)

    @property
    def evidence(self) -> Array:
        """What is left of the level once Rnet has taken the photo itself away."""
        return self._planes[0, 0, : self.size[1], : self.size[0]]

    def within(self, corners: Array) -> "_Level":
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
        centre = _centre_of(found) if found else np.array(self.size) / 2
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
        points = TILE_SIDE * moved_points(to_tile, _corners((0, 0, *self.size)))
        if found and np.ptp(points, axis=0).prod() > TUNING.max_whole_read_pixels:
            rows, columns = found.window(TUNING.min_read_presence)
            box = np.array([columns.start, rows.start, columns.stop, rows.stop])
            box += TUNING.read_margin * np.array([-1, -1, 1, 1])
            points = TILE_SIDE * moved_points(to_tile, _corners(tuple(box)).clip(0, self.size))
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
    level = _Level(runtime, copy, (copy.width / photo[0], copy.height / photo[1]))
    (row, column), (rows, columns) = chips.corner, chips.llrs.shape[:2]
    extent = BLOCK * np.array([column, row]), BLOCK * np.array([column + columns, row + rows])
    to_tile = chips.to_tile @ np.linalg.inv(level.from_photo)
    return level.read(to_tile, None, chips.is_unmoved, chips.polarity, extent)


def _read_if_new(
    level: _Level, alignments: Iterable[Alignment], known: Sequence[AlignedChips]
) -> Iterator[AlignedChips]:
    for found in alignments:
        to_tile, centre = found.to_tile @ level.from_photo, level.in_photo(_centre_of(found))
        if not any(is_same_alignment(to_tile, each.to_tile, centre) for each in known):
            yield level.read(found.to_tile, found, False, found.polarity)


def _fit_or_guess(level: _Level, found: Alignment | None, guess: Array) -> Array:
    """Returns the fitted `to_tile`, unless it is within its own noise of the guess it came from."""
    if found is None:
        return guess
    # The fit counts tiles from the centre, and the guess knows which tile is the first.
    points = np.vstack([np.divide(level.size, 2), _corners((0, 0, *level.size))])
    changes = moved_points(guess, points) - moved_points(found.to_tile, points)
    whole_tiles = np.rint(changes[0])
    noise = min(TUNING.max_ignored_shift, TUNING.fit_noise / found.z_score)
    if TILE_SIDE * np.abs(changes - whole_tiles).max() < noise:
        return guess
    fitted: Array = shift(*whole_tiles) @ found.to_tile
    return fitted


def _roundings(size: Size, scale: float) -> list[Size]:
    """Returns each size that a thumbnail's view may have had. Its few pilots may not tell which."""
    sides = (round(side * scale, 6) for side in size)
    widths, heights = (sorted({math.floor(side), math.ceil(side)}) for side in sides)
    return list(product(widths, heights))


def _presence_at(found: Alignment, points: Array) -> Array:
    """Looks up the pilots' presence at points (..., 2) of the level."""
    last_patch = np.array(found.presence.shape[::-1]) - 1
    patches = np.nan_to_num(points / PATCH).clip(0, last_patch).astype(np.intp)
    presence: Array = found.presence[patches[..., 1], patches[..., 0]]
    return presence


def _centre_of(found: Alignment) -> Array:
    """Returns the centre of mass of the pilots' presence, in pixels of the level."""
    weights = found.presence**2 + 1e-9
    patch_centres = (np.indices(weights.shape)[::-1] + 0.5) * PATCH
    centre: Array = (patch_centres * weights).sum(axis=(1, 2)) / weights.sum()
    return centre


def _corners(box: tuple[float, ...]) -> Array:
    """Returns the four corners (4, 2) of a box's left, top, right and bottom."""
    return np.array(list(product(box[::2], box[1::2])), float)


def _scale_at(to_tile: Array, point: Array) -> float:
    """Returns how many pixels there are for one of the view's along a side, around a point."""
    return 1 / (TILE_SIDE * math.sqrt(abs(np.linalg.det(jacobian(to_tile, point))) + 1e-12))
