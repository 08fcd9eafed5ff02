"""Where a picture has no detail that would hide grain: white, flat colour and clear sky."""

import numpy as np
from PIL import Image

from stego.formats.mark.v2.format import BLOCK
from stego.formats.mark.v2.tuning import TUNING
from stego.images.arrays import Array


def block_flatness(view: Image.Image) -> Array:
    """Returns (rows, columns), from 1 for a block without any detail to 0 for one with enough."""
    luma = np.asarray(view.convert("F"))
    # Second differences leave a smooth gradient out.
    padded = np.pad(luma, 2, "edge")
    across = padded[2:-2, 4:] + padded[2:-2, :-4] - 2 * luma
    down = padded[4:, 2:-2] + padded[:-4, 2:-2] - 2 * luma
    detail = np.asarray(Image.fromarray(np.abs(across) + np.abs(down)).reduce(BLOCK))
    low, high = TUNING.flat_detail
    flatness: Array = ((high - detail) / (high - low)).clip(0, 1)
    return flatness
