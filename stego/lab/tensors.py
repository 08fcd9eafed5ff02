"""Between 8-bit pictures and the nets' float RGB NCHW in [0, 1]."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor

from stego.images.arrays import pixels_of

_CHUNK_PIXELS = 2**19

Table = tuple[tuple[float, ...], ...]
"""A constant matrix. The compiler would take a NumPy array for an input that lies on the host."""


def from_bytes(pixels: Tensor) -> Tensor:
    """Converts uint8 (N, H, W, 3) to float (N, 3, H, W)."""
    return pixels.permute(0, 3, 1, 2).float() / 255


def to_levels(images: Tensor) -> Tensor:
    """Returns whole floats from 0 to 255: clipped and rounded as a saved file is."""
    return (images.detach().float() * 255).nan_to_num_(128).clamp_(0, 255).round_()


def to_bytes(images: Tensor) -> Tensor:
    """Converts float (N, 3, H, W) to uint8 (N, H, W, 3)."""
    return to_levels(images).to(torch.uint8).permute(0, 2, 3, 1).contiguous()


def to_tensor(image: Image.Image) -> Tensor:
    """Returns an RGB picture as a batch of one."""
    return from_bytes(torch.from_numpy(pixels_of(image)))


def to_images(images: Tensor) -> list[Image.Image]:
    return [Image.fromarray(pixels) for pixels in to_bytes(images).cpu().numpy()]


def described(value: object, with_type: bool = False) -> str:
    """Says what a researcher's own part has returned, for an error message."""
    if not isinstance(value, Tensor):
        return f"a value of type {type(value).__name__}"
    return f"a tensor {tuple(value.shape)}" + f" of {value.dtype}" * with_type


def in_fp32(images: Tensor) -> AbstractContextManager[object]:
    """Turns autocast off. Where it is off already nothing is entered: export traces each twice."""
    device = images.device.type
    is_on = torch.is_autocast_enabled(device)
    return torch.autocast(device, enabled=False) if is_on else nullcontext()


def with_gradient_of(values: Tensor, surrogate: Tensor) -> Tensor:
    """Returns exactly `values` going forward, and `surrogate`'s gradient going back."""
    return values.detach() + (surrogate - surrogate.detach())


def as_saved(images: Tensor) -> Tensor:
    """Clips and rounds to 8 bits, with the gradient passed straight through."""
    return with_gradient_of(to_levels(images).div_(255), images)


def from_host(values: ArrayLike, dtype: torch.dtype, device: torch.device) -> Tensor:
    """Returns a copy of host values as a tensor on `device`."""
    return sent_to(torch.from_numpy(np.array(values, order="C")).to(dtype), device)


def constant_like(values: ArrayLike, other: Tensor) -> Tensor:
    """Returns `values` with `other`'s type and device."""
    return from_host(values, other.dtype, other.device)


def as_table(matrix: ArrayLike) -> Table:
    return tuple(map(tuple, np.asarray(matrix).tolist()))


def table_like(table: Table, other: Tensor) -> Tensor:
    """As `constant_like`, for values that every step uses: a device gets them once."""
    if torch.compiler.is_compiling():
        return torch.tensor(table, dtype=other.dtype, device=other.device)
    return _stored_table(table, other.dtype, other.device)


@cache
def _stored_table(table: Table, dtype: torch.dtype, device: torch.device) -> Tensor:
    with torch.inference_mode(False):  # Or no later step could take a gradient through it.
        return torch.tensor(table, dtype=dtype).to(device)


def gathered(images: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Picks rows and columns by number. Unlike a slice's, the numbers may change in a graph."""
    return images.index_select(-2, rows).index_select(-1, columns)


def with_edges_repeated(canvases: Tensor, size: Tensor) -> Tensor:
    """Repeats the last row and column of a picture of `size` (width, height) over its canvas."""
    rows, columns = (torch.arange(side, device=size.device) for side in canvases.shape[-2:])
    return gathered(canvases, rows.minimum(size[1] - 1), columns.minimum(size[0] - 1))


def with_mps_fallback(function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    """Runs on the CPU an operation whose backward pass MPS lacks in some versions of torch."""
    if inputs[0].is_mps and inputs[0].requires_grad:
        return function(*(each.cpu() for each in inputs)).to(inputs[0].device)
    return function(*inputs)


def sent_to(tensor: Tensor, device: torch.device) -> Tensor:
    """Returns `tensor` on `device`. A CUDA device is not waited for."""
    return tensor.to(device, non_blocking=device.type == "cuda")


def empty_floats_like(images: Tensor) -> Tensor:
    """Allocates float32 through NumPy, which asks for huge pages: they are quicker to fill."""
    channels, height, width = images.shape[1:]
    if images.is_contiguous(memory_format=torch.channels_last):
        strides = (height * width * channels, 1, width * channels, channels)
    else:
        strides = (channels * height * width, height * width, width, 1)
    storage = torch.from_numpy(np.empty(images.numel(), np.float32)).untyped_storage()
    return torch.empty(0, dtype=torch.float32).set_(storage, 0, images.shape, strides)


def in_chunks(compute: Callable[[slice], Tensor], images: Tensor) -> Tensor:
    """Returns `compute(slice(None))`, a float32 tensor of `images`' shape.

    A CPU takes a few images at a time, so that a large batch is no slower per image: the
    intermediate results stay in the cache, and reuse the same memory.
    """
    length = max(1, _CHUNK_PIXELS // images.shape[-2:].numel())
    if not images.is_cpu or len(images) <= length or torch.compiler.is_compiling():
        return compute(slice(None))
    result = empty_floats_like(images)
    for start in range(0, len(images), length):
        result[start : start + length] = compute(slice(start, start + length))
    return result
