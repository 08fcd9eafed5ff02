"""Whether a pair of nets suits a run's settings, and keeps its own contract."""

from typing import Any

import torch

from stego.errors import InputError
from stego.models.nets import Nets, at_fixed_size, evaluating, output_and_terms
from stego.registry import TASKS
from stego.tasks.base import Task
from stego.training.settings import Settings

_OWN_TERMS = ("h", "r", "sum", "scale", "fooling", "adversary")


def check_nets(nets: Nets, task: Task[Any], settings: Settings, device: torch.device) -> None:
    if (sampled := settings.secret.tasks) and task.coder.task not in sampled:
        raise InputError(
            f"secret.kind is {settings.secret.kind}, but these nets (model.kind "
            f"{settings.model.kind}) hide {task.coder.task}; set secret.kind to "
            f"{task.default_sampler}, or {TASKS[sampled[0]].nets_remedy}"
        )
    _check_sizes(nets, settings)
    names = [*_OWN_TERMS, *(name for contract in nets.contracts for name in contract.loss_terms)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"the loss term {twice[0]!r} is logged already; give it another name")
    _check_outputs(nets, task, settings.data.image_size, device)
    if not any(parameter.requires_grad for parameter in nets.parameters()):
        raise InputError("neither hnet nor rnet has a parameter to train")


def _check_sizes(nets: Nets, settings: Settings) -> None:
    hnet = nets.contracts[0]
    for step, size, _ in settings.data.shapes:
        key = f"data.progressive's image_size at step {step}" if step else "data.image_size"
        for is_wrong, wanted in [
            (size != (hnet.fixed_side or size), hnet.fixed_side),
            (size % nets.size_multiple != 0, f"a multiple of {nets.size_multiple}"),
            (size < hnet.min_side, f"at least {hnet.min_side}"),
        ]:
            if is_wrong:
                raise InputError(f"{key} should be {wanted} for these nets, not {size}")


def _check_outputs(nets: Nets, task: Task[Any], side: int, device: torch.device) -> None:
    covers = torch.full((1, 3, side, side), 0.5, device=device)
    images = at_fixed_size(nets.contracts[1], covers)
    secrets, revealed = (
        covers.new_ones(1, *task.secret_shapes(each.shape[-1])[0]) for each in (covers, images)
    )
    with evaluating(nets):
        outputs = {
            "hnet": (output_and_terms(nets.hnet, covers, secrets)[0], covers),
            "rnet": (output_and_terms(nets.rnet, images)[0], revealed),
        }
    for name, (output, wanted) in outputs.items():
        shape = tuple(output.shape) if isinstance(output, torch.Tensor) else type(output).__name__
        if shape != tuple(wanted.shape):
            raise InputError(f"{name} should return a tensor {tuple(wanted.shape)}, not {shape}")
