"""JPEG's colour space."""

import torch
from torch import Tensor

_RED, _GREEN, _BLUE = 0.299, 0.587, 0.114


def rgb_to_ycbcr_matrix() -> Tensor:
    """Returns the float64 (3, 3) matrix of JFIF, without its offsets."""
    luma = torch.tensor([_RED, _GREEN, _BLUE], dtype=torch.float64)
    red, _, blue = torch.eye(3, dtype=torch.float64)
    return torch.stack([luma, (blue - luma) / (2 - 2 * _BLUE), (red - luma) / (2 - 2 * _RED)])
