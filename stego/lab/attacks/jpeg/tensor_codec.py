"""JPEG in tensor operations, on any device, with nothing read back to the host."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from stego.attacks.jpeg_options import HALVED_AXES, Subsampling
from stego.lab.attacks.jpeg.chroma import downsample, upsample
from stego.lab.attacks.jpeg.colour import join_colour, split_colour
from stego.lab.attacks.jpeg.tables import quantisation_steps
from stego.lab.attacks.jpeg.transform import GAIN, to_coefficients, to_planes
from stego.lab.tensors import constant_like, in_chunks, to_levels

Quantiser = Callable[[Tensor, Tensor], Tensor]
"""Takes `to_coefficients`' result and its steps, and gives what `to_planes` takes."""

_CENTRE = 128


def exact_jpeg(images: Tensor, qualities: Sequence[int], subsampling: Subsampling) -> Tensor:
    """Returns what libjpeg gives, in every value. Float (N, 3, H, W) in and out."""

    def code(chunk: slice) -> Tensor:
        rgb = to_levels(images[chunk]).to(torch.int32, memory_format=torch.contiguous_format)
        decoded = _code(rgb.sub_(_CENTRE), qualities[chunk], subsampling, _round)
        return decoded.add_(_CENTRE).clamp_(0, 255) / 255

    return in_chunks(code, images)


def float_jpeg(
    images: Tensor, qualities: Sequence[int], subsampling: Subsampling, quantise: Quantiser
) -> Tensor:
    """Runs the same stages differentiably: nothing is clipped, and only `quantise` loses."""
    return (_code(images * 255 - _CENTRE, qualities, subsampling, quantise) + _CENTRE) / 255


def _code(
    rgb: Tensor, qualities: Sequence[int], subsampling: Subsampling, quantise: Quantiser
) -> Tensor:
    def through_blocks(planes: Tensor, steps: Tensor) -> Tensor:
        decoded = to_planes(quantise(to_coefficients(planes), steps[..., None, None, None]))
        return decoded if decoded.is_floating_point() else decoded.clamp_(-_CENTRE, _CENTRE - 1)

    size, axes = rgb.shape[-2:], HALVED_AXES[subsampling]
    luma_steps, chroma_steps = constant_like(quantisation_steps(qualities), rgb)
    luma, chroma = split_colour(rgb)
    luma = through_blocks(luma, luma_steps)[..., : size[0], : size[1]]
    chroma = upsample(through_blocks(downsample(chroma, axes), chroma_steps), axes, size)
    return join_colour(luma, chroma)


def _round(coefficients: Tensor, steps: Tensor) -> Tensor:
    """Rounds to the nearest step, halves away from zero."""
    pushed = torch.addcmul(coefficients, coefficients.sign(), steps * (GAIN // 2))
    return pushed.div_(steps * GAIN, rounding_mode="trunc").mul_(steps)
