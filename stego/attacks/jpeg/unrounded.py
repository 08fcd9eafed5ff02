"""JPEG with every rounding and clipping taken out. Its gradient stands in for the codec's.

Without quantisation the DCT and its inverse cancel, so what is left is the loss of colour detail.
"""

from torch import Tensor
from torch.nn import functional

from stego.attacks.jpeg.libjpeg import Subsampling
from stego.colour import rgb_to_ycbcr_matrix

_CHROMA_STEPS = {"4:2:0": (2, 2), "4:2:2": (1, 2)}
_LUMA_WEIGHTS = rgb_to_ycbcr_matrix()[0].tolist()


def unrounded_jpeg(images: Tensor, subsampling: Subsampling) -> Tensor:
    """(N, 3, H, W) to the same shape."""
    if subsampling == "4:4:4":
        return images
    # Each of R, G and B is luma plus a mix of Cb and Cr, so blurring that rest blurs the chroma.
    red, green, blue = images.split(1, dim=1)
    luma: Tensor = _LUMA_WEIGHTS[0] * red + _LUMA_WEIGHTS[1] * green + _LUMA_WEIGHTS[2] * blue
    return luma + _halve_and_restore(images - luma, _CHROMA_STEPS[subsampling])


def _halve_and_restore(chroma: Tensor, steps: tuple[int, int]) -> Tensor:
    height, width = chroma.shape[-2:]
    small = functional.avg_pool2d(chroma, steps, ceil_mode=True)
    # Bilinear doubling has the 3/4 and 1/4 weights of libjpeg's "fancy" upsampling.
    restored: Tensor = functional.interpolate(small, scale_factor=steps, mode="bilinear")
    return restored[..., :height, :width]
