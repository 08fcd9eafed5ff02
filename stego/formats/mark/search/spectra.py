"""The spectra of overlapping windows of Rnet's evidence, in which the search looks for pilots."""

import math

import numpy as np
from PIL import Image

from stego.images.arrays import Array

HIGHEST_FREQUENCY = 0.48
"""In cycles a pixel. A pilot that has shrunk to more is gone."""
LOUDEST_VOTE = 4
"""In deviations. No one peak, such as JPEG's grid or a fence, may outvote the rest."""

_TAPER = 0.15
# Bins a side, over which the spectrum's level is taken.
_LEVEL_BINS = 24


def spread(length: int, side: int, overlap: float) -> list[slice]:
    """Covers `length` evenly with pieces of `side`, or with one shorter piece."""
    spare = max(0, length - side)
    starts = np.linspace(0, spare, 1 + math.ceil(spare / (side * (1 - overlap)))).round()
    return [slice(int(start), min(length, int(start) + side)) for start in starts]


class Spectra:
    """The spectra of overlapping windows, whitened, with two bins for each that they resolve."""

    def __init__(self, evidence: Array, side: int, most: int | None = None) -> None:
        """With `most`, only so many of the loudest windows are kept."""
        self.side, self._bins = side, 2 * side
        rows, columns = (spread(length, side, 0.4) for length in evidence.shape)
        windows = np.stack([evidence[down, across] for down in rows for across in columns])
        height, width = windows.shape[1:]
        self._middle = np.array([width, height]) / 2
        self.centres = self._middle + [(x.start, y.start) for y in rows for x in columns]
        if most is not None:
            loudest = np.argsort(-np.square(windows).sum(axis=(1, 2)))[:most]
            windows, self.centres = windows[loudest], self.centres[loudest]
        # Every other row's sign is changed, which puts frequency 0 in the middle of that axis.
        down = _taper(height) * np.resize(np.array([1, -1], np.float32), height)
        tapered = windows * down[:, None] * _taper(width)
        # Only with a norm does NumPy keep to float32, which is twice as fast.
        self._values = np.fft.rfft2(tapered, (self._bins,) * 2, norm="ortho")
        powers = self._powers = self._values.real**2 + self._values.imag**2
        pooled = Image.fromarray(powers.mean(axis=0))
        levels = pooled.reduce(_LEVEL_BINS).resize(pooled.size, Image.Resampling.BILINEAR)
        self._levels = np.asarray(levels) + 1e-20
        self._loudness = (powers[:, ::4, ::4] / self._levels[::4, ::4]).mean(axis=(1, 2)) + 1e-9
        excess = np.asarray(pooled) / self._levels - 1
        self._votes = np.minimum(excess / (excess.std() + 1e-9), LOUDEST_VOTE)

    def votes(self, across: Array, down: Array) -> Array:
        """Returns how far the power at these frequencies stands out, over all windows."""
        votes: Array = self._votes[self._places(across, down)] * _is_left(across, down)
        return votes

    def own_votes(self, across: Array, down: Array) -> Array:
        """Returns the same for each window, on a last axis. Bytes from 0 to 7 are quick to add."""
        rows, columns = self._places(across, down)
        ratios = self._powers.transpose(1, 2, 0)[rows, columns] / self._loudness
        ratios *= (_is_left(across, down) / self._levels[rows, columns])[..., None]
        votes: Array = np.minimum(1.5 * ratios + 0.5, 7).astype(np.uint8, order="C")
        return votes

    def at(self, across: Array, down: Array) -> Array:
        """Returns each window's coefficients, of variance 1, as seen from its centre.

        The frequencies are (guesses, pilots), or each window's own (windows, guesses, pilots).
        """
        rows, columns = self._places(across, down)
        x, y = self._middle - 0.5
        turns = (columns * x + (rows - self.side) * y) / self._bins
        scales = np.exp(2j * np.pi * turns) * _is_left(across, down)
        scales = (scales / np.sqrt(self._levels[rows, columns])).astype(np.complex64)
        windows = np.arange(len(self.centres))[:, None, None]
        values = self._values[windows, rows, columns] * scales / np.sqrt(self._loudness)[windows]
        mirrored: Array = np.where(across < 0, values.conj(), values)
        return mirrored

    def autocorrelations(self) -> Array:
        """Returns each window's, by the lag down (from 0) and across (from minus the side)."""
        ratios = self._powers / (self._levels * self._loudness[:, None, None])
        excess = (np.minimum(ratios, 2 * LOUDEST_VOTE) - 1) * self._levels
        lags = np.fft.irfft2(np.fft.ifftshift(excess, axes=1), norm="ortho")
        return np.fft.fftshift(lags[:, : self.side], axes=2)

    def _places(self, across: Array, down: Array) -> tuple[Array, Array]:
        rows = np.rint(np.where(across < 0, -down, down) * self._bins).astype(int) + self.side
        columns = np.rint(np.abs(across) * self._bins).astype(int)
        return rows.clip(0, self._bins - 1), columns.clip(0, self.side)


def _is_left(across: Array, down: Array) -> Array:
    is_left: Array = np.maximum(np.abs(across), np.abs(down)) < HIGHEST_FREQUENCY
    return is_left


def _taper(length: int) -> Array:
    from_edge = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    return np.sin(np.minimum(from_edge / (_TAPER * length), 1) * np.pi / 2, dtype=np.float32)
