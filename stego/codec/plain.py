"""Hiding and revealing with nets that take pictures and give pictures, and know nothing more."""

from PIL import Image, ImageOps
from torch import nn

from stego.codec.running import inferring
from stego.codec.strengths import DEFAULT_STRENGTH
from stego.errors import InputError
from stego.images import MID_GREY, Box
from stego.models.nets import Nets, pad_for, readable_size
from stego.tensors import to_images, to_tensor


class PlainCoder:
    """The secret is fitted into the cover's frame, on mid-grey, and is revealed that way."""

    def __init__(self, nets: Nets) -> None:
        self._nets = nets

    def check(self, strength: str, key: str | None) -> None:
        """Ignoring a key would leave a secret open to all."""
        if strength != DEFAULT_STRENGTH:
            raise InputError(f"this model has one strength, {DEFAULT_STRENGTH}; drop {strength!r}")
        if key is not None:
            raise InputError("this model takes no key; give none, and unset STEGO_KEY if it is set")

    def hide(
        self, cover: Image.Image, secret: Image.Image, strength: str, key: str | None
    ) -> Image.Image:
        left, top, right, bottom = _secret_box(secret.size, cover.size)
        canvas = Image.new("RGB", cover.size, MID_GREY)
        fitted = secret.resize((right - left, bottom - top), Image.Resampling.LANCZOS)
        canvas.paste(fitted, (left, top))
        readable = canvas.resize(readable_size(self._nets.rnet, cover.size))
        return _run(self._nets.hnet, cover, readable)

    def reveal(self, container: Image.Image, key: str | None) -> Image.Image:
        readable = container.crop((0, 0, *readable_size(self._nets.rnet, container.size)))
        return _run(self._nets.rnet, readable).resize(container.size)

    def secret_part(
        self,
        revealed: Image.Image,
        secret_size: tuple[int, int],
        cover_size: tuple[int, int],
        cropped: Box,
    ) -> Image.Image:
        """What a crop took is mid-grey, like anything else not found."""
        whole = ImageOps.expand(revealed, cropped, MID_GREY)
        whole = whole.resize(cover_size, Image.Resampling.BICUBIC)
        return whole.crop(_secret_box(secret_size, cover_size))


def _secret_box(secret_size: tuple[int, int], cover_size: tuple[int, int]) -> Box:
    """Centred, and as large as fits."""
    scale = min(cover_size[0] / secret_size[0], cover_size[1] / secret_size[1])
    width, height = (max(1, round(side * scale)) for side in secret_size)
    left, top = (cover_size[0] - width) // 2, (cover_size[1] - height) // 2
    return left, top, left + width, top + height


def _run(net: nn.Module, *images: Image.Image) -> Image.Image:
    """Pad, run, crop to the first image's size, and round to 8 bits."""
    width, height = images[0].size
    with inferring(net) as device:
        inputs = [pad_for(net, to_tensor(image).to(device), (width, height)) for image in images]
        return to_images(net(*inputs)[..., :height, :width])[0]
