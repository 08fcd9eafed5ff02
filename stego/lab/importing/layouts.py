"""How the published code of each built-in baseline names and arranges its weights.

A *layout* gives the checkpoint's *key* for each tensor of our nets. Keys are relative to their net,
so they lack whatever prefix a wrapper, `DataParallel` or the checkpoint's own dict has added.
"""

import re
from typing import Literal

import torch
from torch import Tensor

from stego.lab.importing.tensors import Tensors
from stego.lab.nets.base import ModelSettings, Nets
from stego.lab.nets.hidden import HiddenSettings
from stego.lab.nets.hinet import HiNetSettings
from stego.lab.nets.mbrs import MbrsSettings
from stego.lab.nets.unet import LEVELS, UNetSettings

NetName = Literal["hnet", "rnet"]

# `conv_blocks` lists a convolution, a batch norm and a ReLU for each block.
_MODULES_PER_BLOCK = 3


class Layout:
    """The plain layout, in which the keys are our own names. A subclass is a published one."""

    title = "a plain state dict"
    files = "Give one file with both nets, or Hnet's and then Rnet's"
    """Which files the user must give."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings

    @classmethod
    def sizes_in(cls, tensors: Tensors) -> dict[str, object]:
        """Returns the model's settings that a checkpoint's keys and shapes tell."""
        return {}

    def key(self, net: NetName, name: str) -> str:
        """Returns the key of the tensor that our net calls `name`."""
        return name

    def shape(self, key: str, our_shape: torch.Size) -> tuple[int, ...]:
        return tuple(our_shape)

    def is_spare(self, key: str) -> bool:
        """Whether a checkpoint may have this key, though no tensor of ours needs it."""
        return False

    def adapt(self, nets: Nets) -> None:
        """Changes the copied weights, wherever our nets compute in another way."""


class WengLayout(Layout):
    title = "Weng's U-Net"
    files = "netH_*.pth comes first, and netR_*.pth second"

    def key(self, net: NetName, name: str) -> str:
        """Maps Hnet's `down.LEVEL.PLACE.*` and `up.LEVEL.PLACE.*` to the nested levels."""
        if net == "rnet":
            return name
        side, level_text, *rest = name.split(".")
        level = int(level_text)
        if level == 0:
            return f"model.model.{0 if side == 'down' else 3}.{rest[-1]}"
        # The way up follows the way down and the inner level, of which the innermost has less.
        place = int(rest[0])
        if side == "up":
            place += 2 if level == LEVELS - 1 else 4
        return f"model.model.1.model.{'3.model.' * (level - 1)}{place}.{rest[-1]}"


class HiNetLayout(Layout):
    title = "HiNet"
    files = "Give the one file model.pt"

    @classmethod
    def sizes_in(cls, tensors: Tensors) -> dict[str, object]:
        blocks = {match[1] for key in tensors if (match := re.search(r"\binv(\d+)\.", key))}
        return {"blocks": len(blocks)} if blocks else {}

    def key(self, net: NetName, name: str) -> str:
        _, _, block, subnet, *layer, tensor = name.split(".")
        letter = {"phi": "f", "rho": "r", "eta": "y"}[subnet]
        convolution = 5 if layer == ["head"] else int(layer[1]) + 1
        return f"inv{int(block) + 1}.{letter}.conv{convolution}.{tensor}"

    def is_spare(self, key: str) -> bool:
        return "tmp_var" in key  # HiNet's own loader drops these.

    def adapt(self, nets: Nets) -> None:
        """Rearranges the weights for our Haar transform.

        HiNet's channels are four bands of three colours, and ours are three colours of four bands.
        Its horizontal and vertical bands also have the opposite sign.
        """
        order = torch.arange(12).view(4, 3).T.flatten()
        signs = torch.tensor([1.0, -1.0, -1.0, 1.0]).repeat(3)
        for name, tensor in nets.hnet.named_parameters():
            if name.endswith("weight"):
                # Each convolution of a dense net sees the bands first, and then earlier outputs.
                tensor[:, :12] = tensor[:, order] * signs[:, None, None]
            if ".head." in name:
                tensor[:] = tensor[order]
                # Rho gives each band's scale, which does not depend on the band's sign.
                if ".rho." not in name:
                    tensor[signs < 0] *= -1


class HiddenLayout(Layout):
    title = "HiDDeN"
    files = "Give the one file NAME--epoch-N.pyt"

    @classmethod
    def sizes_in(cls, tensors: Tensors) -> dict[str, object]:
        # The discriminator has a layer of the same name, with one output.
        bits = max((bias.numel() for bias in _ending_in("linear.bias", tensors)), default=0)
        return {"bits": bits} if bits else {}

    def key(self, net: NetName, name: str) -> str:
        part, rest = name.split(".", 1)
        if part == "head":
            return f"{'final_layer' if net == 'hnet' else 'linear'}.{rest}"
        block, within = _block_of(rest)
        if part == "mixing":
            return f"after_concat_layer.{within}"
        return f"{'conv_layers' if net == 'hnet' else 'layers'}.{block}.{within}"

    def adapt(self, nets: Nets) -> None:
        # The published decoder estimates each bit, so its even odds lie at a half, and ours at 0.
        nets.rnet.get_parameter("head.bias").sub_(0.5)


class MbrsLayout(Layout):
    title = "MBRS"
    files = "Give the one file EC_N.pth"
    settings: MbrsSettings

    @classmethod
    def sizes_in(cls, tensors: Tensors) -> dict[str, object]:
        """Only the variant with diffusion has a layer whose shape tells the bits."""
        for bias in _ending_in("message_layer.bias", tensors):
            return {"diffusion": True, "bits": bias.numel()}
        return {}

    def key(self, net: NetName, name: str) -> str:
        part, rest = name.split(".", 1)
        match net, part:
            case "hnet", "picture":
                return self._picture_key(rest)
            case "hnet", "message":
                return self._message_key(rest)
            case "hnet", "mixing":
                return f"after_concat_layer.layers.{rest}"
            case "hnet", "head":
                return f"final_layer.{rest}"
            case "hnet", "diffusion":
                return f"message_duplicate_layer.{rest}"
            case "rnet", "diffusion":
                return f"message_layer.{rest}"
        return self._decoder_key(rest)

    def shape(self, key: str, our_shape: torch.Size) -> tuple[int, ...]:
        """The gates' layers are linear in our nets, and 1x1 convolutions in MBRS's."""
        return (*our_shape, 1, 1) if ".se." in key else tuple(our_shape)

    def _picture_key(self, name: str) -> str:
        number, rest = _numbered(name)
        if number == 0:
            return f"image_pre_layer.layers.{rest}"
        return f"image_first_layer.layers.{number - 1}.{_unit_key(rest)}"

    def _message_key(self, name: str) -> str:
        """The message's way is a block, the doublings, one unit, and four more units."""
        number, rest = _numbered(name)
        doublings = self.settings.halvings
        before = "message_pre_layer_" if self.settings.diffusion else "message_pre_layer."
        if number == 0:
            return f"{before}0.layers.{rest}"
        if number <= doublings:
            return f"{before}1.layers.{number - 1}.layers.{rest}"
        if number == doublings + 1:
            return f"{before}2.layers.0.{_unit_key(rest)}"
        return f"message_first_layer.layers.{number - doublings - 2}.{_unit_key(rest)}"

    def _decoder_key(self, name: str) -> str:
        """The decoder is a block, the units, and two blocks. Diffusion puts a unit between."""
        number, rest = _numbered(name)
        last_unit = 1 + 2 * self.settings.halvings
        if number == 0:
            return f"first_layers.0.layers.{rest}"
        if number <= last_unit:
            return f"first_layers.1.layers.{number - 1}.{_unit_key(rest)}"
        if number == last_unit + 1:
            block, within = _block_of(rest)
            return f"{'first_layers.2' if block == 0 else 'final_layer'}.{within}"
        if number == last_unit + 2:
            return f"keep_layers.layers.0.{_unit_key(rest)}"
        return f"final_layer.layers.{rest}"


PUBLISHED: dict[type[ModelSettings], type[Layout]] = {
    UNetSettings: WengLayout,
    HiNetSettings: HiNetLayout,
    HiddenSettings: HiddenLayout,
    MbrsSettings: MbrsLayout,
}


def _ending_in(suffix: str, tensors: Tensors) -> list[Tensor]:
    return [tensor for key, tensor in tensors.items() if f".{key}".endswith(f".{suffix}")]


def _numbered(name: str) -> tuple[int, str]:
    """Splits a name within an `nn.Sequential` into the module's number and the rest."""
    number, rest = name.split(".", 1)
    return int(number), rest


def _block_of(name: str) -> tuple[int, str]:
    """For a name within `conv_blocks`, returns the block's number and the key within the block."""
    number, tensor = _numbered(name)
    block, module = divmod(number, _MODULES_PER_BLOCK)
    return block, f"layers.{module}.{tensor}"


def _unit_key(name: str) -> str:
    """Maps a name within one of MBRS's squeeze-and-excitation units."""
    part, rest = name.split(".", 1)
    if part == "skip":
        return f"downsample.{rest}"
    number, rest = _numbered(rest)
    if part == "gate":
        return f"se.{number + 1}.{rest}"  # Their gate starts with the pooling.
    # Our body has a pair of convolution and batch norm at every second place. Theirs is flat.
    place_in_pair, tensor = _numbered(rest)
    return f"left.{number // 2 * _MODULES_PER_BLOCK + place_in_pair}.{tensor}"
