"""Hiding and revealing with nets that take pictures and give pictures, and know nothing more."""

import math

from PIL import Image, ImageOps
from torch import Tensor, nn

from stego.codec.running import inferring
from stego.codec.strengths import DEFAULT_STRENGTH
from stego.codec.tiles import in_tiles
from stego.images.geometry import Box, Size
from stego.images.pixels import MID_GREY
from stego.models.nets import Nets, pad_for, readable_size, size_multiple
from stego.tensors import from_bytes, image_of, pixels_of, to_bytes

_TILE_PIXELS = 512


class PlainCoder:
    """The secret is fitted into the cover's frame, on mid-grey, and is revealed that way."""

    strengths = (DEFAULT_STRENGTH,)
    takes_key = False

    def __init__(self, nets: Nets) -> None:
        self._nets = nets

    def hide(
        self, cover: Image.Image, secret: Image.Image, strength: str, key: str | None
    ) -> Image.Image:
        left, top, right, bottom = _secret_box(secret.size, cover.size)
        canvas = Image.new("RGB", cover.size, MID_GREY)
        fitted = secret.resize((right - left, bottom - top), Image.Resampling.LANCZOS)
        canvas.paste(fitted, (left, top))
        readable = canvas.resize(readable_size(self._nets.rnet, cover.size))
        return _run(self._nets.hnet, pixels_of(cover), pixels_of(readable))

    def reveal(self, container: Image.Image, key: str | None) -> Image.Image:
        width, height = readable_size(self._nets.rnet, container.size)
        readable = pixels_of(container)[:, :height, :width]
        return _run(self._nets.rnet, readable).resize(container.size)

    def secret_part(
        self,
        revealed: Image.Image,
        secret_size: Size,
        cover_size: Size,
        cropped: Box,
    ) -> Image.Image:
        """What a crop took is mid-grey, like anything else not found."""
        whole = ImageOps.expand(revealed, cropped, MID_GREY)
        whole = whole.resize(cover_size, Image.Resampling.BICUBIC)
        return whole.crop(_secret_box(secret_size, cover_size))


def _secret_box(secret_size: Size, cover_size: Size) -> Box:
    """Centred, and as large as fits."""
    scale = min(cover_size[0] / secret_size[0], cover_size[1] / secret_size[1])
    width, height = (max(1, round(side * scale)) for side in secret_size)
    left, top = (cover_size[0] - width) // 2, (cover_size[1] - height) // 2
    return left, top, left + width, top + height


def _run(net: nn.Module, *inputs: Tensor) -> Image.Image:
    """Pad, run, round to 8 bits, and crop to the first input's size. Inputs are uint8 NHWC."""
    height, width = inputs[0].shape[1:3]
    cell, reach = size_multiple(net), getattr(net, "reach", None)
    # A net that does not say how far it sees would show seams.
    side = math.ceil((max(width, height) if reach is None else _TILE_PIXELS) / cell)

    def compute(*tiles: Tensor) -> Tensor:
        return to_bytes(net(*map(from_bytes, tiles)))

    with inferring(net) as device:
        channels_first = (each.to(device).permute(0, 3, 1, 2) for each in inputs)
        padded = [
            pad_for(net, each, (width, height)).permute(0, 2, 3, 1) for each in channels_first
        ]
        result = in_tiles(
            compute, *padded, cell=cell, side=side, reach=math.ceil((reach or 0) / cell)
        )
    return image_of(result[:, :height, :width])
