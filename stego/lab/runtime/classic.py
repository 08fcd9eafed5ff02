"""Reading the checkpoints of Weng's PyTorch-Deep-Image-Steganography into the `unet` nets."""

import warnings
from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from stego.errors import InputError
from stego.lab.nets.base import Nets
from stego.lab.nets.unet import LEVELS, UNetSettings


def read_classic(hnet_path: Path, rnet_path: Path) -> Nets:
    nets = UNetSettings().build()
    _load(nets.hnet, hnet_path, _classic_hnet_name, "U-Net (netH_*.pth comes first)")
    _load(nets.rnet, rnet_path, str, "reveal net (netR_*.pth comes second)")
    return nets


def _classic_hnet_name(name: str) -> str:
    """Maps our `down.LEVEL.PLACE.*` and `up.LEVEL.PLACE.*` to the classic nested levels."""
    side, level_text, *rest = name.split(".")
    level = int(level_text)
    if level == 0:
        return f"model.model.{0 if side == 'down' else 3}.{rest[-1]}"
    # The way up follows the way down and the inner level, of which the innermost has less.
    offset = 0 if side == "down" else 2 if level == LEVELS - 1 else 4
    return f"model.model.1.model.{'3.model.' * (level - 1)}{int(rest[0]) + offset}.{rest[-1]}"


def _load(net: nn.Module, path: Path, classic_name: Callable[[str], str], what: str) -> None:
    stored = _state_dict(path)
    for name, tensor in net.state_dict().items():
        key = classic_name(name)
        found = stored.pop(key, None)
        if name.endswith("num_batches_tracked"):  # Old files lack it, and nothing depends on it.
            continue
        if not isinstance(found, Tensor):
            raise InputError(f"{path} is not the classic {what}: it has no {key}")
        if found.shape != tensor.shape:
            shapes = f"{tuple(found.shape)}, not {tuple(tensor.shape)}"
            raise InputError(f"{path} is not the classic {what}: {key} is {shapes}")
        if not found.isfinite().all():
            raise InputError(f"{path}: {key} is not finite; use a checkpoint from before the NaN")
        tensor.copy_(found.detach())
    if stored:
        raise InputError(f"{path} is not the classic {what}: it also has {next(iter(stored))}")


def _state_dict(path: Path) -> dict[str, object]:
    try:
        with warnings.catch_warnings(action="ignore"):
            stored = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except MemoryError:
        raise
    except Exception:  # Unpickling a foreign file raises many kinds.
        stored = None
    if not isinstance(stored, Mapping):
        raise InputError(
            f"{path} is not a whole PyTorch state dict, or holds objects that could run code; "
            "save it with torch.save(net.state_dict(), ...)"
        )
    inner = stored.get("state_dict")
    tensors = inner if isinstance(inner, Mapping) else stored
    return {str(name).removeprefix("module."): tensor for name, tensor in tensors.items()}
