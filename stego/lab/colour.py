"""JPEG's colour space."""

import torch
from torch import Tensor

from stego.images.arrays import LUMA_SHARES
from stego.lab.tensors import Table, as_table, table_like

_RED, _, _BLUE = LUMA_SHARES


def rgb_to_ycbcr_matrix() -> Tensor:
    """Returns the float64 (3, 3) matrix of JFIF, without its offsets."""
    luma = torch.tensor(LUMA_SHARES, dtype=torch.float64)
    red, _, blue = torch.eye(3, dtype=torch.float64)
    return torch.stack([luma, (blue - luma) / (2 - 2 * _BLUE), (red - luma) / (2 - 2 * _RED)])


_TO_YCBCR = as_table((rgb_to_ycbcr_matrix() * 255).float().numpy())


def luma_of(images: Tensor) -> Tensor:
    """Converts (N, 3, H, W) from 0 to 1 to (N, H, W) grey levels."""
    return _mixed(images, _TO_YCBCR[:1])[:, 0]


def chroma_of(images: Tensor) -> Tensor:
    """Converts the same to (N, 2, H, W) levels of Cb and Cr, around 0."""
    return _mixed(images, _TO_YCBCR[1:])


def _mixed(images: Tensor, matrix: Table) -> Tensor:
    matrices = table_like(matrix, images).expand(images.shape[0], -1, -1)
    mixed: Tensor = torch.bmm(matrices, images.flatten(2)).unflatten(2, images.shape[2:])
    return mixed
