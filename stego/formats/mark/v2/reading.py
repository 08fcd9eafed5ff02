"""From chips to a frame: the header tells the form and where the crop lay, and the rest votes."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stego.formats.mark.v2.chips import CHIPS
from stego.formats.mark.v2.forms import FORMS, MOST_SYNC_CHIPS, Form
from stego.formats.mark.v2.pattern import TILE, TORUS, Layout, Pattern
from stego.formats.mark.v2.placing import Placed
from stego.images.arrays import Array
from stego.signal.code import Bits, Logits
from stego.signal.rectangles import Window

WHOLE = np.s_[:, :]
# In deviations. These only save time: it is the frame's tag that keeps a wrong secret out.
CLEAR_HEADER, SURE_HEADER = 4.5, 6
_IN_PLACE_BONUS = 1.5
_MOST_HEADERS = 8
# A bit needs a signal of at least 2 ln 2 times its noise, and a header may be this unlucky.
_SHANNON_LIMIT, _BAD_LUCK = 1.39, 1.5


class Header(NamedTuple):
    form: Form
    tiles: tuple[int, int]
    """How far down and across the pattern the placing's first tile lies."""
    deviations: float


class Headers:
    """Scores every form at every place on the pattern."""

    def __init__(self, pattern: Pattern, placed: Placed) -> None:
        self._pattern, self._placed = pattern, placed
        logits = placed.logits * (0.3 + 0.7 * placed.presence)
        starts = [start % TILE for start in placed.corner]
        margins = [(x, -(x + n) % TILE) for x, n in zip(starts, logits.shape, strict=False)]
        padded = np.pad(logits, [*margins, (0, 0)])
        rows, columns = padded.shape[0] // TILE, padded.shape[1] // TILE
        tiles = padded.reshape(rows, TILE, columns, TILE, CHIPS).swapaxes(1, 2)
        sync = tiles.reshape(rows, columns, -1)[..., pattern.sync_places]
        folded = np.zeros((TORUS, TORUS, MOST_SYNC_CHIPS), np.float32)
        down, across = (
            (start // TILE + np.arange(count)) % TORUS
            for start, count in zip(placed.corner, (rows, columns), strict=True)
        )
        np.add.at(folded, np.ix_(down, across), sync)
        spectrum = np.fft.rfft2(folded, axes=(0, 1)).conj() * pattern.sync_spectrum
        self._votes = np.fft.irfft2(spectrum, axes=(0, 1)).reshape(TORUS**2, -1)
        self._energies = np.square(sync).sum(axis=(0, 1))
        self._norms = np.sqrt(np.abs(pattern.headers) @ self._energies) + 1e-9

    def clear(self) -> Iterator[Header]:
        """Yields the clearest first. Each is taken away, since it would echo in other forms."""
        votes, words = self._votes.copy(), self._pattern.headers
        scores = votes @ words.T / self._norms
        for _ in range(_MOST_HEADERS):
            ranked = scores + self._bonus[:, None]
            place, number = divmod(int(ranked.argmax()), len(FORMS))
            if ranked[place, number] < CLEAR_HEADER:
                return
            score = float(scores[place, number])
            yield Header(FORMS[number], divmod(place, TORUS), score)
            votes[place] -= score / self._norms[number] * self._energies * words[number]
            scores[place] = votes[place] @ words.T / self._norms

    def likeliest(self, form: Form, count: int) -> list[Header]:
        number = FORMS.index(form)
        scores = self._votes @ self._pattern.headers[number] / self._norms[number]
        places = np.argsort(-scores - self._bonus)[:count].tolist()
        return [Header(form, divmod(place, TORUS), float(scores[place])) for place in places]

    @property
    def _bonus(self) -> Array:
        bonus: Array = _IN_PLACE_BONUS * self._placed.is_in_place * np.eye(1, TORUS**2)[0]
        return bonus


class Reading:
    """A placing's chips, under one header."""

    def __init__(self, pattern: Pattern, placed: Placed, header: Header) -> None:
        self.pattern, self.placed, self.header, self.form = pattern, placed, header, header.form

    @property
    def corner(self) -> tuple[int, int]:
        """The first block's row and column in the whole pattern."""
        (row, column), (down, across) = self.placed.corner, self.header.tiles
        return row + TILE * down, column + TILE * across

    @cached_property
    def layout(self) -> Layout:
        return self.pattern.layout(self.form, self.corner, self.placed.logits.shape)

    @cached_property
    def votes(self) -> Array:
        """Each chip's, for a 1. None outweighs 2, however sure Rnet is."""
        votes: Array = 2 * np.tanh(self.placed.logits / 2) * self.layout.signs
        return votes

    def could_decode(self, deviations: float) -> bool:
        """Whether a header that is heard so clearly comes with enough of the rest."""
        ratio = self.pattern.data_chips(self.form) / self.form.sync_chips
        return max(0, deviations + _BAD_LUCK) ** 2 * ratio > _SHANNON_LIMIT * self.form.frame_bits

    def weighings(self) -> Iterator[Logits]:
        yield self.bit_logits()
        if self.placed.presence.min() < 1:
            yield self.bit_logits(is_weighed=True)

    def bit_logits(self, blocks: Window = WHOLE, is_weighed: bool = False) -> Logits:
        signs, _, bit_numbers, is_data = (each[blocks] for each in self.layout)
        logits = self.placed.logits[blocks] * (signs * is_data)
        if is_weighed:
            logits *= self.placed.presence[blocks]
        sums = np.bincount(bit_numbers.ravel(), logits.ravel(), self.form.raw_bits)
        return sums.astype(np.float32)

    def agreement(self, word: Bits) -> Array:
        """Returns each data chip's vote for its bit of `word`, and 0 for other chips."""
        signs = (2 * word.view(np.int8) - 1)[self.layout.bit_numbers]
        agreement: Array = self.votes * (signs * self.layout.is_data)
        return agreement

    def sync_agreement(self) -> Array:
        agreement: Array = self.votes * self.pattern.header_values(self.form, self.layout)
        return agreement
