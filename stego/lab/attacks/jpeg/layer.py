"""The differentiable JPEG layer."""

import reprlib
from collections.abc import Sequence
from functools import partial
from numbers import Real

import numpy as np
import torch
from kornia.enhance import jpeg_codec_differentiable
from torch import Tensor, nn

from stego.attacks.jpeg_options import Subsampling, check_options
from stego.errors import InputError
from stego.images.writing import through_jpeg
from stego.lab.attacks.host import on_host
from stego.lab.attacks.jpeg.imitations import imitate
from stego.lab.attacks.jpeg.straight import straight_through
from stego.lab.attacks.jpeg.tensor_codec import exact_jpeg
from stego.lab.tensors import constant_like, in_fp32, with_gradient_of


class JPEG(nn.Module):
    """Real JPEG going forward, and a gradient of your choice going back.

    The result is what Pillow gives on saving and reopening the images, once they are rounded to
    8 bits. It is float32 whatever the input's type or the autocast in force.

    `backend` is `libjpeg` or `tensor`, which agree in every value; `auto` takes the first on a
    CPU and the second elsewhere. Two more are not exact, and serve for comparison: `kornia`, and
    `imitation`, which sends forward the function that the gradient comes from.

    `gradient` is `straight` (that of JPEG without its rounding), `cubic`, `mask`, `drop` or
    `noise`. Added noise has the straight gradient, so it always goes forward, as `imitation`.
    """

    def __init__(
        self, subsampling: str = "4:2:0", *, backend: str = "auto", gradient: str = "straight"
    ) -> None:
        super().__init__()
        options = check_options(subsampling, backend, gradient)
        self.subsampling, self.backend, self.gradient = options

    def forward(self, images: Tensor, quality: int | Sequence[int] | Tensor) -> Tensor:
        """Compresses float RGB (N, 3, H, W) in [0, 1]. `quality` is 1 to 100, or one each."""
        _check_images(images)
        images, qualities = images.float(), _one_for_each(quality, len(images))
        if self.backend == "kornia":
            with in_fp32(images):
                return jpeg_codec_differentiable(images, constant_like(qualities, images))
        if self.backend == "imitation" or self.gradient == "noise":
            imitated = imitate(images, qualities, self.subsampling, self.gradient)
            return with_gradient_of(imitated.clamp(0, 1), imitated)

        is_pillows = images.is_cpu if self.backend == "auto" else self.backend == "libjpeg"
        exact = pillow_jpeg if is_pillows else exact_jpeg
        codec = partial(exact, qualities=qualities, subsampling=self.subsampling)
        if not (images.requires_grad and torch.is_grad_enabled()):
            return codec(images)
        if self.gradient == "straight":
            return straight_through(codec, images, self.subsampling)
        imitated = imitate(images, qualities, self.subsampling, self.gradient)
        return with_gradient_of(codec(images.detach()), imitated)

    def extra_repr(self) -> str:
        return f"{self.subsampling!r}, backend={self.backend!r}, gradient={self.gradient!r}"


def pillow_jpeg(images: Tensor, qualities: Sequence[int], subsampling: Subsampling) -> Tensor:
    return on_host(partial(through_jpeg, subsampling=subsampling), images, qualities)


def _check_images(images: Tensor) -> None:
    if not isinstance(images, Tensor):
        raise InputError(f"JPEG takes a tensor of images, not a {type(images).__name__}")
    if images.ndim != 4 or images.shape[1] != 3 or not images.numel():
        raise InputError(f"JPEG takes images of shape (N, 3, H, W), not {tuple(images.shape)}")
    if not images.is_floating_point():
        raise InputError(f"JPEG takes float images in [0, 1], not {images.dtype}")


def _one_for_each(quality: int | Sequence[int] | Tensor, count: int) -> list[int]:
    given = quality.tolist() if isinstance(quality, Tensor) else quality
    levels = np.array(given, dtype=object).ravel().tolist()
    if len(levels) not in (1, count):
        raise InputError(f"JPEG got {len(levels)} qualities for {count} images; give 1 or {count}")
    levels = [level.tolist() if isinstance(level, Tensor) else level for level in levels]
    for level in levels:
        if isinstance(level, bool) or not isinstance(level, Real) or level not in range(1, 101):
            shown = reprlib.repr(level)
            raise InputError(f"JPEG quality should be a whole number from 1 to 100, not {shown}")
    return [int(level) for level in levels] * (count // len(levels))
