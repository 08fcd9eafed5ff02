"""Running a local computation, such as a net, on a large picture a tile at a time.

The result equals that of one run on the whole picture, and needs less memory. Sizes are counted in
the *cells* of a grid that all inputs and the output cover, each at its own resolution. A *tile* is
a rectangle of cells here, and has nothing to do with the tile of a mark's pattern.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, product

import numpy as np

from stego.images.arrays import Array

Span = tuple[int, int]
"""The start and the stop of a range of cells along one axis."""


def in_tiles(
    compute: Callable[..., Array], *inputs: Array, cell: int, side: int, reach: int = 0
) -> Array:
    """Returns `compute(*inputs)`, computed a tile at a time.

    The inputs and the result are (N, H, W, C) arrays that cover one grid, each at any scale. A cell
    of the grid is `cell` rows and columns of the first input. A tile has at most `side` cells a
    side. It is computed with a margin of `reach` cells, which must hold all that it depends on.
    """
    grid = grid_rows, grid_columns = inputs[0].shape[1] // cell, inputs[0].shape[2] // cell
    if max(grid) <= side:
        return compute(*inputs)
    result = None
    for tile in product(*(_spans(length, side) for length in grid)):
        with_margin = [
            (max(0, start - reach), min(length, stop + reach))
            for (start, stop), length in zip(tile, grid, strict=True)
        ]
        part = compute(*(_cut(array, with_margin, array.shape[1] // grid_rows) for array in inputs))
        # Only the first part shows the result's resolution, its channels and its type.
        top, bottom = with_margin[0]
        scale = part.shape[1] // (bottom - top)
        if result is None:
            shape = len(part), grid_rows * scale, grid_columns * scale, part.shape[3]
            result = np.empty(shape, part.dtype)
        tile_in_part = [
            (start - part_start, stop - part_start)
            for (start, stop), (part_start, _) in zip(tile, with_margin, strict=True)
        ]
        _cut(result, tile, scale)[:] = _cut(part, tile_in_part, scale)
    assert result is not None
    return result


def _spans(length: int, max_length: int) -> Iterator[Span]:
    """Splits `length` cells evenly into the fewest spans of at most `max_length`."""
    count = math.ceil(length / max_length)
    return pairwise(length * index // count for index in range(count + 1))


def _cut(array: Array, spans: Sequence[Span], scale: int) -> Array:
    """Returns a view of these rows and columns of cells, where a cell is `scale` elements wide."""
    (top, bottom), (left, right) = spans
    return array[:, top * scale : bottom * scale, left * scale : right * scale]
