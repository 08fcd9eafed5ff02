"""The DCT-II along one axis, and its transpose, by an FFT of the same length (Makhoul, 1980).

Wave k is cos(pi k (n + 1/2) / length), times sqrt(2) unless k is 0.
"""

import math

import numpy as np

from stego.images.arrays import Array
from stego.signal.phasors import phasors


def sums_with_waves(values: Array, count: int) -> Array:
    """Returns (..., count): each row's product with the lowest `count` waves, up to its length."""
    length = values.shape[-1]
    reordered = np.concatenate([values[..., ::2], values[..., 1::2][..., ::-1]], axis=-1)
    # Only with a norm does NumPy keep to float32.
    spectrum = np.fft.rfft(reordered, norm="ortho")[..., :count]
    spectrum *= _twiddles(length, spectrum.shape[-1])
    # The higher half of the waves are in the imaginary parts, the highest first.
    higher = spectrum.imag[..., length - count + 1 : (length + 1) // 2]
    return np.concatenate([spectrum.real, -higher[..., ::-1]], axis=-1)


def sum_of_waves(weights: Array, length: int) -> Array:
    """Returns (..., length): the lowest waves, added up with each row's weights."""
    count, half = weights.shape[-1], length // 2 + 1
    spectrum = np.zeros((*weights.shape[:-1], half), np.complex64)
    spectrum.real[..., :count] = weights[..., :half]
    spectrum.imag[..., length - count + 1 :] = -weights[..., length - half + 1 :][..., ::-1]
    spectrum *= length / _twiddles(length, half)
    reordered = np.fft.irfft(spectrum, length, norm="ortho")
    values = np.empty_like(reordered)
    evens = (length + 1) // 2
    values[..., ::2], values[..., 1::2] = reordered[..., :evens], reordered[..., evens:][..., ::-1]
    return values


def _twiddles(length: int, count: int) -> Array:
    factors = phasors(-np.pi / 2 * np.arange(count) / length) * math.sqrt(2 * length)
    factors[0] /= math.sqrt(2)
    return factors
