"""The torch side of a model: its settings, its two nets, and the stages that a scheme calls."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from stego.config.fields import ByKind, Part
from stego.errors import InputError
from stego.images.geometry import Size, padded_size
from stego.lab.tensors import described, with_mps_fallback
from stego.registry import MODELS
from stego.runtime.contract import Contract, contract_of


class Axis(NamedTuple):
    """An axis whose length is free."""

    name: str
    example: int
    """The length to trace with: above 1, and unlike the others, which would be taken for it."""


class Input:
    def __init__(self, *shape: int | Axis, dtype: torch.dtype = torch.float32) -> None:
        self.shape, self.dtype = shape, dtype


class Stage(NamedTuple):
    """A pure function of tensors. Torch calls it, and ONNX Runtime runs its exported graph."""

    function: Callable[..., Tensor | tuple[Tensor, ...]]
    inputs: dict[str, Input]
    outputs: list[str]


BATCH = Axis("batch", 2)


def images_for(contract: Contract, batch: int | Axis = BATCH, stacked: int = 1) -> Input:
    """Describes the pictures that a net takes, of which so many are `stacked` as channels."""
    if contract.fixed_side:
        return Input(batch, 3 * stacked, contract.fixed_side, contract.fixed_side)
    side, multiple = max(256, contract.min_side), contract.size_multiple
    height, width = padded_size((side, side + max(128, multiple)), multiple)
    return Input(batch, 3 * stacked, Axis("height", height), Axis("width", width))


class Net(nn.Module):
    """A net that declares its contract, and may offer stages to a scheme of its own."""

    def __init__(self, contract: Contract) -> None:
        super().__init__()
        self.contract = contract
        self.bits = contract.bits  # The manual promises this of every Rnet of bits.

    def draw(self, count: int, size: Size, device: torch.device) -> dict[str, Any]:
        """Returns keyword arguments for `forward` on a training batch of `count` pictures.

        It runs on the host before the pass, so it may do what a compiled graph cannot.
        """
        return {}

    def stages(self) -> dict[str, Stage]:
        """Returns its stages by name. One called `hnet` or `rnet` is used in place of `forward`."""
        return {}

    def constants(self) -> dict[str, Any]:
        """Returns what its scheme must know of it, as values that JSON can hold."""
        return {}


class Nets(nn.Module):
    """`hnet(covers, secrets)` gives containers, and `rnet(images)` gives secrets."""

    def __init__(self, hnet: nn.Module, rnet: nn.Module) -> None:
        super().__init__()
        self.hnet = hnet
        self.rnet = rnet

    @property
    def contracts(self) -> tuple[Contract, Contract]:
        hnet, rnet = contract_of(self.hnet), contract_of(self.rnet)
        if hnet.format == rnet.format:
            return hnet, rnet
        return replace(hnet, format=None), replace(rnet, format=None)

    @property
    def size_multiple(self) -> int:
        return math.lcm(*(contract.size_multiple for contract in self.contracts))

    def stages(self) -> dict[str, Stage]:
        hnet, rnet = self.contracts
        secrets = Input(BATCH, rnet.bits) if rnet.bits else images_for(hnet, stacked=rnet.secrets)
        hiding = {"covers": images_for(hnet), "secrets": secrets}
        revealing, revealed = {"images": images_for(rnet)}, "logits" if rnet.bits else "revealed"
        return {
            "hnet": Stage(partial(_output_of, self.hnet), hiding, ["containers"]),
            "rnet": Stage(partial(_output_of, self.rnet), revealing, [revealed]),
            **{name: stage for net in self._family() for name, stage in net.stages().items()},
        }

    def constants(self) -> dict[str, Any]:
        return {name: value for net in self._family() for name, value in net.constants().items()}

    def _family(self) -> list[Net]:
        return [cast(Net, net) for net in (self.hnet, self.rnet) if self.contracts[0].format]


class ModelSettings(Part):
    may_skip_parameters: ClassVar[bool] = False
    """Whether a step may leave some weights without a gradient, which costs several GPUs time."""

    @abstractmethod
    def build(self) -> Nets: ...


AnyModel = Annotated[ModelSettings, ByKind(MODELS, "lattice")]


class CustomSettings(ModelSettings):
    may_skip_parameters = True

    kind: Literal["custom"] = "custom"
    """Your own nets. `stego.fit` sets this when it is given them."""

    def build(self) -> Nets:
        raise InputError(
            "model.kind is custom, so only your own code can build these nets: "
            "pass hnet and rnet to stego.fit or stego.load in Python"
        )


def own_nets(hnet: nn.Module | None, rnet: nn.Module | None) -> Nets | None:
    """Returns the pair that a caller passed, or None if it passed neither."""
    if hnet is None and rnet is None:
        return None
    if not isinstance(hnet, nn.Module) or not isinstance(rnet, nn.Module):
        raise InputError("pass both hnet and rnet, each an instance of torch.nn.Module")
    return Nets(hnet, rnet)


def output_and_terms(result: Any) -> tuple[Tensor, dict[str, Tensor]]:
    """Splits what a net returns: its output, or that and a dict of loss terms of its own."""
    match result:
        case Tensor():
            return result, {}
        case (Tensor() as output, dict(terms)) if all(map(torch.is_tensor, terms.values())):
            return output, {name: term.float().mean() for name, term in terms.items()}
    raise InputError(
        f"a net should return a tensor, or one and a dict of loss terms, not {described(result)}"
    )


def _output_of(net: nn.Module, *inputs: Tensor) -> Tensor:
    return output_and_terms(net(*inputs))[0]


def scaled(images: Tensor, size: tuple[int, ...]) -> Tensor:
    """Scales a batch to a height and width, as Pillow's bicubic filter does."""
    if images.shape[-2:] == size:
        return images
    resize = partial(functional.interpolate, size=size, mode="bicubic", antialias=True)
    return with_mps_fallback(resize, images)


def at_fixed_size(contract: Contract, images: Tensor) -> Tensor:
    return scaled(images, (contract.fixed_side,) * 2) if contract.fixed_side else images


def padded(contract: Contract, images: Tensor) -> Tensor:
    """Pads a batch at the right and the bottom, so that the nets' blocks stay on JPEG's grid."""
    below, right = (-side % contract.size_multiple for side in images.shape[-2:])
    return functional.pad(images, (0, right, 0, below), "replicate") if below or right else images


def count_parameters(net: nn.Module) -> int:
    return sum(parameter.numel() for parameter in net.parameters())


@contextmanager
def keeping_buffers(net: nn.Module) -> Iterator[None]:
    """Undoes what trial passes do to a net's buffers, such as batch norm's statistics."""
    copies = {name: buffer.clone() for name, buffer in net.named_buffers()}
    yield
    for name, buffer in net.named_buffers():
        if name in copies and buffer.shape == copies[name].shape:
            buffer.detach().copy_(copies[name])


@contextmanager
def evaluating(net: nn.Module) -> Iterator[None]:
    """Turns gradients off and freezes batch norm, and puts each module's mode back afterwards."""
    training = [module for module in net.modules() if module.training]
    if training:
        net.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for module in training:
            module.training = True
