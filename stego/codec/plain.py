"""Hiding and revealing with nets that take pictures and give pictures, and know nothing more."""

from collections.abc import Callable

from PIL import Image, ImageOps

from stego.codec.strengths import DEFAULT_STRENGTH
from stego.images.geometry import Box, Size, whole_part
from stego.images.pixels import MID_GREY

Net = Callable[..., Image.Image]
"""Runs a net on pictures, each padded as the first must be. The result has the first one's size."""


class PlainCoder:
    """The secret is fitted into the cover's frame, on mid-grey, and is revealed that way."""

    strengths = (DEFAULT_STRENGTH,)
    takes_key = False

    def __init__(self, hnet: Net, rnet: Net, rnet_multiple: int) -> None:
        self._hnet, self._rnet, self._multiple = hnet, rnet, rnet_multiple

    def hide(
        self, cover: Image.Image, secret: Image.Image, strength: str, key: str | None
    ) -> Image.Image:
        left, top, right, bottom = _secret_box(secret.size, cover.size)
        canvas = Image.new("RGB", cover.size, MID_GREY)
        fitted = secret.resize((right - left, bottom - top), Image.Resampling.LANCZOS)
        canvas.paste(fitted, (left, top))
        return self._hnet(cover, canvas.resize(whole_part(cover.size, self._multiple)))

    def reveal(self, container: Image.Image, key: str | None) -> Image.Image:
        readable = container.crop((0, 0, *whole_part(container.size, self._multiple)))
        return self._rnet(readable).resize(container.size)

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
