"""Running a computation on a large picture a tile at a time, with the result of the whole."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise, product

import numpy as np

from stego.images.arrays import Array

Span = tuple[int, int]


def in_tiles(
    compute: Callable[..., Array], *inputs: Array, cell: int, side: int, reach: int = 0
) -> Array:
    """Returns `compute(*inputs)`, for (N, H, W, C) arrays that cover one grid at any scale.

    A cell of the grid is `cell` of the first input's rows and columns. A tile has at most `side`
    cells a side, and is computed with the `reach` cells around it that its result depends on.
    """
    grid = (inputs[0].shape[1] // cell, inputs[0].shape[2] // cell)
    if max(grid) <= side:
        return compute(*inputs)
    result = None
    for tile in product(*(_spans(length, side) for length in grid)):
        around = [
            (max(0, start - reach), min(length, stop + reach))
            for (start, stop), length in zip(tile, grid, strict=True)
        ]
        part = compute(*(_cut(each, around, each.shape[1] // grid[0]) for each in inputs))
        scale = part.shape[1] // (around[0][1] - around[0][0])
        if result is None:
            result = np.empty(
                (len(part), grid[0] * scale, grid[1] * scale, part.shape[3]), part.dtype
            )
        inside = [(a - start, b - start) for (a, b), (start, _) in zip(tile, around, strict=True)]
        _cut(result, list(tile), scale)[:] = _cut(part, inside, scale)
    assert result is not None
    return result


def _spans(length: int, max_length: int) -> Iterator[Span]:
    count = math.ceil(length / max_length)
    return pairwise(length * index // count for index in range(count + 1))


def _cut(array: Array, spans: list[Span], scale: int) -> Array:
    (top, bottom), (left, right) = spans
    return array[:, top * scale : bottom * scale, left * scale : right * scale]
