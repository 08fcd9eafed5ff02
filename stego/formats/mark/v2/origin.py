"""Whether a keyed mark was made for the picture that it is in.

A *chip* is one wave of an 8x8 block, and carries one sign. *Data chips* carry the codeword.
*Binding chips* describe the cover: each says on which side of a secret plane the brightness of a
*patch* of 4x4 *cells* lies, where a cell is 2x2 blocks. A chip's *value*, from -1 to 1, is what a
given picture would make it say. Its *vote*, from -2 to 2, is what Rnet has read. A *ground* is a
plain background, such as a sky, or the one behind a cut-out.

`this photo` is evidence, and needs binding chips that agree with the picture's brightness. `copied`
is an accusation, and disagreement is not enough for it, since a tone curve, a change of hue or a
new ground also changes brightness. It needs chips that describe some picture, and that no
recolouring of this one explains. All else is `unsure`, as is a video's frame, whose chips say that
its mark is tied to no picture.
"""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from stego.formats.mark.v2.decoding import ChipReading
from stego.formats.mark.v2.format import CELL, PATCH_CELLS, BindingChips, Frame, cell_means
from stego.formats.mark.v2.tuning import TUNING
from stego.images.arrays import Array
from stego.images.pixels import on_white
from stego.secrets import THIS_PHOTO, UNSURE

COPIED = "copied"

# Parts of the marked rectangle, in eighths from its top to its bottom, and from its left to its
# right: its four halves, and its middle.
_HALVES = [(0, 4, 0, 8), (4, 8, 0, 8), (0, 8, 0, 4), (0, 8, 4, 8), (1, 7, 1, 7)]
# The picture's colours are sampled this many times along each side of a cell.
_SAMPLES_A_CELL = 4
# In the fit of a recolouring, each colour of the palette is a plane of this many grey levels, so
# that it weighs about as much as a colour channel.
_PALETTE_LEVEL = 64.0
# Features shorter than this many grey levels are mostly noise, and so are not scaled up in full.
_FEATURE_NOISE = 3
# A photo's power falls as the square of the frequency. This keeps it finite at frequency 0.
_MIN_SQUARED_FREQUENCY = 0.005


class Likeness(NamedTuple):
    """How well the binding chips agree with a picture, against how well the data chips agree.

    It is 1 in the mark's own photo, and 0 in another.
    """

    value: float = 0
    standard_error: float = math.inf

    @property
    def is_own(self) -> bool:
        least = (
            TUNING.similar_photo_likeness + TUNING.likeness_standard_errors * self.standard_error
        )
        return self.value > max(TUNING.min_own_likeness, least)

    @property
    def is_unlike(self) -> bool:
        most = TUNING.damaged_photo_likeness - TUNING.likeness_standard_errors * self.standard_error
        return abs(self.value) < min(TUNING.max_copied_likeness, most)


class BindingCheck:
    """Compares what a mark's binding chips say with the picture that they were read from."""

    def __init__(
        self, reading: ChipReading, frame: Frame, photo: Image.Image, is_inside: Array
    ) -> None:
        """`is_inside` (rows, columns) picks the cells of the part that has the mark."""
        self._chips = chips = BindingChips(reading.pattern, frame, reading.layout)
        self._photo = photo
        self._alignment = reading.chips
        self._votes = reading.votes[chips.places]
        data_votes = reading.votes_for(frame.codeword)
        data_chips = np.maximum(1, reading.layout.is_data.sum(axis=-1))
        # A binding chip that is right should vote as strongly as the data chips of its block.
        self._expected_votes = (data_votes.sum(axis=-1) / data_chips)[chips.places[:2]]
        self._cells = np.where(is_inside, reading.chips.cells, np.nan)
        if photo.mode == "RGBA":
            # A cut-out is bound as it looks on white. Release 0.3.0 bound its hidden colours.
            flattened = cell_means(np.asarray(self._on_grid().convert("F")), _SAMPLES_A_CELL)
            flattened[np.isnan(self._cells)] = np.nan
            self._cells = max(self._cells, flattened, key=lambda x: self._likeness(x).value)
        self.likeness = self._likeness(self._cells)

    def votes_for_picture(self) -> Array:
        """Returns each chip's vote (rows, columns, chips) for the picture's value of it."""
        return self._chips.laid_out(self._chips.values(self._cells) * self._votes)

    def origin(self, is_silent: Array) -> str:
        """Gives the verdict. `is_silent` picks cells without a signal, such as a new ground's."""
        cells = np.where(is_silent, np.nan, self._cells)
        likeness = self._likeness(cells)
        if self.likeness.is_own or likeness.is_own:
            return THIS_PHOTO
        is_copied = (
            likeness.is_unlike
            and self._likeness_of(self._chips.unbound_values).value < TUNING.min_unbound_likeness
            and not any(self._likeness(half).is_own for half in _halves(cells))
            and self._recoloured_z_score(cells) * likeness.standard_error
            < TUNING.max_recoloured_likeness
            and self._describe_some_picture(cells)
        )
        return COPIED if is_copied else UNSURE

    def was_always_flat(self, is_ground: Array) -> bool:
        """Whether these cells (rows, columns) are flat, within an outline that the chips confirm.

        A JPEG wipes the mark from a clear sky or a plain ground, which is no change of the photo.
        """
        shares = np.nan_to_num(self._chips.patches(is_ground.astype("f"))).mean(axis=1)
        values = self._chips.values(self._cells)
        is_flat = np.square(values[shares == 1]).sum() < TUNING.flat_energy * (shares == 1).sum()
        outline = self._likeness_of(values * (shares >= TUNING.outline_share))
        edges = is_ground[0], is_ground[-1], is_ground[:, 0], is_ground[:, -1]
        if all(edge.any() for edge in edges):
            # A ground all around is no box, and a small cut-out's outline has few chips.
            least = 1 - TUNING.likeness_standard_errors * outline.standard_error
            is_confirmed = outline.value > np.clip(
                least, TUNING.max_copied_likeness, TUNING.min_own_likeness
            )
        else:
            is_confirmed = outline.is_own and outline.value > TUNING.min_outline_likeness
        return bool(is_flat and is_confirmed)

    def _likeness(self, cells: Array) -> Likeness:
        return self._likeness_of(self._chips.values(cells))

    def _likeness_of(self, values: Array) -> Likeness:
        """Correlates the binding chips' votes with the values that a picture would give them.

        The sum is divided by what it would be in the mark's own photo. A value of 0 leaves its
        chip out.
        """
        expected = float(np.square(values) @ self._expected_votes)
        if expected <= 0:
            return Likeness()
        agreements = values * self._votes
        spread = float(np.linalg.norm(agreements))
        return Likeness(float(agreements.sum()) / expected, spread / expected)

    def _recoloured_z_score(self, cells: Array) -> float:
        """Returns how clearly the chips agree with the picture in the colours that suit them best.

        The brightness that was bound is fitted by least squares, as a sum of the picture's three
        channels and of a level for each colour of its palette.
        """
        picture = self._on_grid()
        indices = np.asarray(picture.quantize(TUNING.palette_colours, Image.Quantize.FASTOCTREE))
        planes = [*np.asarray(picture, "f").transpose(2, 0, 1)]
        planes += [_PALETTE_LEVEL * (indices == index) for index in np.unique(indices)]
        known_means = (
            np.where(np.isnan(cells), np.nan, cell_means(x, _SAMPLES_A_CELL)) for x in planes
        )
        features = np.column_stack([self._chips.distances(means) for means in known_means])
        # A chip has only a sign, so a strong edge says no more than a faint one.
        features /= np.linalg.norm(features, axis=1, keepdims=True) + _FEATURE_NOISE
        sums, votes = features.T @ self._votes, features * self._votes[:, None]
        weights, _, rank, _ = np.linalg.lstsq(votes.T @ votes, sums, rcond=1e-6)
        # By chance alone, each free weight adds 1 to the squared z-score.
        return math.sqrt(max(0, weights @ sums - rank))

    def _describe_some_picture(self, cells: Array) -> bool:
        """Whether the chips describe any picture at all, about as strongly as they would this one.

        Where the cover was flat they say nothing, and an edit can later bring out detail there.
        Projected back onto the cells, chips with values make a picture with a photo's spectrum, and
        the same chips with shuffled signs make noise.
        """
        rows, columns = (side + 2 * PATCH_CELLS for side in cells.shape)
        (tops, lefts), (down, across) = self._chips.patch_places, np.indices((PATCH_CELLS,) * 2)
        places = (tops[:, None] + down.ravel()) * columns + lefts[:, None] + across.ravel()
        frequencies = np.fft.fftfreq(rows)[:, None] ** 2 + np.fft.rfftfreq(columns) ** 2
        photo_spectrum = 1 / (frequencies + _MIN_SQUARED_FREQUENCY)

        def power(votes: Array) -> float:
            """Draws each chip's plane into its patch, and returns how photo-like the sum is."""
            weighted = (votes[:, None] * self._chips.normals).ravel()
            picture = np.bincount(places.ravel(), weighted, rows * columns).reshape(rows, columns)
            return float((np.abs(np.fft.rfft2(picture)) ** 2 * photo_spectrum).sum())

        votes = self._votes * ~np.isnan(self._chips.patches(cells)).any(axis=1)
        signs = np.random.default_rng(0).choice(
            np.array([-1, 1], np.int8), (TUNING.sign_shuffles, len(votes))
        )
        by_chance = [power(votes * each) for each in signs]
        excess = power(votes) - np.mean(by_chance)
        least_excess = TUNING.min_picture_share * power(
            self._chips.values(cells) * self._expected_votes
        )
        return bool(excess > max(least_excess, TUNING.min_picture_z_score * np.std(by_chance)))

    def _on_grid(self) -> Image.Image:
        return self._alignment.on_grid(on_white(self._photo), CELL // _SAMPLES_A_CELL)


def _halves(cells: Array) -> list[Array]:
    """Returns copies in which all but a half of the known cells' rectangle is NaN."""
    rows, columns = np.nonzero(~np.isnan(cells))
    down, across = (np.linspace(x.min(), x.max() + 1, 9).astype(int) for x in (rows, columns))
    halves = []
    for top, bottom, left, right in _HALVES:
        window = np.s_[down[top] : down[bottom], across[left] : across[right]]
        halves.append(half := np.full_like(cells, np.nan))
        half[window] = cells[window]
    return halves
