"""3x3 matrices that move points (x, y, 1), where pixel (0, 0) covers [0, 1) x [0, 1)."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from stego.images.geometry import Size, scaled_size

Homography = NDArray[np.float64]
UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
"""Its corners as x and y, clockwise from the top left."""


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
    targets = UNIT_SQUARE + shares
    equations = []
    for (x, y), (u, v) in zip(UNIT_SQUARE, targets, strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    solution = np.linalg.solve(equations, targets.flatten())
    on_square: Homography = np.append(solution, 1).reshape(3, 3)
    return scaling((1, 1), size) @ on_square @ scaling(size, (1, 1))


def moved_points(homography: Homography, points: NDArray[np.floating]) -> NDArray[np.float64]:
    """Takes and gives (..., 2)."""
    moved = points @ homography[:, :2].T + homography[:, 2]
    return moved[..., :2] / moved[..., 2:]


def jacobian(homography: Homography, point: NDArray[np.floating]) -> NDArray[np.float64]:
    """Returns (2, 2): where a homography takes a step right and a step down from a point."""
    right, below, here = moved_points(homography, point + np.eye(3, 2))
    return np.column_stack([right - here, below - here])


def warped(image: Image.Image, to_image: Homography, size: Size) -> Image.Image:
    """Returns a picture of `size`, each of whose points comes from where `to_image` takes it."""
    # Pillow's transform does not antialias, so the image is shrunk first.
    shrinkage = math.sqrt(abs(np.linalg.det(jacobian(to_image, np.array(size) / 2))))
    shrunk = image.resize(scaled_size(image.size, 1 / max(1, shrinkage)), Image.Resampling.LANCZOS)
    to_shrunk = scaling(image.size, shrunk.size) @ to_image
    coefficients = (to_shrunk / to_shrunk[2, 2]).ravel()[:8].tolist()
    bicubic = Image.Resampling.BICUBIC
    return shrunk.transform(size, Image.Transform.PERSPECTIVE, coefficients, bicubic)
