"""Finds the layout that a checkpoint has, and loads it, or says how the nearest one differs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, get_args

import torch
from pydantic import ValidationError

from stego.errors import InputError
from stego.lab.importing.layouts import PUBLISHED, Layout, NetName
from stego.lab.importing.tensors import Tensors, read_tensors
from stego.lab.nets.base import ModelSettings, Nets
from stego.lab.runtime.weights import Description, Weights

_DIFFERENCES_SHOWN = 4
# Old files lack this tensor of a batch norm, and no result depends on it.
_BATCH_COUNT = "num_batches_tracked"


class _Checkpoint(NamedTuple):
    path: Path
    tensors: Tensors


class _Comparison:
    """Looks for a layout's keys in the checkpoints: Hnet's in the first, and Rnet's in the last."""

    def __init__(self, layout: Layout, nets: Nets, checkpoints: Sequence[_Checkpoint]) -> None:
        self.layout = layout
        self.found: Tensors = {}
        """The checkpoints' tensors that fit, by our names and in our shapes."""
        self.differences: dict[str, Path] = {}
        """What does not fit, in words, and in which file."""
        self.prefixes: dict[NetName, str] = {}
        self.nets = nets
        for net, checkpoint in zip(
            get_args(NetName), (checkpoints[0], checkpoints[-1]), strict=True
        ):
            self._compare(net, nets.get_submodule(net).state_dict(), checkpoint)

    @property
    def likeness(self) -> float:
        return len(self.found) / max(1, len(self.found) + len(self.differences))

    def _compare(self, net: NetName, ours: Tensors, checkpoint: _Checkpoint) -> None:
        names = {self.layout.key(net, name): name for name in ours}
        if not names:
            return
        prefix = self.prefixes[net] = _prefix_of(net, set(names), checkpoint)
        unused = {key: x for key, x in checkpoint.tensors.items() if key.startswith(prefix)}
        for key, name in names.items():
            tensor = unused.pop(prefix + key, None)
            shape = self.layout.shape(key, ours[name].shape)
            if tensor is None:
                if not key.endswith(_BATCH_COUNT):
                    self.differences[f"it has no {prefix}{key}"] = checkpoint.path
            elif tensor.shape != shape:
                shapes = f"{tuple(tensor.shape)}, not {shape}"
                self.differences[f"{prefix}{key} is {shapes}"] = checkpoint.path
            else:
                self.found[f"{net}.{name}"] = tensor.reshape(ours[name].shape)
        for key in unused:
            if not self.layout.is_spare(key):
                self.differences[f"it also has {key}"] = checkpoint.path


def import_nets(paths: Sequence[Path], settings: ModelSettings | None) -> tuple[Nets, Layout]:
    """Loads one or two checkpoints. Without `settings`, they must have a published layout."""
    checkpoints = [_Checkpoint(path, read_tensors(path)) for path in paths]
    comparisons = []
    if settings:
        nets = settings.build()
        # No published layout has several secrets.
        published = PUBLISHED.get(type(settings)) if nets.contracts[1].secrets == 1 else None
        for layout_class in filter(None, [published, Layout]):
            comparisons.append(_Comparison(layout_class(settings), nets, checkpoints))
    else:
        for layout in _published_layouts(checkpoints[-1].tensors):
            with torch.device("meta"):  # Only the shapes matter so far.
                comparisons.append(_Comparison(layout, layout.settings.build(), checkpoints))
    nearest = max(comparisons, key=lambda comparison: comparison.likeness)
    if nearest.differences:
        raise _refusal(nearest, has_settings=settings is not None)

    layout = nearest.layout
    if len(paths) == 1 and nearest.prefixes.get("hnet") == nearest.prefixes.get("rnet"):
        _check_nets_share_weights(nearest, paths[0])
    for name, tensor in nearest.found.items():
        if not tensor.isfinite().all():
            path = paths[0] if name.startswith("hnet.") else paths[-1]
            raise InputError(f"{path}: {name} is not finite; use a checkpoint from before the NaN")
    if not settings:
        nets = layout.settings.build()
    description = Description(model=layout.settings, step=0)
    Weights(paths[-1], description, nets.state_dict() | nearest.found).load_into(nets)
    with torch.no_grad():
        layout.adapt(nets)
    return nets, layout


def _check_nets_share_weights(comparison: _Comparison, path: Path) -> None:
    """Two nets may be loaded from the same tensors only if they are one net, as HiNet's are."""
    hnet, rnet = (set(net.parameters()) for net in (comparison.nets.hnet, comparison.nets.rnet))
    if hnet != rnet:
        raise InputError(f"{path} has the weights of only one net; give the other's file too")


def _published_layouts(tensors: Tensors) -> Iterator[Layout]:
    for settings_class, layout_class in PUBLISHED.items():
        try:
            settings = settings_class.model_validate(layout_class.sizes_in(tensors))
        except ValidationError:  # The sizes are past our limits, and will show as differences.
            settings = settings_class.model_validate({})
        yield layout_class(settings)


def _prefix_of(net: NetName, keys: set[str], checkpoint: _Checkpoint) -> str:
    """Returns the prefix under which a checkpoint has the most of a net's keys."""
    counts = Counter[str]()
    for stored_key in checkpoint.tensors:
        starts = [0, *(place + 1 for place, letter in enumerate(stored_key) if letter == ".")]
        counts.update(stored_key[:start] for start in starts if stored_key[start:] in keys)
    most = max(counts.values(), default=0)
    prefixes = [prefix for prefix, count in counts.items() if count == most] or [""]
    # Both nets may have the same keys, or share their weights.
    prefixes = [prefix for prefix in prefixes if f".{prefix}".endswith(f".{net}.")] or prefixes
    if len(prefixes) > 1 and most >= sum(not key.endswith(_BATCH_COUNT) for key in keys):
        raise InputError(
            f"{checkpoint.path} has the keys of {net} twice, under {prefixes[0]!r} and "
            f"{prefixes[1]!r}; save each net's state dict in a file of its own"
        )
    return prefixes[0]


def _refusal(nearest: _Comparison, has_settings: bool) -> InputError:
    differences = list(nearest.differences)
    listing = "; ".join(differences[:_DIFFERENCES_SHOWN])
    if len(differences) > _DIFFERENCES_SHOWN:
        listing += f"; and {len(differences) - _DIFFERENCES_SHOWN:,} more keys differ"
    path, layout = nearest.differences[differences[0]], nearest.layout
    if has_settings:
        problem = f"does not fit the settings' nets as {layout.title}"
        way_out = "Check the settings under model"
    else:
        problem = f"has no known layout. The nearest is {layout.title}"
        way_out = "For other nets, name their settings with --config"
    return InputError(f"{path} {problem}: {listing}. {layout.files}. {way_out}")
