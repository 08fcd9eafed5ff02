"""picture-1's reader: finds the container's blocks, and has Rnet decode their phases."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from stego.errors import NothingFound
from stego.formats.base import Finding, Reader, ReceivedPhoto
from stego.formats.picture.format import (
    CARRIER_TILE,
    HEADER_SYMBOLS,
    MIN_SIDE,
    NET_TILE,
    SymbolLayout,
    count_blocks,
    layout_for,
    revealed_size,
    secret_grid,
    whole_blocks,
)
from stego.formats.picture.search import GridSearch
from stego.images.arrays import Array, image_of, pixels_of, to_floats, to_pixels
from stego.images.geometry import BLOCK, Size
from stego.secrets import Picture
from stego.signal.keys import key_advice
from stego.signal.tiles import in_tiles


class FittedSecret(NamedTuple):
    """A secret picture as Rnet gives it."""

    pixels: Array
    """(1, H, W, 3), at the size of the secret's grid of blocks."""
    size: Size
    """The size that the header says it should have."""


class PictureReader(Reader):
    def read(
        self, photo: ReceivedPhoto, key: str | None, is_quick: bool = False
    ) -> Iterator[Finding]:
        if count_blocks(photo.image.size) < HEADER_SYMBOLS:
            yield NothingFound(
                f"nothing found: a container has at least {MIN_SIDE}x{MIN_SIDE} pixels"
            )
        elif found := self._find(photo, key):
            # The size is limited again, since a damaged header could ask for gigabytes.
            size = revealed_size(found.size, photo.image.size)
            yield Picture(image_of(found.pixels).resize(size, Image.Resampling.LANCZOS))
        else:
            yield NothingFound(
                f"{key_advice(key)} Otherwise the photo holds no picture from this model, "
                "or it was resized, cropped or compressed too hard"
            )

    def _find(self, photo: ReceivedPhoto, key: str | None) -> FittedSecret | None:
        found = GridSearch(self.runtime, key).find(photo)
        if found is None:
            return None
        pixels, brightness = whole_blocks(found[0]), found[1]
        layout = layout_for(self.runtime, key, count_blocks(pixels.shape[1:3]))
        return self._decode(pixels, layout, brightness)

    def _decode(
        self, container: Array, layout: SymbolLayout, brightness: float
    ) -> FittedSecret | None:
        """Decodes an upright container's pixels. Returns None if its header has no size."""
        run = self.runtime.run
        blocks, carriers = layout.places.shape
        coefficients = in_tiles(
            lambda tile: run("read", to_floats(tile))[0], container, cell=BLOCK, side=CARRIER_TILE
        )
        coefficients /= np.float32(brightness)
        ordered, *header, sizes = run("gather", coefficients.reshape(1, blocks, carriers), *layout)
        if not sizes.all():
            return None
        size = tuple(sizes[0].tolist())
        columns, rows = secret_grid(size, blocks)
        pixels = in_tiles(
            lambda tile: to_pixels(run("picture", tile, *header)[0]),
            ordered[:, : rows * columns].reshape(1, rows, columns, carriers),
            cell=1,
            side=NET_TILE,
            reach=self.runtime.constants()["rnet_depth"],
        )
        return FittedSecret(pixels, size)


class WholeNetReader(PictureReader):
    """Runs the whole Rnet on the photo as it lies, for an ONNX folder without stages."""

    def _find(self, photo: ReceivedPhoto, key: str | None) -> FittedSecret | None:
        images = to_floats(whole_blocks(pixels_of(photo.image)))
        layout = layout_for(self.runtime, key, count_blocks(photo.image.size))

        def run(columns: int, rows: int) -> list[Array]:
            grid = np.arange(rows * columns, dtype=np.int64).reshape(rows, columns)
            return self.runtime.run("rnet", images, grid, *layout)

        # The secret's grid follows from the header, so a first run on one block reads the header.
        size = tuple(run(1, 1)[1][0].tolist())
        if not all(size):
            return None
        return FittedSecret(to_pixels(run(*secret_grid(size, len(layout.places)))[0]), size)
