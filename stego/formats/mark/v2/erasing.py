"""Taking an older secret of the same key off a cover, before a new one is written.

A new mark replaces a mark wherever that lies, since a photo that is handed on must name one client.
A new payload replaces a payload that lies where it will, since their chips would cancel.
A *payload* is a text, file or picture. A *chip* is one wave of an 8x8 block, and carries one sign.
"""

from collections.abc import Callable, Iterator

import numpy as np
from PIL import Image, ImageOps

from stego.errors import InputError
from stego.formats.base import ReceivedPhoto
from stego.formats.mark.survey import Survey
from stego.formats.mark.v2.decoding import ChipReading, Header, HeaderScores, decode_frame
from stego.formats.mark.v2.embedding import CoverView, Layer, fine_scale, pilot_share_of
from stego.formats.mark.v2.format import BLOCK, Frame, Pattern, layer_sizes, middle_size
from stego.formats.mark.v2.levels import read_from_copy
from stego.formats.mark.v2.reader import FrameSearch, opened
from stego.formats.mark.v2.stages import planes_of
from stego.formats.mark.v2.synchronisation import AlignmentSearch
from stego.formats.mark.v2.tuning import TUNING
from stego.formats.mark.views import view_of
from stego.images.arrays import Array, as_rgb
from stego.images.difference import psnr
from stego.images.geometry import scaled_size
from stego.images.homographies import scaling, warped
from stego.runtime.contract import Runtime
from stego.secrets import Mark
from stego.signal.residual import Residual, rms


def without_marks(runtime: Runtime, pattern: Pattern, cover: Image.Image) -> Image.Image:
    """Reads the cover as `reveal` would, and subtracts its marks until none is read."""
    erased = cover
    frames: dict[Frame, None] = {}
    for passes_left in reversed(range(TUNING.max_erasing_passes + 1)):
        search = FrameSearch(runtime, ReceivedPhoto(erased), pattern)
        decoded = [(reading, frame) for reading, frame in search.frames() if frame.form.is_mark]
        frames |= dict.fromkeys(frame for _, frame in decoded)
        if not decoded or not passes_left:
            break
        traces = [(x, frame) for frame in frames for x in _traces_of(frame, search, pattern)]
        for reading, frame in decoded + traces:
            erased = _without_layer(runtime, erased, reading, frame)
    if decoded or (frames and psnr(erased, as_rgb(cover)) < TUNING.min_erased_psnr):
        first = opened(pattern, next(iter(frames)))
        name = f"the mark {first.value!r}" if isinstance(first, Mark) else "a mark"
        raise InputError(
            f"it already holds {name}, which cannot be taken off; mark the original photo instead"
        )
    return _with_alpha_of(cover, erased)


def without_payload(runtime: Runtime, pattern: Pattern, cover: Image.Image) -> Image.Image:
    """Subtracts a text, file or picture that lies unmoved on the fine or the middle view."""
    for middle in dict.fromkeys([None, middle_size(cover.size)]):
        if frame := _unmoved_payload(runtime, pattern, view_of(cover, middle)):
            erased = cover
            for size in [middle] if middle else layer_sizes(cover.size, frame.form):
                search = AlignmentSearch(runtime, ReceivedPhoto(erased), pattern.pilots)
                header = Header(frame.form, tile_offset=(0, 0), z_score=0)
                reading = ChipReading(pattern, search.exactly_unmoved(size), header)
                erased = _without_layer(runtime, erased, reading, frame)
            return _with_alpha_of(cover, erased)
    return cover


def _with_alpha_of(cover: Image.Image, erased: Image.Image) -> Image.Image:
    if erased is not cover and cover.mode == "RGBA":
        erased.putalpha(cover.getchannel("A"))
    return erased


def _traces_of(frame: Frame, search: FrameSearch, pattern: Pattern) -> Iterator[ChipReading]:
    """Yields the readings in which a known mark is present, though perhaps too faint to decode."""
    for scores in search.tried:
        for header in scores.likeliest(frame.form, 2):
            reading = ChipReading(pattern, scores.chips, header)
            if _z_score(reading.votes_for(frame.codeword)) > TUNING.min_erased_z_score:
                yield reading


def _unmoved_payload(runtime: Runtime, pattern: Pattern, view: Image.Image) -> Frame | None:
    photo = ReceivedPhoto(view)
    if not photo.shared(Survey).may_be_unmoved(pattern.pilots):
        return None
    search = AlignmentSearch(runtime, photo, pattern.pilots)
    chips = search.exactly_unmoved(view.size)
    for header in HeaderScores(pattern, chips).clear():
        reading = ChipReading(pattern, chips, header)
        is_in_the_way = header.tile_offset == (0, 0) and not header.form.is_mark
        if not (is_in_the_way and reading.could_decode(header.z_score)):
            continue
        if frame := decode_frame(pattern.keys, header.form, reading.codeword_llrs()):
            return frame
    return None


def _without_layer(
    runtime: Runtime, cover: Image.Image, reading: ChipReading, frame: Frame
) -> Image.Image:
    """Subtracts one layer of a secret, and corrects the gains until Rnet finds none of it."""
    layer = _OldLayer(runtime, cover, reading, frame)
    first_votes = layer.votes(layer.picture)
    if _z_score(first_votes) < TUNING.min_erased_z_score:
        return cover  # Another reading of the same layer has taken it off.
    gains = _fitted_gains(layer, first_votes)
    chips, pilots = layer.chips(gains), layer.pilots(gains)

    def are_pilots_left(factor: float) -> bool:
        return layer.correlates(pilots, layer.without(chips + factor * pilots))

    pilots_erased = _bisected(are_pilots_left, *TUNING.pilot_factor_range) * pilots
    is_unmoved = reading.chips.is_unmoved
    pilots_erased *= TUNING.unmoved_pilots_erased if is_unmoved else TUNING.moved_pilots_erased

    def are_chips_left(factor: float) -> bool:
        picture = layer.without(factor * chips + pilots_erased)
        z_scores = [_z_score(layer.votes(each)) for each in (picture, layer.halved(picture))]
        return max(z_scores) > TUNING.gone_z_score and min(z_scores) > TUNING.overdone_z_score

    chips_erased = _bisected(are_chips_left, *TUNING.chip_factor_range) * chips
    return Residual(cover, chips_erased + pilots_erased).subtracted()


def _fitted_gains(layer: "_OldLayer", first_votes: Array) -> Array:
    """Returns each chip's gain (rows, columns, chips), in grey levels, that cancels its votes.

    Each region and each kind of chip has its own gain. One for all would leave some of the secret
    in one part or band, and its negative in another, so that a crop or a JPEG would bring it back.
    """

    def votes_left(gains: Array) -> Array:
        return layer.votes(layer.without(layer.chips(gains) + layer.pilots(gains)))

    is_marked = _shares_left(first_votes, first_votes)
    gain = _bisected(
        lambda x: votes_left(x * is_marked).sum() > 0, 0, TUNING.max_erased_grey_levels
    )
    gains = gain * is_marked
    for _ in range(TUNING.gain_shaping_rounds):
        correction = (
            TUNING.gain_shaping_damping * gain * _shares_left(votes_left(gains), first_votes)
        )
        gains = (gains + correction).clip(0, 2 * gain)
    return gains


def _bisected(is_some_left: Callable[[float], bool], low: float, high: float) -> float:
    """Finds the factor of a signal at which subtracting it just leaves none."""
    for _ in range(TUNING.erasing_bisections):
        factor = (low + high) / 2
        low, high = (factor, high) if is_some_left(factor) else (low, factor)
    return (low + high) / 2


class _OldLayer:
    """One layer of a secret that lies in a cover: what it looks like, and how clearly it reads."""

    def __init__(
        self, runtime: Runtime, cover: Image.Image, reading: ChipReading, frame: Frame
    ) -> None:
        self._runtime = runtime
        self._reading = reading
        self._codeword = frame.codeword
        self._cover_size = cover.size
        pattern, chips = reading.pattern, reading.chips
        self.picture = view_of(cover, scaled_size(cover.size, min(1, 1 / chips.photo_scale)))
        """The cover, with no more pixels than the layer has."""

        # Hnet draws the layer again, on the cover as it lay when the layer was written.
        grid = chips.on_grid(cover)
        view = CoverView(grid if chips.polarity > 0 else ImageOps.invert(grid))
        scale = fine_scale(frame.form, grid.size)
        self._layer = Layer(runtime, view, scale, pilot_share_of(frame.form, grid.size))
        self._signs = self._layer.signs(pattern, frame.form, self._codeword, frame, reading.corner)
        self._pilots = self._layer.pilots(pattern, reading.corner)
        # Hnet also takes out some of the cover's own detail, whatever the chips say.
        self._blank = self._layer.residual(0 * self._signs, 0 * self._pilots)
        self._rms = rms(self._layer.residual(self._signs, self._pilots) - self._blank)

    def chips(self, gains: Array) -> Array:
        """Returns the chips' grey levels on `picture`, at gains (rows, columns, chips)."""
        return self._on_picture(self._layer.residual(gains * self._signs, 0 * self._pilots))

    def pilots(self, gains: Array) -> Array:
        """Returns the pilots' grey levels on `picture`, at each block's mean gain."""
        means = gains.mean(axis=-1).repeat(BLOCK, axis=0).repeat(BLOCK, axis=1)
        return self._on_picture(self._layer.residual(0 * self._signs, means * self._pilots))

    def without(self, levels: Array) -> Image.Image:
        """Returns `picture`, less these grey levels."""
        return Residual(self.picture, levels).subtracted()

    def correlates(self, levels: Array, picture: Image.Image) -> bool:
        """Whether Rnet's evidence in a picture correlates positively with these grey levels."""
        planes = planes_of(self._runtime, picture)
        return bool(np.vdot(planes[0, 0, : picture.height, : picture.width], levels) > 0)

    def halved(self, picture: Image.Image) -> Image.Image:
        """Returns a picture at half the layer's size, as a reader tries it after a blur."""
        scale = min(1, TUNING.softened_scale / self._reading.chips.photo_scale)
        return view_of(picture, scaled_size(self._cover_size, scale))

    def votes(self, picture: Image.Image) -> Array:
        """Returns each chip's vote for the secret, in an edited copy of the cover."""
        reading = self._reading
        chips = read_from_copy(self._runtime, reading.chips, self._cover_size, picture)
        return ChipReading(reading.pattern, chips, reading.header).votes_for(self._codeword)

    def _on_picture(self, residual: Array) -> Array:
        """Moves one of Hnet's residuals from the pattern's grid to where it lies on `picture`."""
        chips, size = self._reading.chips, self.picture.size
        to_grid = np.linalg.inv(chips.from_grid) @ scaling(size, self._cover_size)
        plane = Image.fromarray(chips.polarity * (residual - self._blank)[0, 0] / self._rms)
        return np.asarray(warped(plane, to_grid, size))


def _shares_left(votes: Array, first_votes: Array) -> Array:
    """Returns the share (rows, columns, chips) of a secret that is left, or 0 where it never was.

    One chip's vote is mostly noise, so a share is its region's, corrected by its kind of chip's.
    """

    def left_and_marked(now: Array, at_first: Array) -> tuple[Array, Array]:
        floor = TUNING.never_marked_share * np.average(at_first, weights=at_first.clip(0))
        return now / np.maximum(at_first, floor), (at_first / floor).clip(0, 1)

    both = votes, first_votes
    region_left, region_marked = left_and_marked(*(_region_means(x.sum(axis=-1)) for x in both))
    kind_left, kind_marked = left_and_marked(*(x.sum(axis=(0, 1)) for x in both))
    overall_left = votes.sum() / first_votes.sum()
    left: Array = region_left[..., None] * kind_marked
    left += region_marked[..., None] * (kind_left - overall_left * kind_marked)
    return left


def _region_means(blocks: Array) -> Array:
    """Smooths a value for each block (rows, columns) over the blocks around it."""
    plane, bilinear = Image.fromarray(blocks), Image.Resampling.BILINEAR
    regions = plane.resize(scaled_size(plane.size, 2 / TUNING.erasing_region_blocks), bilinear)
    return np.asarray(regions.resize(plane.size, bilinear))


def _z_score(votes: Array) -> float:
    return float(votes.sum() / (np.linalg.norm(votes) + 1e-20))
