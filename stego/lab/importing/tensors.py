"""The tensors of a checkpoint that another program has saved. Reading one runs no code."""

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from stego.errors import InputError

Tensors = dict[str, Tensor]

# Checkpoints wrap a state dict once or twice. The limit ends a file whose mappings hold each other.
_MAX_NESTING = 4


def read_tensors(path: Path) -> Tensors:
    """Returns a file's tensors, each named by the keys that lead to it, joined by dots."""
    stored: object
    try:
        if path.suffix.lower() == ".safetensors":
            stored = safetensors.torch.load(path.read_bytes())
        else:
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
    return dict(_named_tensors(stored, _MAX_NESTING, visited=set()))


def _named_tensors(
    mapping: Mapping[object, object], depth_left: int, visited: set[int]
) -> Iterator[tuple[str, Tensor]]:
    visited.add(id(mapping))
    for key, value in mapping.items():
        if isinstance(value, Tensor) and _holds_plain_numbers(value):
            yield str(key), value.detach()
        elif isinstance(value, Mapping) and depth_left and id(value) not in visited:
            for name, tensor in _named_tensors(value, depth_left - 1, visited):
                yield f"{key}.{name}", tensor


def _holds_plain_numbers(tensor: Tensor) -> bool:
    return tensor.layout == torch.strided and not (tensor.is_meta or tensor.is_quantized)
