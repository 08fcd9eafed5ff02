"""Taking an older secret of the same key off a cover.

A mark is taken off wherever it lies, since a photo that is handed on must name one client. Any
other secret is taken off where a new one would lie on it, since their chips would cancel.
"""

from collections.abc import Callable, Iterator

import numpy as np
from PIL import Image, ImageOps

from stego.errors import InputError, NothingFound
from stego.formats.coder import Received
from stego.formats.mark.change import Change, rms
from stego.formats.mark.search.tiles import may_lie_in_place
from stego.formats.mark.v2.canvas import Layer, View, least_scale, load_of
from stego.formats.mark.v2.chips import BLOCK
from stego.formats.mark.v2.frame import Frame
from stego.formats.mark.v2.layers import layer_sizes, middle_size
from stego.formats.mark.v2.pattern import Pattern
from stego.formats.mark.v2.placing import Placings, read_again, warped
from stego.formats.mark.v2.reader import Reader
from stego.formats.mark.v2.reading import Header, Headers, Reading
from stego.formats.mark.views import view_of
from stego.images.arrays import Array, as_rgb, net_input
from stego.images.difference import psnr
from stego.images.geometry import scaled_size
from stego.images.homographies import scaling
from stego.runtime.contract import Runtime

_MOST_PASSES = 2
_LEAST_PSNR = 30
# A fainter layer is within the error of a subtraction, and its gains would be fitted to noise.
_TRACE_Z_SCORE = 8
_GONE_Z_SCORE = 1
# Further below zero, the secret's negative could be decoded.
_OVERDONE_Z_SCORE = -12

_MOST_GREY_LEVELS = 6
_SHAPING_ROUNDS = 3
_DAMPING = 0.5
_CHIP_FACTORS = (0.8, 1.25)
_PILOT_FACTORS = (0.3, 1.7)
_BISECTIONS = 5
# A region or a kind of chip with under this share of the typical votes never had the secret.
_FAINT_SHARE = 0.1
_REGION_BLOCKS = 8
# Pilots that go below zero pass for an inverted photo's. Those of a moved mark must all but go, so
# that the search does not find its place. A new secret has an unmoved one's pilots anyway.
_MOVED_PILOTS_TAKEN = 0.95
_UNMOVED_PILOTS_TAKEN = 0.8


def without_secret(
    runtime: Runtime, pattern: Pattern, cover: Image.Image, is_mark: bool
) -> Image.Image:
    """A mark only replaces a mark, and any other secret only such a one."""
    erased = (_without_marks if is_mark else _without_payload)(runtime, pattern, cover)
    if erased is not cover and cover.mode == "RGBA":
        erased.putalpha(cover.getchannel("A"))
    return erased


def _without_marks(runtime: Runtime, pattern: Pattern, cover: Image.Image) -> Image.Image:
    """Reads the cover as `reveal` would, and subtracts its marks until none is read."""
    frames, original = dict[Frame, None](), as_rgb(cover)
    for passes_left in reversed(range(_MOST_PASSES + 1)):
        reader = Reader(runtime, Received(cover), pattern)
        decoded = [(reading, frame) for reading, frame in reader.frames() if frame.form.is_mark]
        frames |= dict.fromkeys(frame for _, frame in decoded)
        if not decoded or not passes_left:
            break
        traces = decoded + [trace for frame in frames for trace in _traces(reader, pattern, frame)]
        for reading, frame in traces:
            cover = _erased(runtime, cover, reading, frame)
    if decoded or (frames and psnr(cover, original) < _LEAST_PSNR):
        raise InputError(
            f"it already holds {_name_of(pattern, next(iter(frames)))}, which cannot be taken off; "
            "mark the original photo instead"
        )
    return cover


def _traces(reader: Reader, pattern: Pattern, frame: Frame) -> Iterator[tuple[Reading, Frame]]:
    """Yields the readings in which a known mark is heard, though perhaps not decoded."""
    for placed, headers in reader.tried:
        for header in headers.likeliest(frame.form, 2):
            reading = Reading(pattern, placed, header)
            if _z_score(reading.agreement(frame.word)) > _TRACE_Z_SCORE:
                yield reading, frame


def _name_of(pattern: Pattern, frame: Frame) -> str:
    try:
        return f"the mark {pattern.keys.secret_in(frame).value!r}"
    except NothingFound:
        return "a mark"


def _without_payload(runtime: Runtime, pattern: Pattern, cover: Image.Image) -> Image.Image:
    for middle in dict.fromkeys([None, middle_size(cover.size)]):
        if frame := _unmoved_payload(runtime, pattern, view_of(cover, middle)):
            for size in [middle] if middle else layer_sizes(cover.size, frame.form):
                placed = Placings(runtime, Received(cover), pattern.pilots).unmoved(size)
                reading = Reading(pattern, placed, Header(frame.form, (0, 0), 0))
                cover = _erased(runtime, cover, reading, frame)
            break
    return cover


def _unmoved_payload(runtime: Runtime, pattern: Pattern, view: Image.Image) -> Frame | None:
    if not may_lie_in_place(view, pattern.pilots):
        return None
    placed = Placings(runtime, Received(view), pattern.pilots).unmoved(view.size)
    for header in Headers(pattern, placed).clear():
        reading = Reading(pattern, placed, header)
        is_replaced = header.tiles == (0, 0) and not header.form.is_mark
        is_there = is_replaced and reading.could_decode(header.deviations)
        if is_there and (frame := pattern.keys.decoded(header.form, reading.bit_logits())):
            return frame
    return None


def _erased(runtime: Runtime, cover: Image.Image, reading: Reading, frame: Frame) -> Image.Image:
    """Subtracts one layer of a secret, and corrects the gains until Rnet no longer hears it.

    Each region and each kind of chip has its own gain. One for all would leave some of the secret
    in one part or band, and its negative in another, so that a crop or a JPEG would bring it back.
    """
    layer = _OldLayer(runtime, cover, reading, frame)
    first = layer.votes(layer.picture)
    if _z_score(first) < _TRACE_Z_SCORE:
        return cover  # Another reading of the same layer has taken it off.

    def votes_left(gains: Array) -> Array:
        return layer.votes(layer.without(layer.chips(gains) + layer.pilots(gains)))

    presence = _shares_left(first, first)
    gain = _least_factor(lambda x: votes_left(x * presence).sum() > 0, 0, _MOST_GREY_LEVELS)
    gains = gain * presence
    for _ in range(_SHAPING_ROUNDS):
        gains = (gains + _DAMPING * gain * _shares_left(votes_left(gains), first)).clip(0, 2 * gain)
    chips, pilots = layer.chips(gains), layer.pilots(gains)

    def are_pilots_heard(factor: float) -> bool:
        return layer.hears(pilots, layer.without(chips + factor * pilots))

    pilots_taken = _least_factor(are_pilots_heard, *_PILOT_FACTORS) * pilots
    pilots_taken *= _UNMOVED_PILOTS_TAKEN if reading.placed.is_in_place else _MOVED_PILOTS_TAKEN

    def are_chips_heard(factor: float) -> bool:
        picture = layer.without(factor * chips + pilots_taken)
        z_scores = [_z_score(layer.votes(each)) for each in (picture, layer.halved(picture))]
        return max(z_scores) > _GONE_Z_SCORE and min(z_scores) > _OVERDONE_Z_SCORE

    chips_taken = _least_factor(are_chips_heard, *_CHIP_FACTORS) * chips
    return Change(cover, chips_taken + pilots_taken).subtracted()


def _least_factor(is_heard: Callable[[float], bool], low: float, high: float) -> float:
    """Bisects for the factor of a signal whose subtraction just silences it."""
    for _ in range(_BISECTIONS):
        factor = (low + high) / 2
        low, high = (factor, high) if is_heard(factor) else (low, factor)
    return (low + high) / 2


class _OldLayer:
    """One layer of a secret that lies in a cover: what it looks like, and how well it is heard."""

    def __init__(
        self, runtime: Runtime, cover: Image.Image, reading: Reading, frame: Frame
    ) -> None:
        self._runtime, self._reading, self._word = runtime, reading, frame.word
        pattern, placed, self._cover_size = reading.pattern, reading.placed, cover.size
        self.picture = view_of(cover, scaled_size(cover.size, min(1, 1 / placed.photo_scale)))
        """The cover, with no more pixels than the layer has."""
        grid = placed.on_grid(cover)
        view = View(grid if placed.polarity > 0 else ImageOps.invert(grid))
        scale, load = least_scale(frame.form, grid.size), load_of(frame.form, grid.size)
        self._layer = Layer(runtime, view, scale, load)
        self._signs = self._layer.signs(pattern, frame.form, frame.word, frame, reading.corner)
        self._pilots = self._layer.pilots(pattern, reading.corner)
        # Hnet also takes out some of the cover's own detail, whatever the chips say.
        self._blank = self._layer.drawn(0 * self._signs, 0 * self._pilots)
        self._rms = rms(self._layer.drawn(self._signs, self._pilots) - self._blank)

    def chips(self, gains: Array) -> Array:
        """Returns the chips' grey levels on `picture`, at gains (rows, columns, chips)."""
        return self._on_picture(self._layer.drawn(gains * self._signs, 0 * self._pilots))

    def pilots(self, gains: Array) -> Array:
        """Returns the pilots' grey levels on `picture`, at each block's mean gain."""
        means = gains.mean(axis=-1).repeat(BLOCK, axis=0).repeat(BLOCK, axis=1)
        return self._on_picture(self._layer.drawn(0 * self._signs, means * self._pilots))

    def without(self, levels: Array) -> Image.Image:
        return Change(self.picture, levels).subtracted()

    def hears(self, levels: Array, picture: Image.Image) -> bool:
        """Whether Rnet's evidence in a picture correlates with these grey levels."""
        [planes] = self._runtime.run("planes", net_input(picture, BLOCK))
        return bool(np.vdot(planes[0, 0, : picture.height, : picture.width], levels) > 0)

    def halved(self, picture: Image.Image) -> Image.Image:
        """Returns it at half the layer's size, as a reader tries it after a blur."""
        scale = min(1, 0.5 / self._reading.placed.photo_scale)
        return view_of(picture, scaled_size(self._cover_size, scale))

    def votes(self, picture: Image.Image) -> Array:
        """Returns each chip's vote for the secret."""
        placed = read_again(self._runtime, self._reading.placed, self._cover_size, picture)
        return Reading(self._reading.pattern, placed, self._reading.header).agreement(self._word)

    def _on_picture(self, drawn: Array) -> Array:
        placed, size = self._reading.placed, self.picture.size
        to_grid = np.linalg.inv(placed.from_grid) @ scaling(size, self._cover_size)
        plane = Image.fromarray(placed.polarity * (drawn - self._blank)[0, 0] / self._rms)
        return np.asarray(warped(plane, to_grid, size))


def _shares_left(votes: Array, first_votes: Array) -> Array:
    """Returns the share (rows, columns, chips) of a secret that is left, or 0 if it had none."""

    def shares(now: Array, at_first: Array) -> tuple[Array, Array]:
        floor = _FAINT_SHARE * np.average(at_first, weights=at_first.clip(0))
        return now / np.maximum(at_first, floor), (at_first / floor).clip(0, 1)

    by_region, in_region = shares(*(_smoothed(x.sum(axis=-1)) for x in (votes, first_votes)))
    by_chip, in_chip = shares(*(x.sum(axis=(0, 1)) for x in (votes, first_votes)))
    overall = votes.sum() / first_votes.sum()
    left: Array = by_region[..., None] * in_chip
    left += in_region[..., None] * (by_chip - overall * in_chip)
    return left


def _smoothed(blocks: Array) -> Array:
    plane = Image.fromarray(blocks)
    regions = plane.resize(scaled_size(plane.size, 2 / _REGION_BLOCKS), Image.Resampling.BILINEAR)
    return np.asarray(regions.resize(plane.size, Image.Resampling.BILINEAR))


def _z_score(votes: Array) -> float:
    return float(votes.sum() / (np.linalg.norm(votes) + 1e-20))
