"""A trained pair of nets, and opening one."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import torch
from PIL import Image
from torch import nn

from stego.bundled import DEFAULT_MODEL, shipped_weights
from stego.codec.lattice import LatticeCoder
from stego.codec.plain import PlainCoder
from stego.codec.strengths import DEFAULT_STRENGTH
from stego.devices import pick_device
from stego.errors import InputError, NothingFound
from stego.images.pixels import as_shown, normalised
from stego.models.custom import own_nets
from stego.models.lattice.nets import LatticeHnet, LatticeRnet
from stego.models.nets import Nets
from stego.weights import find_weights, read_weights


class Model:
    """A trained Hnet and Rnet. Get one from `stego.load`."""

    def __init__(
        self, nets: Nets, sha256: str | None = None, forerunners: Sequence["Model"] = ()
    ) -> None:
        self.hnet = nets.hnet
        self.rnet = nets.rnet
        self.sha256 = sha256
        self.coder: LatticeCoder | PlainCoder = (
            LatticeCoder(nets.hnet, nets.rnet)
            if isinstance(nets.hnet, LatticeHnet) and isinstance(nets.rnet, LatticeRnet)
            else PlainCoder(nets)
        )
        self._forerunners = forerunners

    def hide(
        self,
        cover: Image.Image,
        secret: Image.Image,
        strength: str = DEFAULT_STRENGTH,
        key: str | None = None,
    ) -> Image.Image:
        """The container: the cover, upright, with its size, transparency and colour profile."""
        self.coder.check(strength, key)
        cover, secret = _checked(cover, "cover"), as_shown(_checked(secret, "secret"))
        container = self.coder.hide(cover, secret, strength, key)
        if cover.mode == "RGBA":
            container.putalpha(cover.getchannel("A"))
        container.info = cover.info
        return container

    def reveal(self, container: Image.Image, key: str | None = None) -> Image.Image:
        """The secret. A model that can tell raises `NothingFound` if there is none."""
        self.coder.check(DEFAULT_STRENGTH, key)
        container = _checked(container, "container")
        for model in self._forerunners:
            with suppress(NothingFound):
                return model.coder.reveal(container, key)
        return self.coder.reveal(container, key)


def load(
    model: str | os.PathLike[str],
    *,
    device: str = "auto",
    hnet: nn.Module | None = None,
    rnet: nn.Module | None = None,
) -> Model:
    """Open a shipped model, a run folder (its best weights), a weights file or a checkpoint.

    For nets of your own, pass new instances as `hnet` and `rnet`: they receive the weights.
    """
    target = pick_device(device)
    *older, newest = shipped_weights(model) or [find_weights(Path(model).expanduser())]
    forerunners = [load(path, device=device) for path in older]
    weights = read_weights(newest)
    nets = own_nets(hnet, rnet)
    if nets is None:
        # Building draws initial weights, which must not disturb the caller's random numbers.
        with torch.random.fork_rng(devices=[]):
            nets = weights.description.model.build()
    weights.load_into(nets)
    with weights.path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return Model(nets.to(target).eval(), sha256, forerunners)


def hide(
    cover: Image.Image,
    secret: Image.Image,
    strength: str = DEFAULT_STRENGTH,
    key: str | None = None,
    *,
    model: str | os.PathLike[str] = DEFAULT_MODEL,
) -> Image.Image:
    """Load `model` and hide with it."""
    return load(model).hide(cover, secret, strength, key)


def reveal(
    container: Image.Image, key: str | None = None, *, model: str | os.PathLike[str] | None = None
) -> Image.Image:
    """Load `model` and reveal with it. Without one, every shipped model is tried."""
    return load(DEFAULT_MODEL if model is None else model).reveal(container, key)


def _checked(image: Image.Image, role: str) -> Image.Image:
    if not isinstance(image, Image.Image):
        raise InputError(f"the {role} must be a PIL image, not a {type(image).__name__}")
    if 0 in image.size:
        raise InputError(f"the {role} has no pixels")
    try:
        return normalised(image)
    except OSError as error:  # Pillow decodes a file only when its pixels are needed.
        raise InputError(f"cannot read the {role}: {error}") from None
