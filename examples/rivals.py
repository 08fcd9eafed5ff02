"""Two open watermarks as methods, from the package invisible-watermark. Install it apart:

pip install invisible-watermark
stego evaluate --plugin rivals.py --checkpoint mark rivagan dwt-dct-svd --images PHOTOS --psnr 42
"""

import numpy as np
from imwatermark.dwtDctSvd import EmbedDwtDctSvd
from imwatermark.rivaGan import RivaWatermark
from numpy.typing import NDArray
from PIL import Image

import stego

BITS = 32


def bgr(image: Image.Image) -> NDArray[np.uint8]:
    return np.ascontiguousarray(np.asarray(image)[..., ::-1])


def picture(pixels: NDArray[np.uint8]) -> Image.Image:
    return Image.fromarray(pixels[..., ::-1])


@stego.register_method("rivagan", bits=BITS)
class RivaGan:
    """RivaGAN (Zhang and others, 2019), with the weights that the package ships."""

    def __init__(self) -> None:
        RivaWatermark.loadModel()

    def hide(self, cover: Image.Image, bits: NDArray[np.int64]) -> Image.Image:
        return picture(RivaWatermark(bits.tolist()).encode(bgr(cover)))

    def reveal(self, container: Image.Image) -> NDArray[np.uint8]:
        return np.asarray(RivaWatermark().decode(bgr(container)))


@stego.register_method("dwt-dct-svd", bits=BITS)
class DwtDctSvd:
    """A lattice on singular values of the U plane. `dwt-dct-svd:24` takes a finer one."""

    def __init__(self, step: float = 36) -> None:
        self.steps = [0, step, 0]

    def hide(self, cover: Image.Image, bits: NDArray[np.int64]) -> Image.Image:
        return picture(EmbedDwtDctSvd(bits.tolist(), BITS, self.steps).encode(bgr(cover)))

    def reveal(self, container: Image.Image) -> NDArray[np.uint8]:
        return np.asarray(EmbedDwtDctSvd([], BITS, self.steps).decode(bgr(container)))
