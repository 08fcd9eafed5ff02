"""Synchronisation: finding where the pattern's grid may lie in a photo.

The *pattern* is the key's plan of the signal. Its *pilots* are faint sinusoids that repeat with a
square *tile*. A `to_tile` is a 3x3 homography from pixels to tiles. A *level* is the photo at the
size at which Rnet has seen it, and levels.py reads the chips from it.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import numpy as np

from stego.formats.base import ReceivedPhoto
from stego.formats.mark.pilots import TILE_SIDE, VIEW_TO_TILES, Pilots
from stego.formats.mark.search.alignment import Alignment, aligned, aligned_for_camera
from stego.formats.mark.search.phases import TileGuess, outlined_guess, shifted_guesses
from stego.formats.mark.search.tiles import (
    find_slanted_tiles,
    find_tiles,
    is_same_alignment,
)
from stego.formats.mark.survey import Survey
from stego.formats.mark.v2.format import (
    coarse_scale,
    middle_scale,
)
from stego.formats.mark.v2.levels import AlignedChips, Level, centre_of, corners_of
from stego.formats.mark.v2.tuning import TUNING
from stego.formats.mark.views import MAX_NET_PIXELS, VIEW_SIDE, Octave, octaves, view_scale
from stego.images.arrays import Array
from stego.images.geometry import Box, Size, cut_out, scaled_size
from stego.images.homographies import jacobian, moved_points, shift
from stego.images.outlines import outlines
from stego.images.turns import TURNS
from stego.runtime.contract import Runtime


class AlignmentSearch:
    """Proposes the ways in which a key's pattern may lie in a photo. Rnet sees each size once."""

    def __init__(self, runtime: Runtime, photo: ReceivedPhoto, pilots: Pilots) -> None:
        self._runtime = runtime
        self._photo = photo
        self._pilots = pilots
        self._survey = photo.shared(Survey)
        self._levels: dict[Size, Level] = {}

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
        """Works as `searched` in one part of the photo, so that no mark around it outshines it."""
        for image, factor, shortest_period in octaves(cut_out(self._photo.rgb, box)):
            level = Level(self._runtime, image, (1 / factor, 1 / factor), corner=box[:2])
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
        self, level: Level, view: Size, may_have_border: bool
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

    def _level(self, scale: float) -> Level:
        return self._level_of_size(scaled_size(self._photo.image.size, scale))

    def _level_of_octave(self, octave: Octave) -> Level:
        if octave.image.size not in self._levels:
            scales = 1 / octave.factor, 1 / octave.factor
            self._levels[octave.image.size] = Level(self._runtime, octave.image, scales)
        return self._levels[octave.image.size]

    def _level_of_size(self, size: Size) -> Level:
        if size not in self._levels:
            whole = self._photo.image.size
            scales = size[0] / whole[0], size[1] / whole[1]
            self._levels[size] = Level(self._runtime, self._survey.view(size), scales)
            self._survey.evidence[size] = self._levels[size].evidence
        return self._levels[size]

    def _refined(
        self, level: Level, guess: Array, earlier: AlignedChips | None = None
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


def _read_if_new(
    level: Level, alignments: Iterable[Alignment], known: Sequence[AlignedChips]
) -> Iterator[AlignedChips]:
    for found in alignments:
        to_tile, centre = found.to_tile @ level.from_photo, level.in_photo(centre_of(found))
        if not any(is_same_alignment(to_tile, each.to_tile, centre) for each in known):
            yield level.read(found.to_tile, found, False, found.polarity)


def _fit_or_guess(level: Level, found: Alignment | None, guess: Array) -> Array:
    """Returns the fitted `to_tile`, unless it is within its own noise of the guess it came from."""
    if found is None:
        return guess
    # The fit counts tiles from the centre, and the guess knows which tile is the first.
    points = np.vstack([np.divide(level.size, 2), corners_of((0, 0, *level.size))])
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
