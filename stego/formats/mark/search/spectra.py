"""Step 1 of the search: the whitened spectra of overlapping windows of Rnet's evidence.

A pilot is a sinusoid, so it shows as a peak above the *noise floor*, which is the spectrum's local
mean power. To *whiten* a spectrum is to divide it by that floor. A frequency's *vote* says how far
its power stands out, and the next step adds up the votes at the places where pilots might lie.

Frequencies are in cycles per pixel. They come as two arrays of one shape, `across` and `down`.
"""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np
from PIL import Image

from stego.images.arrays import Array
from stego.signal.phasors import phasors
from stego.signal.rectangles import Window

MAX_FREQUENCY = 0.48
"""A pilot that shrinking has taken to this many cycles per pixel, along either axis, is lost."""
MAX_VOTE = 4
"""Votes are capped at this z-score, so that no one peak, such as JPEG's grid or a fence, wins."""

_WINDOW_OVERLAP = 0.4
"""Neighbouring windows overlap by at least this share of their side."""
_TAPER_SHARE = 0.15
"""A window fades out over this share of its length at each end, which limits spectral leakage."""
_NOISE_FLOOR_BINS = 24
"""The noise floor is the mean power over squares of this many bins a side."""
_POWER_SAMPLE_STRIDE = 4
"""A window's mean power is estimated from one in this many bins along each axis."""
_BYTE_VOTES_PER_POWER = 1.5
"""A vote that is kept in a byte is the whitened power times this factor, rounded."""
_MAX_BYTE_VOTE = 7
"""Such a vote is capped at this value, so that the sum over 32 pilots still fits into a byte."""
_MAX_AUTOCORRELATED_POWER = 2 * MAX_VOTE
"""Whitened power is capped at this value before an autocorrelation, so that no one peak rules."""


def covering_slices(length: int, side: int, overlap: float) -> list[slice]:
    """Covers `length` items evenly with slices of `side`, or with one shorter slice.

    Neighbouring slices share at least `overlap` of their items, as a fraction of `side`.
    """
    last_start = max(0, length - side)
    max_stride = side * (1 - overlap)
    starts = np.linspace(0, last_start, 1 + math.ceil(last_start / max_stride)).round()
    return [slice(int(start), min(length, int(start) + side)) for start in starts]


def covering_windows(shape: tuple[int, ...], side: int, overlap: float) -> list[Window]:
    """Covers an array of `shape` (H, W) with squares, row by row, as `covering_slices` does."""
    row_slices, column_slices = (covering_slices(length, side, overlap) for length in shape)
    return list(product(row_slices, column_slices))


class Spectra:
    """The spectra of overlapping windows, `side` pixels square, of the evidence (H, W).

    With `max_windows`, only so many windows are kept: those nearest the middle. Each window is
    padded with zeros to twice its side, which gives two bins for each frequency that it resolves.
    """

    def __init__(self, evidence: Array, side: int, max_windows: int | None = None) -> None:
        self.side = side
        self._fft_side = 2 * side
        boxes = covering_windows(evidence.shape, side, _WINDOW_OVERLAP)
        windows = np.stack([evidence[box] for box in boxes])
        height, width = windows.shape[1:]
        self._half_size = np.array([width, height]) / 2
        self.centres = self._half_size + [(columns.start, rows.start) for rows, columns in boxes]
        """(windows, 2): each window's centre, as x and y in pixels of the evidence."""
        if max_windows is not None:
            from_middle = np.linalg.norm(self.centres / evidence.shape[::-1] - 0.5, axis=1)
            kept = np.argsort(from_middle, kind="stable")[:max_windows]
            windows = windows[kept]
            self.centres = self.centres[kept]

        # Every other row's sign is changed, which puts frequency 0 in the middle of that axis.
        row_factors = _taper(height) * np.resize(np.array([1, -1], np.float32), height)
        tapered = windows * row_factors[:, None] * _taper(width)
        self._coefficients: Array = np.empty((len(windows), self._fft_side, side + 1), np.complex64)
        """(windows, 2 * side, side + 1): the bins down, and the bins across from frequency 0."""
        self._powers = np.empty(self._coefficients.shape, np.float32)
        # One window at a time stays in the cache. Only with a norm does NumPy keep to float32.
        for window, spectrum, power in zip(tapered, self._coefficients, self._powers, strict=True):
            row_spectra = np.fft.rfft(window, self._fft_side, norm="ortho")
            np.fft.fft(row_spectra, self._fft_side, axis=0, norm="ortho", out=spectrum)
            np.add(np.square(spectrum.real), np.square(spectrum.imag), out=power)

        mean_power = self._powers.mean(axis=0)
        as_image = Image.fromarray(mean_power)
        smooth = as_image.reduce(_NOISE_FLOOR_BINS).resize(as_image.size, Image.Resampling.BILINEAR)
        self._noise_floor = np.asarray(smooth) + 1e-20
        """(2 * side, side + 1): the noise floor, which all windows share."""
        stride = _POWER_SAMPLE_STRIDE
        whitened = self._powers[:, ::stride, ::stride] / self._noise_floor[::stride, ::stride]
        self._window_powers = whitened.mean(axis=(1, 2)) + 1e-9
        """(windows,): each window's mean power, as a multiple of the noise floor."""
        excess = mean_power / self._noise_floor - 1
        self._pooled_votes = np.minimum(excess / (excess.std() + 1e-9), MAX_VOTE)

    def pooled_votes(self, across: Array, down: Array) -> Array:
        """Returns the z-score of the power at these frequencies, averaged over all windows."""
        votes: Array = self._pooled_votes[self._bins(across, down)] * _is_measurable(across, down)
        return votes

    def votes_by_window(self, across: Array, down: Array) -> Array:
        """Returns each window's own votes at these frequencies, with the windows on a last axis.

        These votes are the whitened power as small bytes, which are quick to add.
        """
        rows, columns = self._bins(across, down)
        whitened = self._powers.transpose(1, 2, 0)[rows, columns] / self._window_powers
        whitened *= (_is_measurable(across, down) / self._noise_floor[rows, columns])[..., None]
        # The cast rounds down, so a half is added first.
        capped = np.minimum(_BYTE_VOTES_PER_POWER * whitened + 0.5, _MAX_BYTE_VOTE)
        votes: Array = capped.astype(np.uint8, order="C")
        return votes

    def coefficients_at(self, across: Array, down: Array) -> Array:
        """Returns (windows, guesses, pilots): the complex coefficients at these frequencies.

        They are whitened to a variance of 1, and their phases are those at the window's centre. The
        frequencies are (guesses, pilots), or each window's own (windows, guesses, pilots).
        """
        rows, columns = self._bins(across, down)
        # The transform counts phases from the centre of the window's first pixel.
        centre_x, centre_y = self._half_size - 0.5
        cycles_to_centre = (columns * centre_x + (rows - self.side) * centre_y) / self._fft_side
        factors = phasors(2 * np.pi * cycles_to_centre)
        factors *= _is_measurable(across, down) / np.sqrt(self._noise_floor[rows, columns])
        windows = np.arange(len(self.centres))[:, None, None]
        bins = rows * (self.side + 1) + columns
        coefficients: Array = self._coefficients.take(windows * self._noise_floor.size + bins)
        coefficients *= factors
        coefficients *= self._window_powers[windows] ** -0.5
        coefficients.imag *= np.where(across < 0, np.float32(-1), 1)
        return coefficients

    def autocorrelations(self) -> Iterator[Array]:
        """Yields each window's (side, 2 * side) autocorrelation of what exceeds the noise floor.

        The lag down starts at 0, and the lag across starts at minus the side.
        """
        for power, window_power in zip(self._powers, self._window_powers, strict=True):
            capped = np.minimum(power / window_power, _MAX_AUTOCORRELATED_POWER * self._noise_floor)
            # The powers are real, so the lags from 0 down are half of their transform.
            by_lag = np.fft.ihfft(capped - self._noise_floor, axis=0, norm="ortho")[: self.side]
            # These signs undo the shift of the frequencies down, and shift the lags across.
            by_lag[1::2] *= -1
            by_lag[:, 1::2] *= -1
            yield np.fft.irfft(by_lag, norm="ortho")

    def _bins(self, across: Array, down: Array) -> tuple[Array, Array]:
        """Returns the row and the column of the bin that is nearest to each frequency.

        Only half of a real signal's spectrum is stored. Where `across` is negative, the bin is that
        of the opposite frequency, whose coefficient is the complex conjugate.
        """
        stored_down = np.where(across < 0, -down, down)
        rows = np.rint(stored_down * self._fft_side).astype(int) + self.side
        columns = np.rint(np.abs(across) * self._fft_side).astype(int)
        return rows.clip(0, self._fft_side - 1), columns.clip(0, self.side)


def _is_measurable(across: Array, down: Array) -> Array:
    """Whether each frequency is low enough for a pilot there to have survived."""
    is_measurable: Array = np.maximum(np.abs(across), np.abs(down)) < MAX_FREQUENCY
    return is_measurable


def _taper(length: int) -> Array:
    """Returns (length,) weights that are 1 in the middle, and fall along a sine at each end."""
    edge_distances = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    ramp = np.minimum(edge_distances / (_TAPER_SHARE * length), 1)
    return np.sin(ramp * np.pi / 2, dtype=np.float32)
