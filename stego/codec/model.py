"""A trained pair of nets, and opening one."""

import hashlib
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PIL import Image
from torch import nn

from stego.bundled import MESSAGE_MODEL, PICTURE_MODEL, shipped_weights
from stego.codec.base import Codec, Coder, Secret, reveal_with
from stego.codec.lattice import LatticeCoder
from stego.codec.message import MessageCoder
from stego.codec.plain import PlainCoder
from stego.codec.plain_bits import PlainBitCoder
from stego.codec.running import run_on_pictures
from stego.codec.strengths import DEFAULT_STRENGTH
from stego.devices import pick_device
from stego.models.custom import own_nets
from stego.models.lattice.nets import LatticeHnet, LatticeRnet
from stego.models.message.nets import MessageHnet, MessageRnet
from stego.models.nets import Nets, size_multiple
from stego.seeding import seeded
from stego.weights import find_weights, read_weights


class Model(Codec):
    """A trained Hnet and Rnet. Get one from `stego.load`."""

    def __init__(
        self, nets: Nets, sha256: str | None = None, forerunners: Sequence["Model"] = ()
    ) -> None:
        super().__init__(_coder_for(nets), forerunners)
        self.hnet = nets.hnet
        self.rnet = nets.rnet
        self.sha256 = sha256


def _coder_for(nets: Nets) -> Coder:
    hnet, rnet = nets.hnet, nets.rnet
    if isinstance(hnet, LatticeHnet) and isinstance(rnet, LatticeRnet):
        return LatticeCoder(hnet, rnet)
    if isinstance(hnet, MessageHnet) and isinstance(rnet, MessageRnet):
        return MessageCoder(hnet, rnet)
    if nets.bits:
        return PlainBitCoder(nets)
    hide, reveal = (partial(run_on_pictures, net) for net in (hnet, rnet))
    return PlainCoder(hide, reveal, size_multiple(rnet))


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
        with seeded(0):
            nets = weights.description.model.build()
    weights.load_into(nets)
    with weights.path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return Model(nets.to(target).eval(), sha256, forerunners)


def hide(
    cover: Image.Image,
    secret: Secret,
    strength: str = DEFAULT_STRENGTH,
    key: str | None = None,
    *,
    model: str | os.PathLike[str] | None = None,
) -> Image.Image:
    """Load `model` and hide with it. Without one, the shipped model for the secret's kind."""
    return load(shipped_for(secret) if model is None else model).hide(cover, secret, strength, key)


def reveal(
    container: Image.Image, key: str | None = None, *, model: str | os.PathLike[str] | None = None
) -> Secret:
    """Load `model` and reveal with it. Without one, every shipped model is tried."""
    return reveal_with(load_for_revealing(model), container, key)


def shipped_for(secret: Secret) -> str:
    return MESSAGE_MODEL if isinstance(secret, str) else PICTURE_MODEL


def load_for_revealing(model: str | os.PathLike[str] | None, device: str = "auto") -> list[Model]:
    # Texts first: a picture outlasts a text that is hidden over it, but not the other way round.
    names = [MESSAGE_MODEL, PICTURE_MODEL] if model is None else [model]
    return [load(name, device=device) for name in names]
