"""How close two 8-bit pictures are, and what the metrics of every kind of secret share."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass, field
from statistics import fmean
from typing import Any, TypeVar

import kornia.metrics
from PIL import Image

from stego.images.difference import decibels, mean_squared_error
from stego.lab.tensors import to_tensor
from stego.system.extras import require

SSIM_WINDOW = 11
_STRIP_PIXELS = 2**20
_SCREEN_SIDE = 1280

Metric = Callable[[Image.Image, Image.Image], float]
"""Takes an output and its target."""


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
    more: dict[str, float] = field(default_factory=dict)
    """The metrics that were asked for by name."""

    @property
    def error(self) -> float:
        return self.mse

    def as_dict(self) -> dict[str, float]:
        return {"psnr": self.psnr, "ssim": self.ssim, **self.more}

    def __str__(self) -> str:
        return f"{self.psnr:.2f} dB"


MetricsT = TypeVar("MetricsT", bound=Metrics)


def compare(picture: Image.Image, original: Image.Image) -> Fidelity:
    """Measures PSNR, SSIM and the mean squared error on a scale of 0 to 1, all over RGB."""
    error = mean_squared_error(picture, original)
    return Fidelity(decibels(error), _ssim(picture, original), error)


def _ssim(picture: Image.Image, original: Image.Image) -> float:
    """Measures in strips, since kornia holds a dozen float copies of what it is given."""
    (width, height), overlap = original.size, SSIM_WINDOW - 1
    rows, total = max(SSIM_WINDOW, _STRIP_PIXELS // width), 0.0
    for top in range(0, height - overlap, rows):
        box = (0, top, width, min(height, top + rows + overlap))
        ours, theirs = (to_tensor(each.crop(box)) for each in (picture, original))
        similarity = kornia.metrics.ssim(ours, theirs, SSIM_WINDOW, padding="valid")
        total += float(similarity.double().sum())
    return total / (3 * (width - overlap) * (height - overlap))


def ssimulacra2(picture: Image.Image, original: Image.Image) -> float:
    """Measures SSIMULACRA 2 (Sneyers, 2022). A large photo is judged as a screen shows it."""
    require("ssimulacra2", "the metric ssimulacra2", "ssimulacra2")
    from ssimulacra2 import compute_ssimulacra2

    files = io.BytesIO(), io.BytesIO()
    for image, file in zip((original.copy(), picture.copy()), files, strict=True):
        image.thumbnail((_SCREEN_SIDE, _SCREEN_SIDE), Image.Resampling.LANCZOS, reducing_gap=None)
        image.save(file, "BMP")
    return float(compute_ssimulacra2(*files))


def average(metrics: Iterable[MetricsT]) -> MetricsT:
    """Returns each metric's mean over the images: PSNR is not taken of the pooled error."""
    first, *_ = metrics = list(metrics)
    return type(first)(*map(_mean, zip(*map(astuple, metrics), strict=True)))


def _mean(values: Sequence[Any]) -> Any:
    if isinstance(values[0], dict):
        return {name: fmean(each[name] for each in values) for name in values[0]}
    return None if None in values else fmean(values)
