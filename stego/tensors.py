"""Between 8-bit pictures and the nets' float RGB NCHW in [0, 1]."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor


def from_bytes(pixels: Tensor) -> Tensor:
    """uint8 (N, H, W, 3) to float (N, 3, H, W)."""
    return pixels.permute(0, 3, 1, 2).float() / 255


def to_bytes(images: Tensor) -> Tensor:
    """Float (N, 3, H, W) to uint8 (N, H, W, 3), clipped and rounded as a saved file is."""
    levels = (images.detach().float() * 255).nan_to_num_(128).clamp_(0, 255).round_()
    return levels.to(torch.uint8).permute(0, 2, 3, 1).contiguous()


def to_tensor(image: Image.Image) -> Tensor:
    """An RGB picture as a batch of one."""
    return from_bytes(torch.from_numpy(np.array(image))[None])


def to_images(images: Tensor) -> list[Image.Image]:
    return [Image.fromarray(pixels) for pixels in to_bytes(images).cpu().numpy()]


def with_gradient_of(values: Tensor, surrogate: Tensor) -> Tensor:
    """Exactly `values` going forward, and `surrogate`'s gradient going back."""
    return values.detach() + (surrogate - surrogate.detach())
