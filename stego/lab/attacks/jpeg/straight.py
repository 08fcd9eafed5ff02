"""The gradient of JPEG without its rounding, at a fraction of autograd's cost.

Unrounded, the DCT and its inverse cancel. What is left is linear, and the same for every picture
and quality: luma passes, and the rest of each colour is halved and doubled again.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from stego.attacks.jpeg_options import HALVED_AXES, Subsampling
from stego.lab.attacks.jpeg.chroma import downsample_gradient, upsample_gradient
from stego.lab.attacks.jpeg.colour import LUMA_WEIGHTS
from stego.lab.tensors import in_chunks, table_like


def straight_through(
    codec: Callable[[Tensor], Tensor], images: Tensor, subsampling: Subsampling
) -> Tensor:
    """Returns `codec(images)`, with that gradient."""
    result: Tensor = _StraightThrough.apply(images, codec, HALVED_AXES[subsampling])
    return result


class _StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, images: Tensor, codec: Callable[[Tensor], Tensor], axes: tuple[int, ...]
    ) -> Tensor:
        context.axes = axes
        return codec(images.detach())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        if not context.axes:
            return gradient, None, None
        return in_chunks(lambda chunk: _back(gradient[chunk], context.axes), gradient), None, None


def _back(gradient: Tensor, axes: tuple[int, ...]) -> Tensor:
    gradient = gradient.contiguous()  # Quicker than working on interleaved channels.
    weights = table_like(LUMA_WEIGHTS, gradient)[..., None]
    small = upsample_gradient(gradient, axes).div_(8 ** len(axes))
    small.addcmul_(weights, small.sum(1, keepdim=True), value=-1)
    of_chroma = downsample_gradient(small, axes, gradient.shape[-2:])
    return of_chroma.addcmul_(weights, gradient.sum(1, keepdim=True))
