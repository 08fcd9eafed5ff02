"""Running a local computation, such as a net, on a large picture a tile at a time.

The result equals that of one run on the whole picture. It needs less memory, stays in the
processor's cache, and gives each core a tile of its own. Sizes are counted in the *cells* of a grid
that all inputs and outputs cover, each at its own resolution. A *tile* is a rectangle of cells
here, and has nothing to do with the tile of a mark's pattern.
"""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, product

import numpy as np

from stego.images.arrays import Array
from stego.system.threads import in_threads

Span = tuple[int, int]
"""The start and the stop of a range of cells along one axis."""


def in_tiles(
    compute: Callable[..., Array],
    *inputs: Array,
    cell: int,
    side: int,
    reach: int = 0,
    is_parallel: bool = True,
) -> Array:
    """Returns `compute(*inputs)`, computed a tile at a time.

    The inputs and the result are (N, H, W, ...) arrays that cover one grid, each at any scale. A
    cell of the grid is `cell` rows and columns of the first input. A tile has at most `side` cells
    a side. It is computed with a margin of `reach` cells, which must hold all that it depends on.
    """
    [result] = several_in_tiles(
        lambda *parts: [compute(*parts)],
        *inputs,
        cell=cell,
        side=side,
        reach=reach,
        is_parallel=is_parallel,
    )
    return result


def several_in_tiles(
    compute: Callable[..., Sequence[Array]],
    *inputs: Array,
    cell: int,
    side: int,
    reach: int = 0,
    is_parallel: bool = True,
) -> Sequence[Array]:
    """Works as `in_tiles`, for a computation that has several results."""
    grid = grid_rows, grid_columns = inputs[0].shape[1] // cell, inputs[0].shape[2] // cell
    if max(grid) <= side:
        return compute(*inputs)
    results: list[Array] = []
    allocating = threading.Lock()

    def compute_tile(tile: tuple[Span, ...]) -> None:
        with_margin = [
            (max(0, start - reach), min(length, stop + reach))
            for (start, stop), length in zip(tile, grid, strict=True)
        ]
        parts = compute(*(_cut(each, with_margin, each.shape[1] // grid_rows) for each in inputs))
        top, bottom = with_margin[0]
        scales = [part.shape[1] // (bottom - top) for part in parts]
        # Only a computed part shows a result's resolution, its channels, its type and its layout.
        with allocating:
            for part, scale in zip(parts[len(results) :], scales, strict=False):
                shape = len(part), grid_rows * scale, grid_columns * scale, *part.shape[3:]
                results.append(np.empty_like(part, shape=shape))
        tile_in_part = [
            (start - part_start, stop - part_start)
            for (start, stop), (part_start, _) in zip(tile, with_margin, strict=True)
        ]
        for result, part, scale in zip(results, parts, scales, strict=True):
            _cut(result, tile, scale)[:] = _cut(part, tile_in_part, scale)

    tiles = product(*(_spans(length, side) for length in grid))
    list((in_threads if is_parallel else map)(compute_tile, tiles))
    return results


def _spans(length: int, max_length: int) -> Iterator[Span]:
    """Splits `length` cells evenly into the fewest spans of at most `max_length`."""
    count = math.ceil(length / max_length)
    return pairwise(length * index // count for index in range(count + 1))


def _cut(array: Array, spans: Sequence[Span], scale: int) -> Array:
    """Returns a view of these rows and columns of cells, where a cell is `scale` elements wide."""
    (top, bottom), (left, right) = spans
    return array[:, top * scale : bottom * scale, left * scale : right * scale]
