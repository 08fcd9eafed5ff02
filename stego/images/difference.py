"""How far two 8-bit pictures are apart."""

import math
from statistics import fmean

import numpy as np
from PIL import Image, ImageChops, ImageStat

MAX_PSNR = 100.0
RESIDUAL_GAIN = 10


def psnr(picture: Image.Image, original: Image.Image) -> float:
    return decibels(mean_squared_error(picture, original))


def mean_squared_error(picture: Image.Image, original: Image.Image) -> float:
    """Over RGB, where white is 1."""
    squares = ImageStat.Stat(ImageChops.difference(picture, original)).sum2
    return fmean(squares[:3]) / math.prod(original.size) / 255**2


def decibels(mse: float) -> float:
    return min(MAX_PSNR, -10 * math.log10(mse)) if mse else MAX_PSNR


def error_at(psnr: float) -> float:
    """Returns the mean squared error, in grey levels, that makes a PSNR."""
    return float(255**2 / 10 ** (psnr / 10))


def residual(picture: Image.Image, original: Image.Image) -> Image.Image:
    """Returns the difference, amplified, around mid-grey so that its sign shows."""
    difference = np.asarray(picture, dtype=np.int16) - np.asarray(original, dtype=np.int16)
    return Image.fromarray(np.clip(128 + RESIDUAL_GAIN * difference, 0, 255).astype(np.uint8))
