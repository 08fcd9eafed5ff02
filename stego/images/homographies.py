"""3x3 matrices that move points (x, y, 1), where pixel (0, 0) covers [0, 1) x [0, 1)."""

import math

import numpy as np
from numpy.typing import NDArray

from stego.images.geometry import Size

Homography = NDArray[np.float64]


def shift(right: float, down: float) -> Homography:
    return np.array([[1, 0, right], [0, 1, down], [0, 0, 1]], np.float64)


def scaling(old: Size, new: tuple[float, float]) -> Homography:
    return np.diag([new[0] / old[0], new[1] / old[1], 1])


def rotation(degrees: float, size: Size) -> Homography:
    """Turns anticlockwise about the centre of a picture of `size`."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    x, y = size[0] / 2, size[1] / 2
    turn: Homography = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    return shift(x, y) @ turn @ shift(-x, -y)


def corners_moved(shares: NDArray[np.float64], size: Size) -> Homography:
    """Moves a picture's corners by (4, 2) `shares` of its width and height."""
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    targets = corners + shares
    equations = []
    for (x, y), (u, v) in zip(corners, targets, strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    solution = np.linalg.solve(equations, targets.flatten())
    on_square: Homography = np.append(solution, 1).reshape(3, 3)
    return scaling((1, 1), size) @ on_square @ scaling(size, (1, 1))


def moved_points(homography: Homography, points: NDArray[np.floating]) -> NDArray[np.float64]:
    """Takes and gives (..., 2)."""
    moved = points @ homography[:, :2].T + homography[:, 2]
    return moved[..., :2] / moved[..., 2:]
