"""The differentiable JPEG layer."""

import reprlib
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real

import numpy as np
import torch
from kornia.enhance import jpeg_codec_differentiable
from torch import Tensor, nn

from stego.attacks.jpeg_options import Gradient, Subsampling, check_options
from stego.errors import InputError
from stego.images.writing import through_jpeg
from stego.lab.attacks.host import on_host
from stego.lab.attacks.jpeg.imitations import imitate
from stego.lab.attacks.jpeg.straight import straight_through
from stego.lab.attacks.jpeg.tables import quantisation_steps
from stego.lab.attacks.jpeg.tensor_codec import exact_jpeg
from stego.lab.tensors import (
    constant_like,
    from_host,
    in_fp32,
    with_edges_repeated,
    with_gradient_of,
)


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
        options = self.subsampling, self.gradient
        if not self.runs_libjpeg(images.device):
            tables = tables_on(images.device, qualities)
            return tensor_jpeg(images, tables, *options, self.is_imitation)

        def imitation() -> Tensor:
            return imitate(images, tables_on(images.device, qualities), *options)

        codec = partial(pillow_jpeg, qualities=qualities, subsampling=self.subsampling)
        return _with_gradient(codec, imitation, images, *options)

    @property
    def is_imitation(self) -> bool:
        return self.backend == "imitation" or self.gradient == "noise"

    def runs_libjpeg(self, device: torch.device) -> bool:
        is_chosen = device.type == "cpu" if self.backend == "auto" else self.backend == "libjpeg"
        return is_chosen and not self.is_imitation

    def extra_repr(self) -> str:
        return f"{self.subsampling!r}, backend={self.backend!r}, gradient={self.gradient!r}"


def tables_on(device: torch.device, qualities: Sequence[int]) -> Tensor:
    """Returns the `quantisation_steps` of these qualities, as the tensor codec takes them."""
    return from_host(quantisation_steps(qualities), torch.int32, device)


def tensor_jpeg(
    images: Tensor,
    tables: Tensor,
    subsampling: Subsampling,
    gradient: Gradient,
    is_imitation: bool,
    size: Tensor | None = None,
) -> Tensor:
    """The layer in tensor operations alone. `exact_jpeg` describes `tables` and `size`."""
    if size is not None:
        images = with_edges_repeated(images, size)
    imitation = partial(imitate, images, tables, subsampling, gradient, size)
    if is_imitation:
        imitated = imitation()
        return with_gradient_of(imitated.clamp(0, 1), imitated)
    codec = partial(exact_jpeg, tables=tables, subsampling=subsampling, size=size)
    return _with_gradient(codec, imitation, images, subsampling, gradient)


def _with_gradient(
    codec: Callable[[Tensor], Tensor],
    imitation: Callable[[], Tensor],
    images: Tensor,
    subsampling: Subsampling,
    gradient: Gradient,
) -> Tensor:
    """Returns `codec(images)`. The imitation is only run if the gradient comes from it."""
    if not (images.requires_grad and torch.is_grad_enabled()):
        return codec(images)
    if gradient == "straight":
        return straight_through(codec, images, subsampling)
    imitated = imitation()
    return with_gradient_of(codec(images.detach()), imitated)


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
