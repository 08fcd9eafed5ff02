"""Runs the stages of mark-2's nets, in tiles where the runtime is quicker that way.

Tiles stay in the processor's cache, and each core takes its own. The nets' *planes* are
(N, channels, H, W), and what they have for each cell or block is (N, rows, columns, ...).
"""

from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image

from stego.formats.mark.v2.format import BLOCK
from stego.images.arrays import Array, padded_pixels, to_floats
from stego.images.geometry import padded_size
from stego.runtime.contract import Runtime
from stego.signal.tiles import several_in_tiles
from stego.system.threads import in_threads

_TILE_BLOCKS = 60
"""A tile has at most this many blocks a side. A smaller one would be mostly margin."""
_PLACED_STRIP_ROWS = 16 * BLOCK


def planes_of(runtime: Runtime, image: Image.Image) -> Array:
    """Returns Rnet's evidence and the luma (1, 2, H, W), padded to whole blocks."""

    def run(pixels: Array) -> list[Array]:
        return [_channels_last(runtime.run("planes", to_floats(pixels))[0])]

    [planes] = _in_tiles(runtime, run, padded_pixels(image, padded_size(image.size, BLOCK)))
    return _channels_first(planes)


def placed(
    runtime: Runtime, planes: Array, to_planes: Array, start: Array, stop: Array
) -> tuple[Array, Array]:
    """Samples planes at the pixels from `start` to `stop` (x, y), which a homography moves there.

    Also returns (rows, columns, 1), which is 1 for the blocks that lie in the planes, and else 0.
    """
    across, down = (
        np.arange(*ends, dtype=np.float32) + 0.5 for ends in zip(start, stop, strict=True)
    )
    offsets = np.rint(to_planes[:2, 2])
    if np.allclose(to_planes, [[1, 0, offsets[0]], [0, 1, offsets[1]], [0, 0, 1]], atol=1e-7):
        return _cut_out(planes, across + offsets[0], down + offsets[1])

    def place(rows: Array) -> list[Array]:
        return runtime.run("place", planes, to_planes[None].astype(np.float32), across, rows)

    strip_rows = _PLACED_STRIP_ROWS if runtime.tile_reach else len(down)
    strips = in_threads(place, np.split(down, range(strip_rows, len(down), strip_rows)))
    samples, is_inside = zip(*strips, strict=True)
    return np.concatenate(samples, axis=2), np.concatenate(is_inside, axis=1)[0]


def llrs_of(runtime: Runtime, planes: Array, scale: float) -> Array:
    """Returns the chips' LLRs (rows, columns, chips), in planes that were shrunk to this scale."""

    def run(part: Array) -> list[Array]:
        return runtime.run("logits", _channels_first(part), np.array([scale], np.float32))

    [llrs] = _in_tiles(runtime, run, _channels_last(planes))
    chips: Array = llrs[0]
    return chips


def masks_of(runtime: Runtime, cover: Array, aims: Array) -> Sequence[Array]:
    """Returns what Hnet makes of a cover (1, 3, H, W), for `residual_of`."""

    def run(part: Array) -> list[Array]:
        gains, base, moves = runtime.run("masks", _channels_first(part), aims)
        return [_channels_last(base), gains, moves]

    return _in_tiles(runtime, run, _channels_last(cover))


def residual_of(runtime: Runtime, masks: Sequence[Array], signs: Array, pilots: Array) -> Array:
    """Returns Hnet's residual (1, 1, H, W) for signs (rows, columns, chips) and pilots (H, W)."""

    def run(base: Array, gains: Array, moves: Array, signs: Array, pilots: Array) -> list[Array]:
        inputs = gains, _channels_first(base), moves, signs, pilots[:, None]
        return [runtime.run("residual", *inputs)[0][:, 0]]

    [residual] = _in_tiles(runtime, run, *masks, signs[None], pilots[None])
    return residual[:, None]


def _cut_out(planes: Array, across: Array, down: Array) -> tuple[Array, Array]:
    """Works as `placed`, for points that are the centres of pixels, which need no interpolation."""
    height, width = planes.shape[2:]
    rows, columns = (np.floor(centres).astype(np.intp) for centres in (down, across))
    middles = np.s_[BLOCK // 2 :: BLOCK]
    is_inside = np.outer(
        (rows[middles] >= 0) & (rows[middles] < height),
        (columns[middles] >= 0) & (columns[middles] < width),
    )
    samples = planes.take(rows, axis=2, mode="clip").take(columns, axis=3, mode="clip")
    return samples, is_inside[..., None].astype(np.float32)


def _in_tiles(
    runtime: Runtime, run: Callable[..., Sequence[Array]], *inputs: Array
) -> Sequence[Array]:
    """The first input has a row and a column for each of the picture's."""
    if not runtime.tile_reach:
        return run(*inputs)
    return several_in_tiles(run, *inputs, cell=BLOCK, side=_TILE_BLOCKS, reach=runtime.tile_reach)


def _channels_last(planes: Array) -> Array:
    return planes.transpose(0, 2, 3, 1)


def _channels_first(planes: Array) -> Array:
    return planes.transpose(0, 3, 1, 2)
