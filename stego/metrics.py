"""How close two 8-bit pictures are, and what the metrics of every kind of secret share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from statistics import fmean
from typing import Any, TypeVar

from PIL import Image, ImageChops, ImageStat

MAX_PSNR = 100.0
SSIM_WINDOW = 11
_STRIP_PIXELS = 2**20


@dataclass(frozen=True)
class Metrics(ABC):
    """The numbers of one image, or their means. `str` gives them in short."""

    @property
    @abstractmethod
    def error(self) -> float:
        """What validation and the worst image are ranked by."""

    @abstractmethod
    def as_dict(self) -> dict[str, float]: ...


@dataclass(frozen=True)
class Fidelity(Metrics):
    psnr: float
    ssim: float
    mse: float

    @property
    def error(self) -> float:
        return self.mse

    def as_dict(self) -> dict[str, float]:
        return {"psnr": self.psnr, "ssim": self.ssim}

    def __str__(self) -> str:
        return f"{self.psnr:.2f} dB"


MetricsT = TypeVar("MetricsT", bound=Metrics)


def compare(picture: Image.Image, original: Image.Image) -> Fidelity:
    """Measures PSNR, SSIM and the mean squared error on a scale of 0 to 1, all over RGB."""
    error = _mean_squared_error(picture, original)
    return Fidelity(decibels(error), _ssim(picture, original), error)


def psnr(picture: Image.Image, original: Image.Image) -> float:
    return decibels(_mean_squared_error(picture, original))


def _mean_squared_error(picture: Image.Image, original: Image.Image) -> float:
    squares = ImageStat.Stat(ImageChops.difference(picture, original)).sum2
    return fmean(squares[:3]) / math.prod(original.size) / 255**2


def _ssim(picture: Image.Image, original: Image.Image) -> float:
    """Measures in strips, since kornia holds a dozen float copies of what it is given."""
    # Here, so that `hide` needs neither.
    import kornia.metrics

    from stego.tensors import to_tensor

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


def average(metrics: Iterable[MetricsT]) -> MetricsT:
    """Returns each metric's mean over the images: PSNR is not taken of the pooled error."""
    first, *_ = metrics = list(metrics)
    columns = zip(*map(astuple, metrics), strict=True)
    means: list[Any] = [None if None in column else fmean(column) for column in columns]
    return type(first)(*means)
