"""The eight ways to lay a picture on its frame: four quarter turns, each with its mirror image."""

from itertools import compress
from typing import NamedTuple

import numpy as np
from PIL import Image

from stego.images.arrays import Array
from stego.images.homographies import Homography


class Turn(NamedTuple):
    """Two flips, and then a swap of the axes."""

    flips_rows: bool
    """Whether the picture is put upside down."""
    flips_columns: bool
    """Whether left and right change places."""
    swaps_axes: bool

    @property
    def inverse(self) -> "Turn":
        return Turn(self.flips_columns, self.flips_rows, True) if self.swaps_axes else self

    def of_array(self, array: Array, axes: tuple[int, int]) -> Array:
        """Returns a turned view. `axes` are those of the rows and of the columns."""
        flipped_axes = tuple(compress(axes, (self.flips_rows, self.flips_columns)))
        flipped: Array = np.flip(array, flipped_axes)
        return flipped.swapaxes(*axes) if self.swaps_axes else flipped

    def of_image(self, image: Image.Image) -> Image.Image:
        if self.flips_rows:
            image = image.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
        if self.flips_columns:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        return image.transpose(Image.Transpose.TRANSPOSE) if self.swaps_axes else image

    def homography(self, size: tuple[float, float]) -> Homography:
        """Returns the map from the points of a picture of `size` to those of the turned picture."""
        across = [-1, 0, size[0]] if self.flips_columns else [1, 0, 0]
        down = [0, -1, size[1]] if self.flips_rows else [0, 1, 0]
        rows = [down, across] if self.swaps_axes else [across, down]
        return np.array([*rows, [0, 0, 1]], np.float64)


UPRIGHT = Turn(False, False, False)
TURNS = (
    UPRIGHT,
    Turn(False, True, True),
    Turn(True, True, False),
    Turn(True, False, True),
    Turn(False, True, False),
    Turn(False, False, True),
    Turn(True, False, False),
    Turn(True, True, True),
)
"""0 to 3 quarter turns anticlockwise, and then the same of the mirrored picture.

The graphs of message-1 number the turns in this order, so it cannot change.
"""
