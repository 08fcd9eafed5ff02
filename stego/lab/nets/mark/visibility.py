"""How much a faint grey residual shows on a photo.

At five scales, its local variance is set against the photo's, in lightness. That is what SSIM comes
to for a small change. The weights are SSIMULACRA 2's for lightness (Sneyers, 2022), and more
for fine grain, which that metric all but overlooks on a clear sky.
"""

import torch
from torch import Tensor
from torch.nn import functional

from stego.lab.nets.mark.filters import local_variance, smoothed

# For each scale, the weights of the mean and of the 4-norm.
_WEIGHTS = ((10, 7.5), (20, 6.7), (225, 19.2), (176, 24.4), (0, 44.8))
_SIGMA = 1.5
_FLAT_VARIANCE = 9e-4
# The eye sees grain on a clear sky that the faintest texture would hide.
_SKY_WEIGHT, _SKY_VARIANCE = 2, 1e-4
_DARK_LIGHT = 0.0038


def visibility(covers: Tensor, residuals: Tensor) -> Tensor:
    """Takes (N, 3, H, W) and (N, 1, H, W). Returns (N,), which grows as the residuals' square."""
    light, slopes = _linear_light(covers.detach())
    change = slopes * residuals
    for scale, (of_mean, of_peaks) in enumerate(_WEIGHTS):
        if scale:
            light, change = (functional.avg_pool2d(each, 2) for each in (light, change))
        lightness = _power(light + _DARK_LIGHT, 1 / 3)
        texture = local_variance(lightness, _SIGMA)
        squares = (change / (3 * lightness**2)) ** 2
        if not scale:
            total = _SKY_WEIGHT * (squares / (2 * texture + _SKY_VARIANCE)).mean((1, 2, 3))
        shown = squares * smoothed(1 / (2 * texture + _FLAT_VARIANCE), _SIGMA)
        peaks = functional.avg_pool2d(shown, 4).square().square().mean((1, 2, 3))
        total = total + of_mean * shown.mean((1, 2, 3)) + of_peaks * (peaks + 1e-24) ** 0.25
    return total


def _linear_light(images: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the light that the eye's lightness follows, and its slope against grey."""
    is_dark, base = images <= 0.04045, (images + 0.055) / 1.055
    power = _power(base, 1.4)
    light = torch.where(is_dark, images / 12.92, power * base)
    slopes = torch.where(is_dark, 1 / 12.92, power * (2.4 / 1.055))
    return _mixed(light), _mixed(slopes)


def _power(bases: Tensor, exponent: float) -> Tensor:
    """ONNX Runtime's own power takes twice as long."""
    return torch.exp(exponent * bases.log())


def _mixed(channels: Tensor) -> Tensor:
    red, green, blue = channels[:, :1], channels[:, 1:2], channels[:, 2:]
    return 0.265 * red + 0.657 * green + 0.078 * blue
