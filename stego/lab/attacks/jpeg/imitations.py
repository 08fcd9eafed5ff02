"""Differentiable imitations of JPEG: each puts something else in the place of its rounding."""

import torch
from torch import Tensor

from stego.attacks.jpeg_options import Gradient, Subsampling
from stego.lab.attacks.jpeg.tensor_codec import Quantiser, float_jpeg
from stego.lab.attacks.jpeg.transform import GAIN


def imitate(
    images: Tensor,
    tables: Tensor,
    subsampling: Subsampling,
    gradient: Gradient,
    size: Tensor | None = None,
) -> Tensor:
    """Takes what `exact_jpeg` takes, and the name of what stands in for the rounding."""

    def quantise(coefficients: Tensor, steps: Tensor) -> Tensor:
        return _STAND_INS[gradient](coefficients / GAIN, steps)

    return float_jpeg(images, tables, subsampling, quantise, size)


def _straight(coefficients: Tensor, steps: Tensor) -> Tensor:
    return coefficients


def _cubic(coefficients: Tensor, steps: Tensor) -> Tensor:
    """Rounds as Shin and Song (2017): flat where a value is kept, steepest where it flips."""
    units = coefficients / steps
    nearest = units.detach().round()
    return (nearest + (units - nearest) ** 3) * steps


def _noise(coefficients: Tensor, steps: Tensor) -> Tensor:
    return coefficients + (torch.rand_like(coefficients) - 0.5) * steps


def _mask(coefficients: Tensor, steps: Tensor) -> Tensor:
    """Keeps luma's lowest 5x5 frequencies and chroma's lowest 3x3: HiDDeN's JPEG-mask."""
    side = 5 if coefficients.shape[3] == 1 else 3
    kept = torch.zeros_like(steps)
    kept[:side, :side].fill_(1)
    return coefficients * kept


def _drop(coefficients: Tensor, steps: Tensor) -> Tensor:
    """Zeroes a coefficient the likelier, the coarser its step is: HiDDeN's JPEG-drop."""
    chance = steps / 256
    chance[0, 0].zero_()  # JPEG never loses a block's mean.
    return coefficients * (torch.rand_like(coefficients) >= chance)


_STAND_INS: dict[Gradient, Quantiser] = {
    "straight": _straight,
    "cubic": _cubic,
    "noise": _noise,
    "mask": _mask,
    "drop": _drop,
}
