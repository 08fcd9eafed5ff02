"""What both nets are told about a picture, whatever its size."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from stego.formats.message.format import REFERENCE_SIDE, WAVES_PER_CELL
from stego.lab.colour import chroma_of, luma_of
from stego.lab.nets.message.basis import CarrierBasis, measure

CORRECTION_TERMS = 7
CONTEXT_FEATURES = 6 + WAVES_PER_CELL * CORRECTION_TERMS

_NEARLY_CLIPPED = 6 / 255


class CellFeatures(NamedTuple):
    correction_basis: Tensor
    """(N, 32, 32, 3, terms). Each wave's coefficient in luma, and then what its errors follow:
    its second derivatives, chroma, and the pixels that are nearly white or black."""
    context: Tensor
    """(N, 32, 32, features). Each cell's colour, clipping and texture, and those terms' sizes."""

    @property
    def luma(self) -> Tensor:
        return self.correction_basis[..., 0]


def cell_features(waves: CarrierBasis, images: Tensor) -> CellFeatures:
    height, width = images.shape[-2:]
    down, across = waves.along(height), waves.along(width)
    luma = luma_of(images)
    with torch.no_grad():
        chroma = chroma_of(images).unbind(dim=1)
        white, black = (
            luma_of(depth.clamp_(0.0, _NEARLY_CLIPPED)) / _NEARLY_CLIPPED
            for depth in (images - (1 - _NEARLY_CLIPPED), _NEARLY_CLIPPED - images)
        )
        edges = functional.pad((luma[:, 1:, 1:] - luma[:, :-1, :-1]).abs(), (0, 1, 0, 1))
        others = [measure(each, down, across) for each in (*chroma, white, black)]
        texture = measure(edges, down, across)[..., :1].clamp(min=0)
        second_derivatives = [
            measure(luma, waves.second_derivative_along(height), across),
            measure(luma, down, waves.second_derivative_along(width)),
        ]
    own = measure(luma, down, across)
    terms = torch.stack([own, *second_derivatives, *others], dim=-1)[..., 1:, :]
    means = torch.stack(
        [own[..., 0] - 4 * REFERENCE_SIDE, *(each[..., 0] for each in others)], dim=-1
    )
    sizes = torch.cat([texture, terms.abs().flatten(3)], dim=-1)
    context = torch.cat(
        [torch.asinh(means / REFERENCE_SIDE), torch.log1p(sizes / 16) - 0.5], dim=-1
    )
    return CellFeatures(terms, context.detach())
