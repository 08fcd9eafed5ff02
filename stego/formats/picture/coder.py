"""picture-1, the format of lattice nets: strengths, keys, and photos and secrets of any size."""

import bisect
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np
from PIL import Image

from stego.errors import InputError, NothingFound
from stego.formats.coder import (
    DEFAULT_STRENGTH,
    STRENGTHS,
    Candidate,
    Coder,
    Finding,
    Received,
    Request,
)
from stego.formats.picture.format import (
    HEADER_SYMBOLS,
    MIN_SIDE,
    TRAINING_LEVEL,
    Layout,
    count_blocks,
    draw_layout,
    revealed_size,
    secret_grid,
)
from stego.formats.picture.search import GridSearch
from stego.images.arrays import Array, image_of, pixels_of, to_floats, to_pixels
from stego.images.difference import psnr
from stego.images.geometry import BLOCK, Size
from stego.secrets import Picture
from stego.signal.keys import key_advice
from stego.signal.tiles import in_tiles

_SAMPLE_BLOCKS = 8192
# The gain is chosen before the header encodes it, which moves the PSNR by about 0.005 dB.
_PSNR_MARGIN = 0.03
# A sample of a large cover's blocks errs by about 0.03 dB.
_SAMPLED_PSNR_MARGIN = 0.15

# In blocks. The nets' tiles overlap, so they are large; the others fit in a processor's cache.
_NET_TILE = 96
_CARRIER_TILE = 64


class _Promise(NamedTuple):
    min_psnr: float
    max_grain: float
    """About 1 - SSIM. It is what holds the signal down on a smooth cover."""
    safe_level: int
    """Grain does not push the header's level of gain below this, or JPEG would ruin the secret."""
    max_level: int
    """A small secret leaves most carriers idle, and the rest must not grow into specks."""
    extra_weight: float
    """Added to every symbol's. With more error to spend, it pays to come closer to each phase."""


_PROMISES = {
    "subtle": _Promise(38, 0.045, 95, 155, 0),
    "normal": _Promise(33, 0.08, 150, 210, 0.6),
    "strong": _Promise(30, 0.25, 190, 250, 1),
}


class PictureCoder(Coder[Picture]):
    family, hides, remedy = "picture", (Picture,), "a larger cover"
    strengths: ClassVar[tuple[str, ...]] = STRENGTHS
    key_effect = "scrambled"
    shows_only_with_key = True

    def write(self, request: Request[Picture]) -> list[Candidate]:
        cover, secret = request.channel.cover, request.secret.value
        count = count_blocks(cover.size)
        if count < HEADER_SYMBOLS:
            raise InputError(
                f"a cover of {cover.width}x{cover.height} is too small; this model needs "
                f"{MIN_SIDE}x{MIN_SIDE} pixels, or as many whole {BLOCK}x{BLOCK} blocks"
            )
        size = revealed_size(secret.size, cover.size)
        columns, rows = secret_grid(size, count)
        fitted = pixels_of(secret.resize((columns * BLOCK, rows * BLOCK), Image.Resampling.LANCZOS))
        pixels = pixels_of(cover)
        whole = _whole_blocks(pixels)
        promise, layout = _PROMISES[str(request.strength)], self._layout(count, request.key)
        whole[:] = self._write(whole, fitted, size, promise, layout)
        return [Candidate(image_of(pixels))]

    def read(self, photo: Received, key: str | None, is_quick: bool = False) -> Iterator[Finding]:
        if count_blocks(photo.image.size) < HEADER_SYMBOLS:
            yield NothingFound(
                f"nothing found: a container has at least {MIN_SIDE}x{MIN_SIDE} pixels"
            )
        elif found := self._found(photo, key):
            # Limited again, since a damaged header could ask for gigabytes.
            size = revealed_size(found[1], photo.image.size)
            yield Picture(image_of(found[0]).resize(size, Image.Resampling.LANCZOS))
        else:
            yield NothingFound(
                f"{key_advice(key)} Otherwise the photo holds no picture from this model, "
                "or it was resized, cropped or compressed too hard"
            )

    def _found(self, photo: Received, key: str | None) -> tuple[Array, Size] | None:
        search = GridSearch(self.runtime, lambda blocks: self._layout(blocks, key, carriers=1))
        if (found := search.find(photo)) is None:
            return None
        pixels, brightness = _whole_blocks(found[0]), found[1]
        return self._read(pixels, self._layout(count_blocks(pixels.shape[1:3]), key), brightness)

    def _layout(self, blocks: int, key: str | None, carriers: int | None = None) -> Layout:
        constants = self.runtime.constants()
        fingerprint = bytes.fromhex(constants["fingerprint"])
        return draw_layout(fingerprint, key, blocks, carriers or constants["carriers"])

    def _write(
        self, cover: Array, secret: Array, size: Size, promise: _Promise, layout: Layout
    ) -> Array:
        phases, weights = self._symbols(secret)
        weights += np.float32(promise.extra_weight)

        def signal_at(level: int) -> list[Array]:
            header = _integers(level), _integers(*size)
            signal = self.runtime.run("scatter", phases, weights, *header, *layout)
            return [x.reshape(1, cover.shape[1] // BLOCK, -1, x.shape[-1]) for x in signal]

        level = self._strongest_level(cover, signal_at(TRAINING_LEVEL), promise)

        def write(tile: Array, *signal: Array) -> Array:
            return self._written(to_floats(tile), signal, level)

        # The search saw a sample, under another level's header, so it can be a little off.
        while True:
            written = in_tiles(write, cover, *signal_at(level), cell=BLOCK, side=_CARRIER_TILE)
            if not level or psnr(image_of(written), image_of(cover)) >= promise.min_psnr:
                return written
            level -= 1

    def _symbols(self, secret: Array) -> list[Array]:
        """Returns the phases and the weights, each (1, the secret's blocks, carriers)."""
        symbols = in_tiles(
            lambda tile: self.runtime.run("symbols", to_floats(tile))[0],
            secret,
            cell=BLOCK,
            side=_NET_TILE,
            reach=self.runtime.constants()["hnet_depth"],
        )
        return np.split(symbols.reshape(1, -1, symbols.shape[-1]), 2, axis=-1)

    def _written(self, covers: Array, signal: tuple[Array, ...], level: int) -> Array:
        return to_pixels(self.runtime.run("write", covers, *signal, _integers(level))[0])

    def _strongest_level(self, cover: Array, signal: list[Array], promise: _Promise) -> int:
        """Finds the highest gain that keeps the promise, on a column of sampled blocks."""
        rows, columns = signal[0].shape[1:3]
        count = min(rows * columns, _SAMPLE_BLOCKS)
        # Not every n-th block, which can fall on a few columns.
        chosen = np.random.default_rng(0).choice(rows * columns, count, replace=False)
        row, column = np.divmod(chosen, columns)
        blocks = cover[0].reshape(rows, BLOCK, columns, BLOCK, 3)[row, :, column]
        covers = to_floats(blocks.reshape(1, -1, BLOCK, 3))
        sample = tuple(each[:, row, column, None] for each in signal)
        margin = _PSNR_MARGIN if count == rows * columns else _SAMPLED_PSNR_MARGIN
        max_error = 10 ** (-(promise.min_psnr + margin) / 10)

        def is_too_strong(level: int) -> bool:
            containers = to_floats(self._written(covers, sample, level))
            if np.square(containers - covers).mean() > max_error:
                return True
            return level > promise.safe_level and bool(
                self.runtime.run("grain", containers, covers)[0] > promise.max_grain
            )

        levels = range(promise.max_level + 1)
        return bisect.bisect_left(levels, True, lo=1, key=is_too_strong) - 1

    def _read(
        self, container: Array, layout: Layout, brightness: float
    ) -> tuple[Array, Size] | None:
        """Returns the fitted secret and the size in its header, if there is one."""
        run, (count, carriers) = self.runtime.run, layout.places.shape
        coefficients = in_tiles(
            lambda tile: run("read", to_floats(tile))[0], container, cell=BLOCK, side=_CARRIER_TILE
        )
        coefficients /= np.float32(brightness)
        ordered, *header, sizes = run("gather", coefficients.reshape(1, count, carriers), *layout)
        if not sizes.all():
            return None
        size = tuple(sizes[0].tolist())
        columns, rows = secret_grid(size, count)
        fitted = in_tiles(
            lambda tile: to_pixels(run("picture", tile, *header)[0]),
            ordered[:, : rows * columns].reshape(1, rows, columns, carriers),
            cell=1,
            side=_NET_TILE,
            reach=self.runtime.constants()["rnet_depth"],
        )
        return fitted, size


class WholeNetCoder(PictureCoder):
    """For an ONNX folder without stages, whose Hnet has one gain, with no tiles or search."""

    strengths = (DEFAULT_STRENGTH,)

    def _write(
        self, cover: Array, secret: Array, size: Size, promise: _Promise, layout: Layout
    ) -> Array:
        inputs = to_floats(cover), to_floats(secret), _integers(*size)
        return to_pixels(self.runtime.run("hnet", *inputs, *layout)[0])

    def _found(self, photo: Received, key: str | None) -> tuple[Array, Size] | None:
        images = to_floats(_whole_blocks(pixels_of(photo.image)))
        layout = self._layout(count_blocks(photo.image.size), key)

        def run(columns: int, rows: int) -> list[Array]:
            grid = np.arange(rows * columns, dtype=np.int64).reshape(rows, columns)
            return self.runtime.run("rnet", images, grid, *layout)

        # The secret's grid follows from the header, so a first run on one block reads that.
        size = tuple(run(1, 1)[1][0].tolist())
        if not all(size):
            return None
        return to_pixels(run(*secret_grid(size, len(layout.places)))[0]), size


def _integers(*values: int) -> Array:
    return np.array(values, np.int64)


def _whole_blocks(pixels: Array) -> Array:
    """Leaves out the blocks that the edge cuts: JPEG would fill them up in a way of its own."""
    height, width = (side - side % BLOCK for side in pixels.shape[1:3])
    return pixels[:, :height, :width]
