"""Hiding and revealing with lattice nets: strengths, keys, and photos of any size."""

import bisect
import hashlib

import torch
from PIL import Image
from torch import Tensor

from stego.codec.lattice_fitting import LatticeFitting, count_blocks, secret_grid
from stego.codec.running import inferring
from stego.codec.strengths import STRENGTHS, Strength
from stego.codec.tiles import in_tiles
from stego.images.geometry import BLOCK, Size
from stego.models.block_transform import from_blocks, to_blocks
from stego.models.lattice.carriers import Signal
from stego.models.lattice.channel import phase_features
from stego.models.lattice.header import TRAINING_LEVEL, Reading, gain_at
from stego.models.lattice.nets import LatticeHnet, LatticeRnet, as_signal
from stego.tensors import as_saved, from_bytes, image_of, pixels_of, to_bytes

_SAMPLE_BLOCKS = 8192
# The gain is chosen before the header spells it, which moves the PSNR by about 0.005 dB.
_PSNR_MARGIN = 0.03
# A sample of a large cover's blocks errs by about 0.03 dB.
_SAMPLED_PSNR_MARGIN = 0.15

# In blocks. The nets' tiles overlap, so they are large; the others fit in a processor's cache.
_NET_TILE = 96
_CARRIER_TILE = 64


class LatticeCoder(LatticeFitting):
    strengths = tuple(STRENGTHS)

    def __init__(self, hnet: LatticeHnet, rnet: LatticeRnet) -> None:
        self._hnet, self._rnet = hnet, rnet
        # It keys the layout, so that other weights find nothing rather than reveal nonsense.
        weights = hnet.head.weight.detach().float().cpu().numpy().astype("<f4")
        hnet.fingerprint = rnet.fingerprint = hashlib.sha256(weights.tobytes()).digest()

    def _write(
        self, cover: Image.Image, fitted: Image.Image, size: Size, strength: str, key: str | None
    ) -> Image.Image:
        with inferring(self._hnet) as device:
            symbols = self._symbols(pixels_of(fitted).to(device))
            symbols.weights.add_(STRENGTHS[strength].extra_weight)
            pixels = pixels_of(cover).to(device)
            whole = _whole_blocks(pixels)
            channel = self._hnet.channel(count_blocks(cover.size), key)
            level = self._strongest_level(
                whole, channel.scatter(symbols, TRAINING_LEVEL, size), STRENGTHS[strength]
            )
            whole.copy_(self._written(whole, channel.scatter(symbols, level, size), level))
        return image_of(pixels)

    def _symbols(self, secret: Tensor) -> Signal:
        def compute(tile: Tensor) -> Tensor:
            return self._hnet.symbols(from_bytes(tile))

        reach = len(self._hnet.layers)
        return as_signal(in_tiles(compute, secret, cell=BLOCK, side=_NET_TILE, reach=reach))

    def _written(self, cover: Tensor, signal: Signal, level: int) -> Tensor:
        def compute(tile: Tensor, *parts: Tensor) -> Tensor:
            blocks, part = _blocks(tile), Signal(*(each.flatten(1, 2) for each in parts))
            written = self._hnet.carriers.write(blocks.flatten(1, 2), part, _gain(level, blocks))
            return to_bytes(from_blocks(written.view_as(blocks)))

        on_grid = (each.unflatten(1, (cover.shape[1] // BLOCK, -1)) for each in signal)
        return in_tiles(compute, cover, *on_grid, cell=BLOCK, side=_CARRIER_TILE)

    def _strongest_level(self, cover: Tensor, signal: Signal, strength: Strength) -> int:
        carriers, count = self._hnet.carriers, signal.phases.shape[1]
        # Not every n-th block, which can fall on a few columns.
        chosen = torch.randperm(count, generator=torch.Generator().manual_seed(0))[:_SAMPLE_BLOCKS]
        covers, sample = _chosen_blocks(cover, chosen), Signal(*(x[:, chosen] for x in signal))
        margin = _PSNR_MARGIN if len(chosen) == count else _SAMPLED_PSNR_MARGIN
        most_error = 10 ** (-(strength.least_psnr + margin) / 10)

        def is_too_strong(level: int) -> bool:
            containers = as_saved(carriers.write(covers, sample, _gain(level, covers)))
            if (containers - covers).square().mean() > most_error:
                return True
            is_grainy = bool(carriers.grain(containers, covers) > strength.most_grain)
            return is_grainy and level > strength.safe_level

        levels = range(strength.top_level + 1)
        return bisect.bisect_left(levels, True, lo=1, key=is_too_strong) - 1

    def _read(self, container: Image.Image, key: str | None) -> tuple[Image.Image, Size] | None:
        count, carriers = count_blocks(container.size), self._rnet.carriers
        with inferring(self._rnet) as device:
            coefficients = in_tiles(
                lambda tile: carriers.read(_blocks(tile)),
                _whole_blocks(pixels_of(container).to(device)),
                cell=BLOCK,
                side=_CARRIER_TILE,
            )
            ordered, header = self._rnet.channel(count, key).gather(coefficients.flatten(1, 2))
            width, height = header.secret_sizes[0].tolist()
            if not width or not height:
                return None
            columns, rows = secret_grid((width, height), count)
            on_grid = ordered[:, : rows * columns].unflatten(1, (rows, -1))
            return self._picture(on_grid, header), (width, height)

    def _picture(self, ordered: Tensor, header: Reading) -> Image.Image:
        def compute(tile: Tensor) -> Tensor:
            features = phase_features(self._rnet.carriers, tile.flatten(1, 2), header)
            return to_bytes(self._rnet.picture(features.unflatten(1, tile.shape[1:3])))

        reach = len(self._rnet.layers)
        return image_of(in_tiles(compute, ordered, cell=1, side=_NET_TILE, reach=reach))


def _gain(level: int, like: Tensor) -> Tensor:
    return gain_at(like.new_tensor([level]))


def _whole_blocks(pixels: Tensor) -> Tensor:
    """A block that the edge cuts is left as it is: JPEG would fill it up in a way of its own."""
    height, width = (side - side % BLOCK for side in pixels.shape[1:3])
    return pixels[:, :height, :width]


def _blocks(pixels: Tensor) -> Tensor:
    return to_blocks(pixels.permute(0, 3, 1, 2)) / 255


def _chosen_blocks(pixels: Tensor, numbers: Tensor) -> Tensor:
    """(1, chosen, 192), without turning all of a large photo into floats."""
    grid = pixels[0].unflatten(1, (-1, BLOCK)).unflatten(0, (-1, BLOCK))
    columns = grid.shape[2]
    return _blocks(grid[numbers // columns, :, numbers % columns]).view(1, len(numbers), -1)
