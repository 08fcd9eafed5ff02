"""Pictures as JPEG sees them: the DCT coefficients of 8x8 blocks of Y, Cb and Cr."""

import math

import torch
from torch import Tensor, nn

from stego.colour import rgb_to_ycbcr_matrix

BLOCK = 8
CHANNELS = 3 * BLOCK * BLOCK


class ToCoefficients(nn.Module):
    """(N, 3, H, W) to (N, H/8, W/8, 192), each coefficient divided by its scale."""

    matrix: Tensor

    def __init__(self, scales: Tensor) -> None:
        super().__init__()
        # Stored with the weights, which mean nothing under other scales.
        self.register_buffer("matrix", (_transform() / scales[:, None]).float())

    def forward(self, images: Tensor) -> Tensor:
        count, _, height, width = images.shape
        rows, columns = height // BLOCK, width // BLOCK
        blocks = images.reshape(count, 3, rows, BLOCK, columns, BLOCK).permute(0, 2, 4, 1, 3, 5)
        with torch.autocast(images.device.type, enabled=False):
            return (blocks.reshape(count, rows, columns, CHANNELS).float() - 0.5) @ self.matrix.T


class ToPixels(nn.Module):
    """The inverse of `ToCoefficients`, as a difference from mid-grey."""

    matrix: Tensor

    def __init__(self, scales: Tensor) -> None:
        super().__init__()
        self.register_buffer("matrix", (torch.linalg.inv(_transform()) * scales).float())

    def forward(self, coefficients: Tensor) -> Tensor:
        count, rows, columns, _ = coefficients.shape
        with torch.autocast(coefficients.device.type, enabled=False):
            blocks = coefficients.float() @ self.matrix.T
        blocks = blocks.reshape(count, rows, columns, 3, BLOCK, BLOCK).permute(0, 3, 1, 4, 2, 5)
        return blocks.reshape(count, 3, rows * BLOCK, columns * BLOCK)


def photo_scales() -> Tensor:
    """About each coefficient's standard deviation in photos, which falls with frequency."""
    frequency = torch.arange(BLOCK, dtype=torch.float64)
    radius = torch.hypot(frequency[:, None], frequency[None, :]).flatten()
    luma = (0.3 / radius.clamp(min=1) ** 1.2).clamp(min=0.03)
    luma[0] = 1.8
    return torch.cat([luma, (luma / 3).clamp(min=0.02), (luma / 3).clamp(min=0.02)])


def _transform() -> Tensor:
    """The (192, 192) matrix from a block's RGB pixels to its coefficients."""
    index = torch.arange(BLOCK, dtype=torch.float64)
    dct = torch.cos(index[:, None] * (index[None, :] + 0.5) * math.pi / BLOCK)
    dct /= dct.norm(dim=1, keepdim=True)
    return torch.kron(rgb_to_ycbcr_matrix(), torch.kron(dct, dct))
