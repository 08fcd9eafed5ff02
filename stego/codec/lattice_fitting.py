"""How a secret of any shape is fitted to a lattice container's blocks, and gets its shape back."""

import math
from abc import ABC, abstractmethod

from PIL import Image

from stego.errors import InputError, NothingFound
from stego.images.geometry import BLOCK, Box, Size
from stego.payload.layout import HEADER_SYMBOLS, MAX_SIDE

MIN_SIDE = BLOCK * math.ceil(math.sqrt(HEADER_SYMBOLS))

# A small secret is enlarged, to spread it over more symbols: up to four times, or to 256 pixels.
_MOST_ENLARGEMENT = 4
_ALWAYS_FILLED = 256


class LatticeFitting(ABC):
    """All of a lattice coder but running the nets."""

    strengths: tuple[str, ...]
    takes_key = True

    def hide(
        self, cover: Image.Image, secret: Image.Image, strength: str, key: str | None
    ) -> Image.Image:
        count = count_blocks(cover.size)
        if count < HEADER_SYMBOLS:
            raise InputError(
                f"a cover of {cover.width}x{cover.height} is too small; this model needs "
                f"{MIN_SIDE}x{MIN_SIDE} pixels, or as many whole {BLOCK}x{BLOCK} blocks"
            )
        size = revealed_size(secret.size, cover.size)
        columns, rows = secret_grid(size, count)
        fitted = secret.resize((columns * BLOCK, rows * BLOCK), Image.Resampling.LANCZOS)
        return self._write(cover, fitted, size, strength, key)

    def reveal(self, container: Image.Image, key: str | None) -> Image.Image:
        if count_blocks(container.size) < HEADER_SYMBOLS:
            raise NothingFound(
                f"nothing found: a container has at least {MIN_SIDE}x{MIN_SIDE} pixels"
            )
        found = self._read(container, key)
        if found is None:
            raise NothingFound(
                "nothing found: the photo holds no picture from this model, "
                f"{'it needs a key' if key is None else 'the key is wrong'}, "
                "or it was resized, cropped or compressed too hard"
            )
        fitted, size = found
        # Limited again, since a damaged header could ask for gigabytes.
        return fitted.resize(revealed_size(size, container.size), Image.Resampling.LANCZOS)

    def secret_part(
        self, revealed: Image.Image, secret_size: Size, cover_size: Size, cropped: Box
    ) -> Image.Image:
        return revealed

    @abstractmethod
    def _write(
        self, cover: Image.Image, fitted: Image.Image, size: Size, strength: str, key: str | None
    ) -> Image.Image: ...

    @abstractmethod
    def _read(self, container: Image.Image, key: str | None) -> tuple[Image.Image, Size] | None:
        """The fitted secret and the size in its header, if there is one."""


def count_blocks(size: Size) -> int:
    return (size[0] // BLOCK) * (size[1] // BLOCK)


def revealed_size(secret_size: Size, cover_size: Size) -> Size:
    """The secret's own size, unless it has more pixels than the cover."""
    by_area = math.sqrt(math.prod(cover_size) / math.prod(secret_size))
    scale = min(1, by_area, MAX_SIDE / max(secret_size))
    width, height = (max(1, int(side * scale + 1e-6)) for side in secret_size)
    return width, height


def secret_grid(size: Size, blocks: int) -> Size:
    """Columns and rows of blocks, in about the secret's proportions. Both sides work it out."""
    most_columns, most_rows = (
        math.ceil(max(_ALWAYS_FILLED, side * _MOST_ENLARGEMENT) / BLOCK) for side in size
    )
    columns = min(max(1, math.isqrt(blocks * size[0] // size[1])), most_columns, blocks)
    return columns, min(blocks // columns, most_rows)
