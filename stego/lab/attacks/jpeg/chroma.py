"""libjpeg's chroma subsampling, on (N, C, H, W). `axes` are the ones that are halved."""

import torch
from torch import Tensor

from stego.images.geometry import BLOCK
from stego.lab.attacks.jpeg.fixed_point import descale
from stego.lab.attacks.jpeg.transform import extend


def downsample(chroma: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Returns the mean of each pair or square of pixels, in rows of whole blocks."""
    if not axes:
        return chroma
    # The right edge is repeated before the averaging, and the bottom edge after it.
    for axis in axes:
        left, right = _pairs(extend(chroma, axis, 2 * BLOCK if axis == -1 else 2), axis)
        chroma = left + right
    # Halves go down and up in turn, which keeps the mean.
    bias = torch.arange(chroma.shape[-1], dtype=torch.int32, device=chroma.device) % 2
    return descale(chroma, len(axes), bias + len(axes) - 1)


def upsample(small: Tensor, axes: tuple[int, ...], size: torch.Size) -> Tensor:
    """Enlarges to `size`: each pixel is 3/4 of the nearest sample and 1/4 of the next."""
    height, width = size
    for axis in (-2, -1):
        small = small.narrow(axis, 0, (size[axis] + 1) // 2 if axis in axes else size[axis])
    if not axes:
        return small
    for axis in axes:
        before, after = _neighbours(small, axis) if _is_smoothed(width) else (small, small)
        doubled = torch.stack([before.add(small, alpha=3), after.add(small, alpha=3)], axis)
        small = doubled.flatten(axis - 1, axis)
    odd = torch.arange(small.shape[-1], dtype=torch.int32, device=small.device) % 2
    bias = 8 - odd if len(axes) == 2 else 1 + odd
    return descale(small, 2 * len(axes), bias)[..., :height, :width]


def upsample_gradient(gradient: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Returns the transpose of the unrounded `upsample`, times 4 for each axis."""
    smoothed = _is_smoothed(gradient.shape[-1])
    for axis in axes:
        if gradient.shape[axis] % 2:
            gradient = torch.cat([gradient, torch.zeros_like(gradient.narrow(axis, 0, 1))], axis)
        even, odd = _pairs(gradient, axis)
        gradient = (even + odd).mul_(3 if smoothed else 4)
        if smoothed:
            last = gradient.shape[axis] - 1
            gradient.narrow(axis, 1, last).add_(odd.narrow(axis, 0, last))
            gradient.narrow(axis, 0, last).add_(even.narrow(axis, 1, last))
            gradient.narrow(axis, 0, 1).add_(even.narrow(axis, 0, 1))
            gradient.narrow(axis, last, 1).add_(odd.narrow(axis, last, 1))
    return gradient


def downsample_gradient(gradient: Tensor, axes: tuple[int, ...], size: torch.Size) -> Tensor:
    """Returns the transpose of the unrounded `downsample`, times 2 for each axis."""
    for axis in reversed(axes):
        gradient = torch.stack([gradient, gradient], axis).flatten(axis - 1, axis)
        if size[axis] % 2:
            gradient = gradient.narrow(axis, 0, size[axis])
            gradient.narrow(axis, -1, 1).mul_(2)  # This pixel was averaged with itself.
    return gradient


def _is_smoothed(width: int) -> bool:
    # libjpeg only repeats the samples of rows that have one or two.
    return width > 4


def _pairs(values: Tensor, axis: int) -> tuple[Tensor, ...]:
    return torch.unbind(values.unflatten(axis, (-1, 2)), axis)


def _neighbours(values: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    padded = torch.cat([values.narrow(axis, 0, 1), values, values.narrow(axis, -1, 1)], axis)
    return padded.narrow(axis, 0, values.shape[axis]), padded.narrow(axis, 2, values.shape[axis])
