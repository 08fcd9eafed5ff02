"""How close two 8-bit pictures are, and what the metrics of every kind of secret share."""

import io
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, field
from statistics import fmean
from typing import Any, TypeVar

import kornia.metrics
from PIL import Image, ImageChops, ImageStat
from torch import Tensor

from stego.images.difference import decibels, mean_squared_error
from stego.lab.colour import luma_of
from stego.lab.tensors import to_tensor
from stego.system.extras import require

SSIM_WINDOW = 11
_STRIP_PIXELS = 2**20
_SCREEN_SIDE = 1280
# BT.601 puts luma on the 219 levels from 16 up.
_LUMA_BLACK = 16
_LUMA_LEVELS = 219

Metric = Callable[[Image.Image, Image.Image], float]
"""Takes an output and its target."""
_Planes = Callable[[Image.Image], Tensor]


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
    return Fidelity(decibels(error), _ssim(picture, original, to_tensor), error)


def luma_psnr(picture: Image.Image, original: Image.Image) -> float:
    """Measures PSNR on BT.601 luma, against a peak of 255, as image-hiding papers do."""
    strips = _strips(picture, original, _luma_plane, overlap=0)
    total = sum(float((ours - theirs).double().square().sum()) for ours, theirs in strips)
    return decibels(total / math.prod(original.size))


def luma_ssim(picture: Image.Image, original: Image.Image) -> float:
    return _ssim(picture, original, _luma_plane)


def mean_absolute_error(picture: Image.Image, original: Image.Image) -> float:
    """Measures it over RGB, in levels from 0 to 255. Some papers call it APD."""
    return fmean(ImageStat.Stat(ImageChops.difference(picture, original)).mean[:3])


def root_mean_squared_error(picture: Image.Image, original: Image.Image) -> float:
    """Measures it over RGB, in levels from 0 to 255."""
    return 255 * math.sqrt(mean_squared_error(picture, original))


def _luma_plane(image: Image.Image) -> Tensor:
    """Returns the Y of MATLAB's `rgb2ycbcr`, unrounded, as (1, 1, H, W) where level 255 is 1."""
    levels = _LUMA_BLACK + luma_of(to_tensor(image)) * _LUMA_LEVELS / 255
    return levels[:, None] / 255


def _ssim(picture: Image.Image, original: Image.Image, planes_of: _Planes) -> float:
    """Measures SSIM with Wang's Gaussian window, wherever that lies wholly inside the picture."""
    total, count = 0.0, 0
    for ours, theirs in _strips(picture, original, planes_of, overlap=SSIM_WINDOW - 1):
        similarity = kornia.metrics.ssim(ours, theirs, SSIM_WINDOW, padding="valid")
        total += float(similarity.double().sum())
        count += similarity.numel()
    return total / count


def _strips(
    picture: Image.Image, original: Image.Image, planes_of: _Planes, overlap: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yields both pictures in strips, since kornia holds a dozen float copies of what it gets."""
    width, height = original.size
    rows = max(SSIM_WINDOW, _STRIP_PIXELS // width)
    for top in range(0, height - overlap, rows):
        box = (0, top, width, min(height, top + rows + overlap))
        yield planes_of(picture.crop(box)), planes_of(original.crop(box))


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
