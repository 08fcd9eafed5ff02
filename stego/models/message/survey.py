"""What both nets are told about a picture, whatever its size."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from stego.colour import rgb_to_ycbcr_matrix
from stego.models.message.waves import KINDS, SIDE, Waves, measure

HINTS = 7
LOOKS = 6 + KINDS * HINTS

_NEARLY_CLIPPED = 6 / 255
_TO_YCBCR = (rgb_to_ycbcr_matrix() * 255).float()


class Survey(NamedTuple):
    hints: Tensor
    """(N, 32, 32, 3, hints). Each wave's coefficient in luma, and then what its errors follow:
    its bends down and across, chroma, and the pixels that are nearly white or black."""
    looks: Tensor
    """(N, 32, 32, looks). Each cell's colour, clipping and texture, and the hints' sizes."""

    @property
    def luma(self) -> Tensor:
        return self.hints[..., 0]


def luma_of(images: Tensor) -> Tensor:
    """(N, 3, H, W) from 0 to 1, as (N, H, W) grey levels."""
    return _mixed(images, _TO_YCBCR[:1])[:, 0]


def _mixed(images: Tensor, matrix: Tensor) -> Tensor:
    matrices = matrix.to(images.device).expand(images.shape[0], -1, -1)
    mixed: Tensor = torch.bmm(matrices, images.flatten(2)).unflatten(2, images.shape[2:])
    return mixed


def survey(waves: Waves, images: Tensor) -> Survey:
    height, width = images.shape[-2:]
    down, across = waves.along(height), waves.along(width)
    luma = luma_of(images)
    with torch.no_grad():
        chroma = _mixed(images, _TO_YCBCR[1:]).unbind(dim=1)
        white, black = (
            luma_of(depth.clamp_(0.0, _NEARLY_CLIPPED)) / _NEARLY_CLIPPED
            for depth in (images - (1 - _NEARLY_CLIPPED), _NEARLY_CLIPPED - images)
        )
        edges = functional.pad((luma[:, 1:, 1:] - luma[:, :-1, :-1]).abs(), (0, 1, 0, 1))
        others = [measure(each, down, across) for each in (*chroma, white, black)]
        texture = measure(edges, down, across)[..., :1].clamp(min=0)
        bends = [
            measure(luma, waves.bends_along(height), across),
            measure(luma, down, waves.bends_along(width)),
        ]
    own = measure(luma, down, across)
    hints = torch.stack([own, *bends, *others], dim=-1)[..., 1:, :]
    means = torch.stack([own[..., 0] - 4 * SIDE, *(each[..., 0] for each in others)], dim=-1)
    sizes = torch.cat([texture, hints.abs().flatten(3)], dim=-1)
    looks = torch.cat([torch.asinh(means / SIDE), torch.log1p(sizes / 16) - 0.5], dim=-1)
    return Survey(hints, looks.detach())
