"""picture-1's writer: embeds a picture at the highest gain that its strength allows."""

import bisect
from typing import NamedTuple

import numpy as np
from PIL import Image

from stego.errors import InputError
from stego.formats.base import Candidate, Writer
from stego.formats.picture.format import (
    CARRIER_TILE,
    HEADER_SYMBOLS,
    MIN_SIDE,
    NET_TILE,
    TRAINING_LEVEL,
    SymbolLayout,
    count_blocks,
    layout_for,
    revealed_size,
    secret_grid,
    whole_blocks,
)
from stego.images.arrays import Array, image_of, pixels_of, to_floats, to_pixels
from stego.images.difference import psnr
from stego.images.geometry import BLOCK, Size
from stego.secrets import Picture, Secret
from stego.signal.tiles import in_tiles

_SAMPLE_BLOCKS = 8192
# The gain is chosen before the header encodes it, which moves the PSNR by about 0.005 dB.
_PSNR_MARGIN = 0.03
# A sample of a large cover's blocks errs by about 0.03 dB.
_SAMPLED_PSNR_MARGIN = 0.15


class _Limits(NamedTuple):
    min_psnr: float
    max_grain: float
    """About 1 - SSIM. It is what holds the signal down on a smooth cover."""
    safe_level: int
    """Grain does not push the header's level of gain below this, or JPEG would ruin the secret."""
    max_level: int
    """A small secret leaves most carriers idle, and the rest must not grow into specks."""
    extra_weight: float
    """Added to every symbol's. With more error to spend, it pays to come closer to each phase."""


_LIMITS = {
    "subtle": _Limits(38, 0.045, 95, 155, 0),
    "normal": _Limits(33, 0.08, 150, 210, 0.6),
    "strong": _Limits(30, 0.25, 190, 250, 1),
}


class PictureWriter(Writer):
    has_one_candidate = True

    def candidates(self, secret: Secret) -> list[Candidate]:
        assert isinstance(secret, Picture)
        cover, picture = self.channel.cover, secret.value
        count = count_blocks(cover.size)
        if count < HEADER_SYMBOLS:
            raise InputError(
                f"a cover of {cover.width}x{cover.height} is too small; this model needs "
                f"{MIN_SIDE}x{MIN_SIDE} pixels, or as many whole {BLOCK}x{BLOCK} blocks"
            )
        size = revealed_size(picture.size, cover.size)
        columns, rows = secret_grid(size, count)
        fitted = pixels_of(
            picture.resize((columns * BLOCK, rows * BLOCK), Image.Resampling.LANCZOS)
        )
        pixels = pixels_of(cover)
        whole = whole_blocks(pixels)
        limits, layout = _LIMITS[str(self.strength)], layout_for(self.runtime, self.key, count)
        whole[:] = self._write(whole, fitted, size, limits, layout)
        return [Candidate(image_of(pixels))]

    def _write(
        self, cover: Array, secret: Array, size: Size, limits: _Limits, layout: SymbolLayout
    ) -> Array:
        phases, weights = self._symbols(secret)
        weights += np.float32(limits.extra_weight)

        def signal_at(level: int) -> list[Array]:
            header = _integers(level), _integers(*size)
            signal = self.runtime.run("scatter", phases, weights, *header, *layout)
            return [x.reshape(1, cover.shape[1] // BLOCK, -1, x.shape[-1]) for x in signal]

        level = self._strongest_level(cover, signal_at(TRAINING_LEVEL), limits)

        def write(tile: Array, *signal: Array) -> Array:
            return self._written(to_floats(tile), signal, level)

        # The search saw a sample, under another level's header, so it can be a little off.
        while True:
            written = in_tiles(write, cover, *signal_at(level), cell=BLOCK, side=CARRIER_TILE)
            if not level or psnr(image_of(written), image_of(cover)) >= limits.min_psnr:
                return written
            level -= 1

    def _symbols(self, secret: Array) -> list[Array]:
        """Returns the phases and the weights, each (1, the secret's blocks, carriers)."""
        symbols = in_tiles(
            lambda tile: self.runtime.run("symbols", to_floats(tile))[0],
            secret,
            cell=BLOCK,
            side=NET_TILE,
            reach=self.runtime.constants()["hnet_depth"],
        )
        return np.split(symbols.reshape(1, -1, symbols.shape[-1]), 2, axis=-1)

    def _written(self, covers: Array, signal: tuple[Array, ...], level: int) -> Array:
        return to_pixels(self.runtime.run("write", covers, *signal, _integers(level))[0])

    def _strongest_level(self, cover: Array, signal: list[Array], limits: _Limits) -> int:
        """Finds the highest gain that keeps the limits, on a column of sampled blocks."""
        rows, columns = signal[0].shape[1:3]
        count = min(rows * columns, _SAMPLE_BLOCKS)
        # Not every n-th block, which can fall on a few columns.
        chosen = np.random.default_rng(0).choice(rows * columns, count, replace=False)
        row, column = np.divmod(chosen, columns)
        blocks = cover[0].reshape(rows, BLOCK, columns, BLOCK, 3)[row, :, column]
        covers = to_floats(blocks.reshape(1, -1, BLOCK, 3))
        sample = tuple(each[:, row, column, None] for each in signal)
        margin = _PSNR_MARGIN if count == rows * columns else _SAMPLED_PSNR_MARGIN
        max_error = 10 ** (-(limits.min_psnr + margin) / 10)

        def is_too_strong(level: int) -> bool:
            containers = to_floats(self._written(covers, sample, level))
            if np.square(containers - covers).mean() > max_error:
                return True
            return level > limits.safe_level and bool(
                self.runtime.run("grain", containers, covers)[0] > limits.max_grain
            )

        levels = range(limits.max_level + 1)
        return bisect.bisect_left(levels, True, lo=1, key=is_too_strong) - 1


class WholeNetWriter(PictureWriter):
    """Runs the whole Hnet, at its one gain, for an ONNX folder without stages."""

    def _write(
        self, cover: Array, secret: Array, size: Size, limits: _Limits, layout: SymbolLayout
    ) -> Array:
        inputs = to_floats(cover), to_floats(secret), _integers(*size)
        return to_pixels(self.runtime.run("hnet", *inputs, *layout)[0])


def _integers(*values: int) -> Array:
    return np.array(values, np.int64)
