"""Decoding: from aligned chips to a frame.

The header chips tell the frame's form, and which tile of the pattern a crop begins with. The data
chips then vote for the codeword's bits, and a list decoder proposes frames until one's tag holds.

A *chip* is one wave of an 8x8 block, and carries one sign. A *frame* is the secret as
encrypted bytes, and its *form* is its kind and size. The *pattern* is the key's plan of all chips,
and consists of square *tiles*. An *alignment* is one guess at where the tiles lie in the photo. A
chip's *rank* is its number within a tile.
"""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from stego.formats.mark.v2.format import (
    CHIPS,
    FORMS,
    MAX_HEADER_CHIPS,
    PATTERN_TILES,
    TILE_BLOCKS,
    ChipLayout,
    Form,
    Frame,
    Keys,
    Pattern,
    unseal,
)
from stego.formats.mark.v2.levels import AlignedChips
from stego.formats.mark.v2.tuning import TUNING
from stego.images.arrays import Array
from stego.signal.code import Bits, Logits
from stego.signal.rectangles import Window

ALL_BLOCKS = np.s_[:, :]
MAX_GUESSES = TUNING.max_decodes * sum(TUNING.list_sizes)
"""The most frames whose tag is tried for one photo."""

# No code delivers a bit from a signal with less than 2 ln 2 times the energy of its noise.
_SHANNON_LIMIT = 1.39


class Header(NamedTuple):
    """One hypothesis about an alignment's chips, and how well the header chips support it."""

    form: Form
    tile_offset: tuple[int, int]
    """How many tiles down and across the pattern the alignment's first tile lies."""
    z_score: float


class HeaderScores:
    """Correlates an alignment's header chips with every form's header, at every tile offset."""

    def __init__(self, pattern: Pattern, chips: AlignedChips) -> None:
        self.chips = chips
        self._words = pattern.header_words
        floor = TUNING.header_weight_without_pilots
        weighted = chips.llrs * (floor + (1 - floor) * chips.presence)
        by_tile = _header_chips_by_tile(pattern, weighted, chips.corner)

        # Tiles that lie a whole pattern apart have the same signs, so they are added up.
        folded = np.zeros((PATTERN_TILES, PATTERN_TILES, MAX_HEADER_CHIPS), np.float32)
        down, across = (
            (start // TILE_BLOCKS + np.arange(count)) % PATTERN_TILES
            for start, count in zip(chips.corner, by_tile.shape[:2], strict=True)
        )
        np.add.at(folded, np.ix_(down, across), by_tile)
        # One product of spectra correlates them with the pattern's signs at all offsets.
        spectrum = np.fft.rfft2(folded, axes=(0, 1)).conj() * _header_sign_spectrum(pattern)
        self._votes = np.fft.irfft2(spectrum, axes=(0, 1)).reshape(PATTERN_TILES**2, -1)
        """(offsets, ranks): the sum of each rank's chips, once the pattern's signs are undone."""
        self._energies = np.square(by_tile).sum(axis=(0, 1))
        self._norms = np.sqrt(np.abs(self._words) @ self._energies) + 1e-9
        """For each form, the standard deviation of its score where it is absent."""
        self._bonus = np.zeros(PATTERN_TILES**2)
        if chips.is_unmoved:
            self._bonus[0] = TUNING.unmoved_header_bonus

    def clear(self) -> Iterator[Header]:
        """Yields the headers that stand out, the clearest first.

        Each is subtracted before the next is sought, since it would echo in other forms' scores.
        """
        votes = self._votes.copy()
        z_scores = votes @ self._words.T / self._norms
        for _ in range(TUNING.max_headers):
            ranked = z_scores + self._bonus[:, None]
            offset, number = divmod(int(ranked.argmax()), len(FORMS))
            if ranked[offset, number] < TUNING.clear_header_z_score:
                return
            z_score = float(z_scores[offset, number])
            yield Header(FORMS[number], divmod(offset, PATTERN_TILES), z_score)
            votes[offset] -= z_score / self._norms[number] * self._energies * self._words[number]
            z_scores[offset] = votes[offset] @ self._words.T / self._norms

    def likeliest(self, form: Form, count: int) -> list[Header]:
        """Returns one form's best tile offsets, however faint they are."""
        number = FORMS.index(form)
        z_scores = self._votes @ self._words[number] / self._norms[number]
        offsets = np.argsort(-z_scores - self._bonus)[:count].tolist()
        return [Header(form, divmod(x, PATTERN_TILES), float(z_scores[x])) for x in offsets]


class ChipReading:
    """An alignment's chips, interpreted under one header."""

    def __init__(self, pattern: Pattern, chips: AlignedChips, header: Header) -> None:
        self.pattern = pattern
        self.chips = chips
        self.header = header
        self.form = header.form

    @property
    def corner(self) -> tuple[int, int]:
        """The first block's row and column in the whole pattern."""
        (row, column), (down, across) = self.chips.corner, self.header.tile_offset
        return row + TILE_BLOCKS * down, column + TILE_BLOCKS * across

    @cached_property
    def layout(self) -> ChipLayout:
        return self.pattern.layout(self.form, self.corner, self.chips.llrs.shape)

    @cached_property
    def votes(self) -> Array:
        """Each chip's vote for a value of 1. None outweighs 2, however sure Rnet is."""
        votes: Array = 2 * np.tanh(self.chips.llrs / 2) * self.layout.signs
        return votes

    def could_decode(self, header_z_score: float) -> bool:
        """Whether data chips as clear as a header of this z-score could carry the whole frame."""
        header_energy = max(0, header_z_score + TUNING.z_score_margin) ** 2
        data_energy = header_energy * self.pattern.data_chips(self.form) / self.form.header_chips
        return data_energy > _SHANNON_LIMIT * self.form.frame_bits

    def llr_candidates(self) -> Iterator[Logits]:
        """Yields the codeword's LLRs from all chips alike, and then from where the pilots show.

        The second suits a photo that has other pictures around it.
        """
        yield self.codeword_llrs()
        if self.chips.presence.min() < 1:
            yield self.codeword_llrs(by_presence=True)

    def codeword_llrs(self, blocks: Window = ALL_BLOCKS, by_presence: bool = False) -> Logits:
        """Adds up, for each bit of the codeword, the LLRs of its data chips in these blocks."""
        llrs = self.chips.llrs[blocks]
        return self.summed_by_bit(
            llrs * self.chips.presence[blocks] if by_presence else llrs, blocks
        )

    def summed_by_bit(self, chip_llrs: Array, blocks: Window = ALL_BLOCKS) -> Logits:
        """Works as `codeword_llrs`, for any LLRs (rows, columns, chips) of these blocks."""
        signs, _, bit_numbers, is_data = (each[blocks] for each in self.layout)
        llrs = chip_llrs * (signs * is_data)
        sums = np.bincount(bit_numbers.ravel(), llrs.ravel(), self.form.codeword_bits)
        return sums.astype(np.float32)

    def votes_for(self, codeword: Bits) -> Array:
        """Returns each data chip's vote for its bit of a codeword, and 0 for other chips."""
        values = (2 * codeword.view(np.int8) - 1)[self.layout.bit_numbers]
        votes: Array = self.votes * (values * self.layout.is_data)
        return votes

    def votes_for_header(self) -> Array:
        """Returns each header chip's vote for this header, and 0 for other chips."""
        votes: Array = self.votes * self.pattern.header_values(self.form, self.layout)
        return votes


def decode_frame(keys: Keys, form: Form, llrs: Logits) -> Frame | None:
    """Returns the likeliest frame that was sealed with these keys, if the decoder finds one."""
    for list_size in TUNING.list_sizes[-1:] if form.is_short else TUNING.list_sizes:
        for content in form.code.decode(llrs, list_size):
            if unseal(keys, frame := Frame(form, content)) is not None:
                return frame
    return None


def _header_chips_by_tile(pattern: Pattern, values: Array, corner: tuple[int, int]) -> Array:
    """Picks the header chips (tiles down, tiles across, ranks) from (rows, columns, chips).

    `corner` is the first block's row and column. Tiles that the edges cut are filled with zeros.
    """
    top, left = (start % TILE_BLOCKS for start in corner)
    bottom = -(top + values.shape[0]) % TILE_BLOCKS
    right = -(left + values.shape[1]) % TILE_BLOCKS
    padded = np.pad(values, [(top, bottom), (left, right), (0, 0)])
    rows, columns = padded.shape[0] // TILE_BLOCKS, padded.shape[1] // TILE_BLOCKS
    tiles = padded.reshape(rows, TILE_BLOCKS, columns, TILE_BLOCKS, CHIPS).swapaxes(1, 2)
    header_chips: Array = tiles.reshape(rows, columns, -1)[..., _header_places(pattern)]
    return header_chips


@lru_cache(maxsize=8)
def _header_places(pattern: Pattern) -> Array:
    """Returns where the header chips lie among a tile's chips, in the order of their ranks."""
    return np.argsort(pattern.ranks.ravel())[:MAX_HEADER_CHIPS]


@lru_cache(maxsize=8)
def _header_sign_spectrum(pattern: Pattern) -> Array:
    """Returns the Fourier transform of the header chips' signs, over the pattern's tiles."""
    signs = _header_chips_by_tile(pattern, pattern.signs, (0, 0))
    return np.fft.rfft2(signs.astype(np.float32), axes=(0, 1))
