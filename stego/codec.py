"""The one inference path. Hiding, revealing, validation and evaluation all go through it."""

import hashlib
import os
from pathlib import Path

import torch
from PIL import Image
from torch import nn

from stego.devices import pick_device
from stego.errors import InputError
from stego.images import MID_GREY, Box, to_rgb
from stego.models.custom import own_nets
from stego.models.nets import Nets, evaluating, pad_for, readable_size
from stego.tensors import to_images, to_tensor
from stego.weights import find_weights, read_weights

DEFAULT_STRENGTH = "normal"


class Model:
    """A trained Hnet and Rnet. Get one from `stego.load`."""

    def __init__(self, nets: Nets, sha256: str | None = None) -> None:
        self.hnet = nets.hnet
        self.rnet = nets.rnet
        self.sha256 = sha256

    def hide(
        self,
        cover: Image.Image,
        secret: Image.Image,
        strength: str = DEFAULT_STRENGTH,
        key: str | None = None,
    ) -> Image.Image:
        """The container: the cover, at its own size, with the secret in it.

        The secret is scaled to fit the cover, in its own proportions, on mid-grey.
        """
        check_options(strength, key)
        cover, secret = _as_rgb(cover, "cover"), _as_rgb(secret, "secret")
        left, top, right, bottom = secret_box(secret.size, cover.size)
        canvas = Image.new("RGB", cover.size, MID_GREY)
        fitted = secret.resize((right - left, bottom - top), Image.Resampling.LANCZOS)
        canvas.paste(fitted, (left, top))
        return _run(self.hnet, cover, canvas.resize(readable_size(self.rnet, cover.size)))

    def reveal(self, container: Image.Image, key: str | None = None) -> Image.Image:
        """The secret, at the container's size."""
        check_options(DEFAULT_STRENGTH, key)
        container = _as_rgb(container, "container")
        readable = container.crop((0, 0, *readable_size(self.rnet, container.size)))
        return _run(self.rnet, readable).resize(container.size)


def load(
    model: str | os.PathLike[str],
    *,
    device: str = "auto",
    hnet: nn.Module | None = None,
    rnet: nn.Module | None = None,
) -> Model:
    """Open a run folder (its best weights), a weights file or a training checkpoint.

    For nets of your own, pass new instances as `hnet` and `rnet`: they receive the weights.
    """
    target = pick_device(device)
    weights = read_weights(find_weights(Path(model).expanduser()))
    nets = own_nets(hnet, rnet)
    if nets is None:
        # Building draws initial weights, which must not disturb the caller's random numbers.
        with torch.random.fork_rng(devices=[]):
            nets = weights.description.model.build()
    weights.load_into(nets)
    with weights.path.open("rb") as file:
        return Model(nets.to(target).eval(), hashlib.file_digest(file, "sha256").hexdigest())


def hide(
    cover: Image.Image,
    secret: Image.Image,
    strength: str = DEFAULT_STRENGTH,
    key: str | None = None,
    *,
    model: str | os.PathLike[str],
) -> Image.Image:
    """Load `model` and hide with it."""
    return load(model).hide(cover, secret, strength, key)


def reveal(
    container: Image.Image, key: str | None = None, *, model: str | os.PathLike[str]
) -> Image.Image:
    """Load `model` and reveal with it."""
    return load(model).reveal(container, key)


def check_options(strength: str, key: str | None) -> None:
    """Refuse what the nets cannot honour. Ignoring a key would leave a secret open to all."""
    if strength != DEFAULT_STRENGTH:
        raise InputError(f"this model has one strength, {DEFAULT_STRENGTH}; drop {strength!r}")
    if key is not None:
        raise InputError("this model takes no key; give none, and unset STEGO_KEY if it is set")


def secret_box(secret_size: tuple[int, int], cover_size: tuple[int, int]) -> Box:
    """Where a secret lies in the revealed picture: centred, and as large as fits."""
    scale = min(cover_size[0] / secret_size[0], cover_size[1] / secret_size[1])
    width, height = (max(1, round(side * scale)) for side in secret_size)
    left, top = (cover_size[0] - width) // 2, (cover_size[1] - height) // 2
    return left, top, left + width, top + height


def _as_rgb(image: Image.Image, role: str) -> Image.Image:
    if not isinstance(image, Image.Image):
        raise InputError(f"the {role} must be a PIL image, not a {type(image).__name__}")
    if 0 in image.size:
        raise InputError(f"the {role} has no pixels")
    return to_rgb(image)


def _run(net: nn.Module, *images: Image.Image) -> Image.Image:
    """Pad, run in fp32, crop to the first image's size, and round to 8 bits."""
    width, height = images[0].size
    device = next((parameter.device for parameter in net.parameters()), torch.device("cpu"))
    inputs = [pad_for(net, to_tensor(image).to(device), (width, height)) for image in images]
    with evaluating(net), torch.autocast(device.type, enabled=False):
        return to_images(net(*inputs)[..., :height, :width])[0]
