"""How a net is run on a user's picture."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from PIL import Image
from torch import Tensor, nn

from stego.codec.tiles import in_tiles
from stego.models.nets import evaluating, pad_for, size_multiple
from stego.tensors import from_bytes, image_of, pixels_of, to_bytes

_TILE_PIXELS = 512


@contextmanager
def inferring(net: nn.Module) -> Iterator[torch.device]:
    """In fp32 and without gradients. Gives the net's device."""
    device = next((parameter.device for parameter in net.parameters()), torch.device("cpu"))
    with evaluating(net), torch.autocast(device.type, enabled=False):
        yield device


def run_on_pictures(net: nn.Module, *pictures: Image.Image) -> Image.Image:
    """Pad, run, round to 8 bits, and crop to the first picture's size."""
    width, height = pictures[0].size
    cell, reach = size_multiple(net), getattr(net, "reach", None)
    # A net that does not say how far it sees would show seams.
    side = math.ceil((max(width, height) if reach is None else _TILE_PIXELS) / cell)

    def compute(*tiles: Tensor) -> Tensor:
        return to_bytes(net(*map(from_bytes, tiles)))

    with inferring(net) as device:
        channels_first = (pixels_of(each).to(device).permute(0, 3, 1, 2) for each in pictures)
        padded = [
            pad_for(net, each, (width, height)).permute(0, 2, 3, 1) for each in channels_first
        ]
        result = in_tiles(
            compute, *padded, cell=cell, side=side, reach=math.ceil((reach or 0) / cell)
        )
    return image_of(result[:, :height, :width])
