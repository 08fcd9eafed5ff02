"""JPEG in tensor operations, on any device, with nothing read back to the host."""

from collections.abc import Callable

import torch
from torch import Tensor

from stego.attacks.jpeg_options import HALVED_AXES, Subsampling
from stego.lab.attacks.jpeg.chroma import downsample, upsample
from stego.lab.attacks.jpeg.colour import join_colour, split_colour
from stego.lab.attacks.jpeg.transform import GAIN, to_coefficients, to_planes
from stego.lab.tensors import in_chunks, to_levels, with_edges_repeated

Quantiser = Callable[[Tensor, Tensor], Tensor]
"""Takes `to_coefficients`' result and its steps, and gives what `to_planes` takes."""

_CENTRE = 128


def exact_jpeg(
    images: Tensor, tables: Tensor, subsampling: Subsampling, size: Tensor | None = None
) -> Tensor:
    """Returns what libjpeg gives, in every value. Float (N, 3, H, W) in and out.

    `tables` are the `quantisation_steps`. With `size`, the pictures have that width and height,
    and their last row and column are repeated over the rest of `images`.
    """

    def code(chunk: slice) -> Tensor:
        rgb = to_levels(images[chunk]).to(torch.int32, memory_format=torch.contiguous_format)
        decoded = _code(rgb.sub_(_CENTRE), tables[..., chunk], subsampling, _round, size)
        return decoded.add_(_CENTRE).clamp_(0, 255) / 255

    return in_chunks(code, images)


def float_jpeg(
    images: Tensor,
    tables: Tensor,
    subsampling: Subsampling,
    quantise: Quantiser,
    size: Tensor | None,
) -> Tensor:
    """Runs the same stages differentiably: nothing is clipped, and only `quantise` loses."""
    centred = images * 255 - _CENTRE
    return (_code(centred, tables.to(images.dtype), subsampling, quantise, size) + _CENTRE) / 255


def _code(
    rgb: Tensor, tables: Tensor, subsampling: Subsampling, quantise: Quantiser, size: Tensor | None
) -> Tensor:
    def through_blocks(planes: Tensor, steps: Tensor) -> Tensor:
        decoded = to_planes(quantise(to_coefficients(planes), steps[..., None, None, None]))
        return decoded if decoded.is_floating_point() else decoded.clamp_(-_CENTRE, _CENTRE - 1)

    shape, axes = rgb.shape[-2:], HALVED_AXES[subsampling]
    luma, chroma = split_colour(rgb)
    luma = through_blocks(luma, tables[0])[..., : shape[0], : shape[1]]
    chroma = downsample(chroma, axes)
    if size is None or not axes:
        chroma = through_blocks(chroma, tables[1])
    else:
        # libjpeg repeats the last row of the halved chroma, and smooths with none past the edge.
        width, height = (size[0] + 1) // 2, (size[1] + 1) // 2 if -2 in axes else size[1]
        chroma = with_edges_repeated(chroma, torch.stack([size[0] + chroma.shape[-1], height]))
        chroma = with_edges_repeated(
            through_blocks(chroma, tables[1]), torch.stack([width, height])
        )
    return join_colour(luma, upsample(chroma, axes, shape))


def _round(coefficients: Tensor, steps: Tensor) -> Tensor:
    """Rounds to the nearest step, halves away from zero."""
    pushed = torch.addcmul(coefficients, coefficients.sign(), steps * (GAIN // 2))
    return pushed.div_(steps * GAIN, rounding_mode="trunc").mul_(steps)
