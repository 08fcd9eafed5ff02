"""The weights file: safetensors, with a description and a checksum in its header."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from stego.config.checking import check_settings
from stego.config.fields import Section
from stego.errors import InputError
from stego.lab.devices import pick_device
from stego.lab.nets.base import AnyModel, Nets, own_nets
from stego.lab.seeding import OwnGenerator, seeded
from stego.registry import MODELS
from stego.system.files import write_atomically
from stego.version import __version__

FORMAT_VERSION = 1

_HEADER_KEY = "stego"
_MAX_HEADER_BYTES = 2**26


class Description(Section):
    version: int = FORMAT_VERSION
    written_by: str = __version__
    model: AnyModel
    step: int
    secret: str | None = None
    """The run's `secret.kind`, if that has pictures of its own."""
    val_loss: dict[str, float] | None = None
    """Only a run's best weights have it. The key is a digest of how it was measured."""
    training: dict[str, Any] | None = None
    """The trainer's state. Only checkpoints have it."""


@dataclass(frozen=True)
class Weights:
    path: Path
    description: Description
    tensors: dict[str, Tensor]

    def under(self, prefix: str) -> dict[str, Tensor]:
        """Returns the tensors whose names start with `prefix`, without it."""
        named = self.tensors.items()
        return {name.removeprefix(prefix): each for name, each in named if name.startswith(prefix)}

    def load_into(self, nets: Nets, prefix: str = "") -> None:
        expected, stored = nets.state_dict(keep_vars=True), net_tensors(self.under(prefix))
        for name in sorted(expected.keys() | stored.keys()):
            have, want = (
                tuple(s[name].shape) if name in s else "absent" for s in (stored, expected)
            )
            if have != want:
                raise InputError(
                    f"{self.path} does not fit these nets: {name} is {have} in the file "
                    f"and {want} in the nets"
                )
        first_names: dict[int, str] = {}
        for name, tensor in expected.items():
            first = first_names.setdefault(id(tensor), name)
            if first != name and not torch.equal(stored[first], stored[name]):
                raise InputError(
                    f"{self.path} does not fit these nets: they share {first} and {name}, "
                    "which differ in the file; pass nets that keep them apart"
                )
        nets.load_state_dict(stored)


def snapshot(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Copies that training cannot change, and that safetensors takes: not channels-last or tied."""
    return {
        name: tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in tensors.items()
    }


def write_weights(
    path: Path, description: Description, tensors: dict[str, Tensor], *, replace: bool = True
) -> None:
    """Writes tensors that come from `snapshot`."""
    # Only at the top: a plug-in's setting may be null where its default is not.
    fields = description.model_dump(mode="json").items()
    header = {name: value for name, value in fields if value is not None}
    header["checksum"] = _checksum(header, tensors)
    write_atomically(
        path, safetensors.torch.save(tensors, {_HEADER_KEY: json.dumps(header)}), replace=replace
    )


def net_tensors(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Picks Hnet's and Rnet's tensors, without those that only training needs."""
    return {name: each for name, each in tensors.items() if name.startswith(("hnet.", "rnet."))}


def read_weights(path: Path) -> Weights:
    try:
        # Not `safe_open`, which takes only names in UTF-8.
        with path.open("rb") as file:
            length = min(int.from_bytes(file.read(8), "little"), _MAX_HEADER_BYTES)
            header = json.loads(json.loads(file.read(length))["__metadata__"][_HEADER_KEY])
            is_newer = header["version"] > FORMAT_VERSION
            file.seek(0)
            tensors = safetensors.torch.load(file.read())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except (SafetensorError, KeyError, TypeError, ValueError, RecursionError):
        raise InputError(
            f"{path} is not a stego model, or is cut short; "
            "give a run folder or a .safetensors file that stego wrote"
        ) from None
    if is_newer:
        raise InputError(
            f"{path} has format version {header['version']}, and this stego reads up to "
            f"{FORMAT_VERSION}; upgrade stego"
        )
    if header.pop("checksum", None) != _checksum(header, tensors):
        raise InputError(f"{path} is damaged: its checksum does not match; use another copy")
    return Weights(path, check_settings(Description, header, str(path)), tensors)


class LoadedNets(NamedTuple):
    nets: Nets
    sha256: str
    """The digest of the weights file."""
    description: Description
    """What a new file of these nets would say, without the trainer's state."""


def load_nets(
    path: Path,
    device: str,
    hnet: nn.Module | None = None,
    rnet: nn.Module | None = None,
    kind: str | None = None,
) -> LoadedNets:
    """Loads a file's tensors into the nets that it describes, or into the caller's own.

    With a `kind`, the stored sizes and tensors go into nets of that `model.kind` instead.
    """
    target, weights = pick_device(device), read_weights(path)
    nets = own_nets(hnet, rnet)
    settings = weights.description.model
    if kind:
        settings = MODELS[kind](**settings.model_dump(exclude={"kind"}))
    if nets is None:
        # Building draws initial weights, which must not disturb the caller's random numbers.
        with seeded(0) if hasattr(settings, "plugin") else OwnGenerator(0):
            nets = settings.build()
    weights.load_into(nets)
    with weights.path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    stored = weights.description
    description = Description(model=settings, step=stored.step, secret=stored.secret)
    return LoadedNets(nets.to(target).eval(), sha256, description)


def _checksum(header: dict[str, Any], tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
