"""Hiding and revealing with lattice nets: strengths, keys, and a secret of any shape."""

import bisect
import hashlib
import math

import torch
from PIL import Image
from torch import Tensor

from stego.codec.running import inferring
from stego.codec.strengths import STRENGTHS, Strength
from stego.errors import InputError, NothingFound
from stego.images import Box
from stego.models.block_transform import BLOCK, from_blocks, to_blocks
from stego.models.lattice.carriers import Signal
from stego.models.lattice.channel import phase_features
from stego.models.lattice.header import MAX_SIDE, TRAINING_LEVEL, gain_at
from stego.models.lattice.layout import HEADER_SYMBOLS
from stego.models.lattice.nets import LatticeHnet, LatticeRnet
from stego.tensors import as_saved, to_images, to_tensor

MIN_SIDE = BLOCK * math.ceil(math.sqrt(HEADER_SYMBOLS))

# A small secret is enlarged, to spread it over more symbols: up to four times, or to 256 pixels.
_MOST_ENLARGEMENT = 4
_ALWAYS_FILLED = 256
_SAMPLE_BLOCKS = 8192
# The gain is chosen before the header spells it, which moves the PSNR by about 0.005 dB.
_PSNR_MARGIN = 0.03

Size = tuple[int, int]


class LatticeCoder:
    def __init__(self, hnet: LatticeHnet, rnet: LatticeRnet) -> None:
        self._hnet, self._rnet = hnet, rnet
        # It keys the layout, so that other weights find nothing rather than reveal nonsense.
        weights = hnet.head.weight.detach().float().cpu().numpy().astype("<f4")
        hnet.fingerprint = rnet.fingerprint = hashlib.sha256(weights.tobytes()).digest()

    def check(self, strength: str, key: str | None) -> None:
        if strength not in STRENGTHS:
            raise InputError(f"the strength should be {', '.join(STRENGTHS)}, not {strength!r}")
        if key is not None and not isinstance(key, str):
            raise InputError(f"the key must be a str, not a {type(key).__name__}")
        if key == "":
            raise InputError("the key is empty; give one, or leave it out")

    def hide(
        self, cover: Image.Image, secret: Image.Image, strength: str, key: str | None
    ) -> Image.Image:
        count = _count_blocks(cover.size)
        if count < HEADER_SYMBOLS:
            raise InputError(
                f"a cover of {cover.width}x{cover.height} is too small; this model needs "
                f"{MIN_SIDE}x{MIN_SIDE} pixels, or as many whole {BLOCK}x{BLOCK} blocks"
            )
        size = _revealed_size(secret.size, cover.size)
        columns, rows = _secret_grid(size, count)
        fitted = secret.resize((columns * BLOCK, rows * BLOCK), Image.Resampling.LANCZOS)
        carriers = self._hnet.carriers
        with inferring(self._hnet) as device:
            symbols = self._hnet.symbols(to_tensor(fitted).to(device))
            symbols = Signal(symbols.phases, symbols.weights + STRENGTHS[strength].extra_weight)
            grid = _whole_blocks(cover).to(device)
            blocks = grid.flatten(1, 2)
            channel = self._hnet.channel(count, key)
            trial = channel.scatter(symbols, TRAINING_LEVEL, size)
            level = self._strongest_level(blocks, trial, STRENGTHS[strength])
            written = carriers.write(
                blocks, channel.scatter(symbols, level, size), _gain(level, grid)
            )
        container = cover.copy()
        container.paste(to_images(from_blocks(written.view_as(grid)))[0])
        return container

    def _strongest_level(self, blocks: Tensor, signal: Signal, strength: Strength) -> int:
        carriers, count = self._hnet.carriers, blocks.shape[1]
        # Not every n-th block, which can fall on a few columns.
        shuffled = torch.randperm(count, generator=torch.Generator().manual_seed(0))
        covers, *sample = (each[:, shuffled[:_SAMPLE_BLOCKS]] for each in (blocks, *signal))
        most_error = 10 ** (-(strength.least_psnr + _PSNR_MARGIN) / 10)

        def is_too_strong(level: int) -> bool:
            containers = as_saved(carriers.write(covers, Signal(*sample), _gain(level, covers)))
            if (containers - covers).square().mean() > most_error:
                return True
            is_grainy = bool(carriers.grain(containers, covers) > strength.most_grain)
            return is_grainy and level > strength.safe_level

        levels = range(strength.top_level + 1)
        return bisect.bisect_left(levels, True, lo=1, key=is_too_strong) - 1

    def reveal(self, container: Image.Image, key: str | None) -> Image.Image:
        count, carriers = _count_blocks(container.size), self._rnet.carriers
        if count < HEADER_SYMBOLS:
            raise NothingFound(
                f"nothing found: a container has at least {MIN_SIDE}x{MIN_SIDE} pixels"
            )
        with inferring(self._rnet) as device:
            coefficients = carriers.read(_whole_blocks(container).to(device).flatten(1, 2))
            ordered, header = self._rnet.channel(count, key).gather(coefficients)
            size = header.secret_size()
            if size is None or 0 in size:
                raise NothingFound(
                    "nothing found: the photo holds no picture from this model, "
                    f"{'it needs a key' if key is None else 'the key is wrong'}, "
                    "or it was resized, cropped or compressed too hard"
                )
            columns, rows = _secret_grid(size, count)
            features = phase_features(carriers, ordered[:, : rows * columns], header)
            [picture] = to_images(self._rnet.picture(features.unflatten(1, (rows, columns))))
        # Limited again, since a damaged header could ask for gigabytes.
        return picture.resize(_revealed_size(size, container.size), Image.Resampling.LANCZOS)

    def secret_part(
        self, revealed: Image.Image, secret_size: Size, cover_size: Size, cropped: Box
    ) -> Image.Image:
        return revealed


def _gain(level: int, like: Tensor) -> Tensor:
    return gain_at(like.new_tensor([level]))


def _count_blocks(size: Size) -> int:
    return (size[0] // BLOCK) * (size[1] // BLOCK)


def _whole_blocks(image: Image.Image) -> Tensor:
    """A block that the edge cuts is left as it is: JPEG would fill it up in a way of its own."""
    width, height = (side - side % BLOCK for side in image.size)
    return to_blocks(to_tensor(image)[..., :height, :width])


def _revealed_size(secret_size: Size, cover_size: Size) -> Size:
    """The secret's own size, unless it has more pixels than the cover."""
    by_area = math.sqrt(math.prod(cover_size) / math.prod(secret_size))
    scale = min(1, by_area, MAX_SIDE / max(secret_size))
    width, height = (max(1, int(side * scale + 1e-6)) for side in secret_size)
    return width, height


def _secret_grid(size: Size, blocks: int) -> Size:
    """Columns and rows of blocks, in about the secret's proportions. Both sides work it out."""
    most_columns, most_rows = (
        math.ceil(max(_ALWAYS_FILLED, side * _MOST_ENLARGEMENT) / BLOCK) for side in size
    )
    columns = min(max(1, math.isqrt(blocks * size[0] // size[1])), most_columns, blocks)
    return columns, min(blocks // columns, most_rows)
