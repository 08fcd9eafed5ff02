"""Pictures as JPEG sees them: the DCT coefficients of 8x8 blocks of Y, Cb and Cr."""

import math

import torch
from torch import Tensor, nn

from stego.images.geometry import BLOCK
from stego.lab.colour import rgb_to_ycbcr_matrix
from stego.lab.tensors import in_fp32

CHANNELS = 3 * BLOCK * BLOCK

_ALL = slice(None)


class ToCoefficients(nn.Module):
    """(N, 3, H, W) to (N, H/8, W/8, 192), or the `kept` of those, each divided by its scale."""

    matrix: Tensor

    def __init__(self, scales: Tensor, kept: Tensor | slice = _ALL) -> None:
        super().__init__()
        # Stored with the weights, which mean nothing under other scales.
        self.register_buffer("matrix", (_transform() / scales[:, None])[kept].float())

    def forward(self, images: Tensor) -> Tensor:
        with in_fp32(images):
            return (to_blocks(images).float() - 0.5) @ self.matrix.T


class ToPixels(nn.Module):
    """The inverse of `ToCoefficients`, as a difference from mid-grey."""

    matrix: Tensor

    def __init__(self, scales: Tensor, kept: Tensor | slice = _ALL) -> None:
        super().__init__()
        self.register_buffer("matrix", (torch.linalg.inv(_transform()) * scales)[:, kept].float())

    def forward(self, coefficients: Tensor) -> Tensor:
        with in_fp32(coefficients):
            return from_blocks(coefficients.float() @ self.matrix.T)


def to_blocks(images: Tensor) -> Tensor:
    """Cuts (N, 3, H, W) into (N, H/8, W/8, 192): a block's red pixels, then green, then blue."""
    count, _, height, width = images.shape
    rows, columns = height // BLOCK, width // BLOCK
    blocks = images.reshape(count, 3, rows, BLOCK, columns, BLOCK).permute(0, 2, 4, 1, 3, 5)
    return blocks.reshape(count, rows, columns, CHANNELS)


def from_blocks(blocks: Tensor) -> Tensor:
    count, rows, columns, _ = blocks.shape
    images = blocks.reshape(count, rows, columns, 3, BLOCK, BLOCK).permute(0, 3, 1, 4, 2, 5)
    return images.reshape(count, 3, rows * BLOCK, columns * BLOCK)


def photo_scales() -> Tensor:
    """Estimates each coefficient's standard deviation in photos, which falls with frequency."""
    luma = (0.3 / frequencies().clamp(min=1) ** 1.2).clamp(min=0.03)
    luma[0] = 1.8
    return torch.cat([luma, (luma / 3).clamp(min=0.02), (luma / 3).clamp(min=0.02)])


def frequencies() -> Tensor:
    """Returns each of the 64 coefficients' half-waves across a block."""
    along = torch.arange(BLOCK, dtype=torch.float64)
    return torch.hypot(along[:, None], along[None, :]).flatten()


def block_dct() -> Tensor:
    """Returns the orthonormal float64 (64, 64) matrix from a block's pixels to its coefficients."""
    index = torch.arange(BLOCK, dtype=torch.float64)
    dct = torch.cos(index[:, None] * (index[None, :] + 0.5) * math.pi / BLOCK)
    dct /= dct.norm(dim=1, keepdim=True)
    return torch.kron(dct, dct)


def _transform() -> Tensor:
    """Returns the (192, 192) matrix from a block's RGB pixels to its coefficients."""
    return torch.kron(rgb_to_ycbcr_matrix(), block_dct())
