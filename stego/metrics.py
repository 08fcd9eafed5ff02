"""How close two 8-bit pictures are."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from PIL import Image, ImageChops, ImageStat

from stego.tensors import to_tensor

MAX_PSNR = 100.0
SSIM_WINDOW = 11
_STRIP_PIXELS = 2**20


@dataclass(frozen=True)
class Quality:
    psnr: float
    ssim: float
    mse: float


def compare(picture: Image.Image, original: Image.Image) -> Quality:
    """PSNR, SSIM and the mean squared error on a scale of 0 to 1, all over RGB."""
    error = _mean_squared_error(picture, original)
    return Quality(_decibels(error), _ssim(picture, original), error)


def psnr(picture: Image.Image, original: Image.Image) -> float:
    return _decibels(_mean_squared_error(picture, original))


def _mean_squared_error(picture: Image.Image, original: Image.Image) -> float:
    squares = ImageStat.Stat(ImageChops.difference(picture, original)).sum2
    return fmean(squares[:3]) / math.prod(original.size) / 255**2


def _ssim(picture: Image.Image, original: Image.Image) -> float:
    """In strips, since kornia holds a dozen float copies of what it is given."""
    import kornia.metrics  # Here, so that `hide` does not wait for it.

    (width, height), overlap = original.size, SSIM_WINDOW - 1
    rows, total = max(SSIM_WINDOW, _STRIP_PIXELS // width), 0.0
    for top in range(0, height - overlap, rows):
        box = (0, top, width, min(height, top + rows + overlap))
        ours, theirs = (to_tensor(each.crop(box)) for each in (picture, original))
        similarity = kornia.metrics.ssim(ours, theirs, SSIM_WINDOW, padding="valid")
        total += float(similarity.double().sum())
    return total / (3 * (width - overlap) * (height - overlap))


def _decibels(mse: float) -> float:
    return min(MAX_PSNR, -10 * math.log10(mse)) if mse else MAX_PSNR


def average(qualities: Iterable[Quality]) -> Quality:
    """Each figure's mean over the images: PSNR is not taken of the pooled error."""
    rows = [(quality.psnr, quality.ssim, quality.mse) for quality in qualities]
    return Quality(*(fmean(column) for column in zip(*rows, strict=True)))
