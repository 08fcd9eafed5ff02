"""The real codec, through Pillow."""

from collections.abc import Sequence
from functools import partial

from PIL import Image
from torch import Tensor

from stego.attacks.host import on_host
from stego.attacks.jpeg.options import Subsampling
from stego.images.writing import encode


def round_trip(image: Image.Image, quality: int, subsampling: Subsampling) -> Image.Image:
    """Returns the picture after saving it as a JPEG and opening it again."""
    content = encode(image, "JPEG", quality=quality, subsampling=subsampling)
    # Straight to the decoder: `Image.open` would first parse the header in Python.
    return Image.frombytes("RGB", image.size, content, "jpeg", "RGB", "")


def pillow_jpeg(images: Tensor, qualities: Sequence[int], subsampling: Subsampling) -> Tensor:
    return on_host(partial(round_trip, subsampling=subsampling), images, qualities)
