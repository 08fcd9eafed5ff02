"""picture-1's writer: embeds a picture at the highest gain that its strength allows.

Hnet turns the secret into *symbols*. Each has a phase, which a carrier in the cover is moved
towards, and a weight, which says how far. The *signal* is the phases and the weights of the secret
and its header, scattered over the cover's blocks. The *gain* multiplies the lattice's steps, and
the header stores it as a *level* from 0 to 255. The writer finds the highest level by bisection on
a sample of the blocks, and then checks the PSNR of the whole container.
"""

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

# The search for the level looks at no more than this many of the cover's blocks.
_MAX_SAMPLE_BLOCKS = 8192
# The search aims this many decibels above the minimum PSNR. The gain is chosen before the header
# encodes it, which moves the PSNR by about 0.005 dB.
_PSNR_MARGIN = 0.03
# The search has this margin instead if it sees only a sample, which errs by about 0.03 dB.
_SAMPLED_PSNR_MARGIN = 0.15


class _Limits(NamedTuple):
    """What one strength allows."""

    min_psnr: float
    max_grain: float
    """The limit on the grain, which is about 1 - SSIM. It holds the gain down on a smooth cover."""
    safe_level: int
    """The limit on the grain never pushes the level below this, or JPEG would ruin the secret."""
    max_level: int
    """A small secret leaves most carriers idle. This level keeps the rest from becoming specks."""
    extra_weight: float
    """This is added to each weight. With more error to spend, it pays to get nearer each phase."""


_LIMITS_BY_STRENGTH = {
    "subtle": _Limits(min_psnr=38, max_grain=0.045, safe_level=95, max_level=155, extra_weight=0),
    "normal": _Limits(min_psnr=33, max_grain=0.08, safe_level=150, max_level=210, extra_weight=0.6),
    "strong": _Limits(min_psnr=30, max_grain=0.25, safe_level=190, max_level=250, extra_weight=1),
}


class PictureWriter(Writer):
    """Makes one container, by running Hnet's stages on a tile at a time."""

    has_one_candidate = True

    def candidates(self, secret: Secret) -> list[Candidate]:
        assert isinstance(secret, Picture)
        cover = self.channel.cover
        block_count = count_blocks(cover.size)
        if block_count < HEADER_SYMBOLS:
            raise InputError(
                f"a cover of {cover.width}x{cover.height} is too small; this model needs "
                f"{MIN_SIDE}x{MIN_SIDE} pixels, or as many whole {BLOCK}x{BLOCK} blocks"
            )
        secret_size = revealed_size(secret.value.size, cover.size)
        columns, rows = secret_grid(secret_size, block_count)
        resized = secret.value.resize((columns * BLOCK, rows * BLOCK), Image.Resampling.LANCZOS)
        limits = _LIMITS_BY_STRENGTH[str(self.strength)]
        layout = layout_for(self.runtime, self.key, block_count)
        pixels = pixels_of(cover)
        # Writing into this view leaves the blocks that the edge cuts as they are.
        blocks = whole_blocks(pixels)
        blocks[:] = self._embed(blocks, pixels_of(resized), secret_size, limits, layout)
        return [Candidate(image_of(pixels))]

    def _embed(
        self, cover: Array, secret: Array, secret_size: Size, limits: _Limits, layout: SymbolLayout
    ) -> Array:
        """Returns the container. Like the cover and the secret, it is 8-bit pixels (1, H, W, 3).

        The secret has been resized to its grid, and `secret_size` is the size for the header.
        """
        phases, weights = self._symbols(secret)
        weights += np.float32(limits.extra_weight)

        def signal_at(level: int) -> list[Array]:
            """Returns the phases and the weights, each (1, rows, columns, carriers)."""
            header = _integers(level), _integers(*secret_size)
            signal = self.runtime.run("scatter", phases, weights, *header, *layout)
            rows = cover.shape[1] // BLOCK
            return [part.reshape(1, rows, -1, part.shape[-1]) for part in signal]

        level = self._highest_level(cover, signal_at(TRAINING_LEVEL), limits)

        def write_tile(tile: Array, *signal: Array) -> Array:
            return self._with_signal(to_floats(tile), signal, level)

        # The search saw a sample, under another level's header, so it can be a little off.
        while True:
            container = in_tiles(
                write_tile, cover, *signal_at(level), cell=BLOCK, side=CARRIER_TILE
            )
            if level == 0 or psnr(image_of(container), image_of(cover)) >= limits.min_psnr:
                return container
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

    def _with_signal(self, covers: Array, signal: tuple[Array, ...], level: int) -> Array:
        """Moves the carriers of floats (1, 3, H, W), and returns 8-bit pixels (1, H, W, 3)."""
        return to_pixels(self.runtime.run("write", covers, *signal, _integers(level))[0])

    def _highest_level(self, cover: Array, signal: list[Array], limits: _Limits) -> int:
        """Returns the highest level that keeps the limits in a sample of blocks, or else 0."""
        rows, columns = signal[0].shape[1:3]
        block_count = rows * columns
        sample_count = min(block_count, _MAX_SAMPLE_BLOCKS)
        # The sample is random, since every n-th block can fall on just a few columns.
        chosen = np.random.default_rng(0).choice(block_count, sample_count, replace=False)
        chosen_rows, chosen_columns = np.divmod(chosen, columns)
        # The chosen blocks are stacked into a picture that is one block wide.
        blocks = cover[0].reshape(rows, BLOCK, columns, BLOCK, 3)[chosen_rows, :, chosen_columns]
        sample_cover = to_floats(blocks.reshape(1, -1, BLOCK, 3))
        sample_signal = tuple(part[:, chosen_rows, chosen_columns, None] for part in signal)
        margin = _PSNR_MARGIN if sample_count == block_count else _SAMPLED_PSNR_MARGIN
        max_error = 10 ** (-(limits.min_psnr + margin) / 10)

        def is_too_strong(level: int) -> bool:
            container = to_floats(self._with_signal(sample_cover, sample_signal, level))
            if np.square(container - sample_cover).mean() > max_error:
                return True
            if level <= limits.safe_level:
                return False
            [grain] = self.runtime.run("grain", container, sample_cover)
            return bool(grain > limits.max_grain)

        levels = range(limits.max_level + 1)
        first_too_strong = bisect.bisect_left(levels, True, lo=1, key=is_too_strong)
        return first_too_strong - 1


class WholeNetWriter(PictureWriter):
    """Runs the whole Hnet, at its one gain, for an ONNX folder without stages."""

    def _embed(
        self, cover: Array, secret: Array, secret_size: Size, limits: _Limits, layout: SymbolLayout
    ) -> Array:
        inputs = to_floats(cover), to_floats(secret), _integers(*secret_size)
        return to_pixels(self.runtime.run("hnet", *inputs, *layout)[0])


def _integers(*values: int) -> Array:
    """Returns whole numbers as the nets' stages take them."""
    return np.array(values, np.int64)
