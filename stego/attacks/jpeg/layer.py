"""The differentiable JPEG layer."""

from collections.abc import Sequence
from numbers import Real

import numpy as np
import torch
from torch import Tensor, nn

from stego.attacks.jpeg.libjpeg import check_subsampling, round_trip
from stego.attacks.jpeg.unrounded import unrounded_jpeg
from stego.errors import InputError
from stego.tensors import from_bytes, to_images, with_gradient_of


class JPEG(nn.Module):
    """Real JPEG going forward, and the gradient of JPEG without its rounding going back.

    The result is what Pillow gives on saving and reopening the images, once they are rounded to
    8 bits. It is float32 whatever the input's type or the autocast in force.
    """

    def __init__(self, subsampling: str = "4:2:0") -> None:
        super().__init__()
        self.subsampling = check_subsampling(subsampling)

    def forward(self, images: Tensor, quality: int | Sequence[int] | Tensor) -> Tensor:
        """`images` is float RGB (N, 3, H, W) in [0, 1]; `quality` is 1 to 100, or one per image."""
        _check_images(images)
        saved = [
            np.asarray(round_trip(image, level, self.subsampling))
            for image, level in zip(to_images(images), _levels(quality, len(images)), strict=True)
        ]
        result = from_bytes(torch.from_numpy(np.stack(saved)).to(images.device))
        if not (images.requires_grad and torch.is_grad_enabled()):
            return result
        with torch.autocast(images.device.type, enabled=False):
            return with_gradient_of(result, unrounded_jpeg(images.float(), self.subsampling))

    def extra_repr(self) -> str:
        return f"subsampling={self.subsampling!r}"


def _check_images(images: Tensor) -> None:
    if not isinstance(images, Tensor):
        raise InputError(f"JPEG takes a tensor of images, not a {type(images).__name__}")
    if images.ndim != 4 or images.shape[1] != 3 or not images.numel():
        raise InputError(f"JPEG takes images of shape (N, 3, H, W), not {tuple(images.shape)}")
    if not images.is_floating_point():
        raise InputError(f"JPEG takes float images in [0, 1], not {images.dtype}")


def _levels(quality: int | Sequence[int] | Tensor, count: int) -> list[int]:
    levels = np.ravel(quality.tolist() if isinstance(quality, Tensor) else quality).tolist()
    if len(levels) not in (1, count):
        raise InputError(f"JPEG got {len(levels)} qualities for {count} images; give 1 or {count}")
    for level in levels:
        if isinstance(level, bool) or not isinstance(level, Real) or level not in range(1, 101):
            raise InputError(f"JPEG quality should be a whole number from 1 to 100, not {level!r}")
    return [int(level) for level in levels] * (count // len(levels))
