"""3x3 matrices that move points (x, y, 1), where pixel (0, 0) covers [0, 1) x [0, 1)."""

import math

import numpy as np
from numpy.typing import NDArray

from stego.images.geometry import Size

Homography = NDArray[np.float64]


def shift(right: float, down: float) -> Homography:
    return np.array([[1, 0, right], [0, 1, down], [0, 0, 1]], np.float64)


def scaling(old: Size, new: Size) -> Homography:
    return np.diag([new[0] / old[0], new[1] / old[1], 1])


def rotation(degrees: float, size: Size) -> Homography:
    """Turns anticlockwise about the centre of a picture of `size`."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    x, y = size[0] / 2, size[1] / 2
    return shift(x, y) @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) @ shift(-x, -y)
