"""Checkpoints: a weights file that also holds the optimizers, the scaler and the progress."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from stego.errors import InputError
from stego.models import ModelSettings
from stego.terminal import remark
from stego.training.progress import Progress
from stego.training.step import Step
from stego.weights import Description, Weights, read_weights, write_weights

KEPT = 3

_NAME = re.compile(r"step_(\d+)\.safetensors")


def save_checkpoint(folder: Path, model: ModelSettings, step: Step, progress: Progress) -> None:
    tensors = dict(step.nets.state_dict())
    for net, optimizer in step.optimizers.items():
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer.{net}.{index}.{key}": value for key, value in state.items()}
    training = {"progress": progress.model_dump(), "scaler": step.precision.scaler.state_dict()}
    description = Description(model=model, step=progress.step, training=training)
    write_weights(folder / f"step_{progress.step:08}.safetensors", description, tensors)
    # Later ones can only be damaged files that resuming passed over.
    for path in [path for at, path in _newest_first(folder) if at <= progress.step][KEPT:]:
        path.unlink()


def newest_checkpoint(folder: Path) -> Weights | None:
    """The newest checkpoint that is whole, or None if the run has not written any."""
    paths = [path for _, path in _newest_first(folder)]
    for path in paths:
        try:
            return read_weights(path)
        except InputError as error:
            if path == paths[-1]:
                raise
            remark(f"Falling back to an earlier checkpoint: {error}")
    return None


def restore(checkpoint: Weights, step: Step) -> Progress:
    training = checkpoint.description.training
    if training is None:
        raise InputError(f"{checkpoint.path} holds weights only, so training cannot resume from it")
    checkpoint.load_into(step.nets)
    for net, optimizer in step.optimizers.items():
        state: dict[int, dict[str, Any]] = defaultdict(dict)
        for name, tensor in checkpoint.tensors.items():
            if name.startswith(f"optimizer.{net}."):
                _, _, index, key = name.split(".")
                state[int(index)][key] = tensor
        # Rates and betas stay as the present settings have them.
        optimizer.load_state_dict({**optimizer.state_dict(), "state": dict(state)})
    # Empty if the run was not in fp16 until now.
    if training["scaler"]:
        step.precision.scaler.load_state_dict(training["scaler"])
    return Progress.model_validate(training["progress"])


def _newest_first(folder: Path) -> list[tuple[int, Path]]:
    matches = ((_NAME.fullmatch(path.name), path) for path in folder.iterdir())
    return sorted(((int(match[1]), path) for match, path in matches if match), reverse=True)
