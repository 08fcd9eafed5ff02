"""How close two 8-bit pictures are."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

import kornia.metrics
import numpy as np
from PIL import Image

from stego.tensors import to_tensor

MAX_PSNR = 100.0
SSIM_WINDOW = 11


@dataclass(frozen=True)
class Quality:
    psnr: float
    ssim: float
    mse: float


def compare(picture: Image.Image, original: Image.Image) -> Quality:
    """PSNR, SSIM and the mean squared error on a scale of 0 to 1, all over RGB."""
    error = _mean_squared_error(picture, original)
    similarity = kornia.metrics.ssim(
        to_tensor(picture), to_tensor(original), SSIM_WINDOW, padding="valid"
    )
    return Quality(_decibels(error), float(similarity.double().mean()), error)


def psnr(picture: Image.Image, original: Image.Image) -> float:
    return _decibels(_mean_squared_error(picture, original))


def _mean_squared_error(picture: Image.Image, original: Image.Image) -> float:
    difference = np.asarray(picture, dtype=np.float32) - np.asarray(original, dtype=np.float32)
    return float(np.mean(np.square(difference), dtype=np.float64)) / 255**2


def _decibels(mse: float) -> float:
    return min(MAX_PSNR, -10 * math.log10(mse)) if mse else MAX_PSNR


def average(qualities: Iterable[Quality]) -> Quality:
    """Each figure's mean over the images: PSNR is not taken of the pooled error."""
    rows = [(quality.psnr, quality.ssim, quality.mse) for quality in qualities]
    return Quality(*(fmean(column) for column in zip(*rows, strict=True)))
