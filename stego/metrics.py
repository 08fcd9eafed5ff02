"""How close two 8-bit pictures are, or two rows of bits."""

import math
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from statistics import fmean
from typing import Any, TypeVar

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

    @property
    def error(self) -> float:
        return self.mse

    def figures(self) -> dict[str, float]:
        return {"psnr": self.psnr, "ssim": self.ssim}

    def __str__(self) -> str:
        return f"{self.psnr:.2f} dB"


@dataclass(frozen=True)
class BitQuality:
    bit_accuracy: float
    exact_texts: float | None
    """The share of texts that came back exactly. None if the bits are too few for a text."""

    @property
    def error(self) -> float:
        return 1 - self.bit_accuracy

    def figures(self) -> dict[str, float]:
        texts = {} if self.exact_texts is None else {"exact_texts": self.exact_texts}
        return {"bit_accuracy": self.bit_accuracy, **texts}

    def __str__(self) -> str:
        texts = "" if self.exact_texts is None else f", {self.exact_texts:.0%} of texts"
        return f"{self.bit_accuracy:.2%} of bits{texts}"


SecretQuality = Quality | BitQuality
QualityT = TypeVar("QualityT", bound=SecretQuality)


def compare(picture: Image.Image, original: Image.Image) -> Quality:
    """PSNR, SSIM and the mean squared error on a scale of 0 to 1, all over RGB."""
    error = _mean_squared_error(picture, original)
    return Quality(decibels(error), _ssim(picture, original), error)


def psnr(picture: Image.Image, original: Image.Image) -> float:
    return decibels(_mean_squared_error(picture, original))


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


def decibels(mse: float) -> float:
    return min(MAX_PSNR, -10 * math.log10(mse)) if mse else MAX_PSNR


def average(qualities: Iterable[QualityT]) -> QualityT:
    """Each figure's mean over the images: PSNR is not taken of the pooled error."""
    first, *_ = qualities = list(qualities)
    columns = zip(*map(astuple, qualities), strict=True)
    means: list[Any] = [None if None in column else fmean(column) for column in columns]
    return type(first)(*means)
