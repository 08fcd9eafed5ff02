"""Checkpoints: a weights file that also holds the optimizers, the loss scale and the progress."""

import re
from pathlib import Path

from stego.errors import InputError
from stego.models import ModelSettings
from stego.terminal import counted, remark
from stego.training.loss_scale import LossScale
from stego.training.progress import Progress
from stego.training.run_folder import RunFolder
from stego.training.step import Step
from stego.weights import Description, Weights, read_weights, snapshot, write_weights

_NAME = re.compile(r"step_(\d+)\.safetensors")
_OPTIMIZER = "optimizer."
_LIVE = "live."
_ADVERSARY = "adversary."


def take_checkpoint(
    folder: RunFolder, model: ModelSettings, step: Step, progress: Progress
) -> Weights:
    """A copy of the run's state, which another thread can write while training goes on."""
    # The plain names go to the weights that inference should use.
    tensors = dict(step.average.nets.state_dict())
    if step.average.nets is not step.nets:
        tensors |= step.nets.state_dict(prefix=_LIVE)
    if step.objective.adversary is not None:
        tensors |= step.objective.adversary.state_dict(prefix=_ADVERSARY)
    tensors |= {_OPTIMIZER + name: tensor for name, tensor in step.optimizers.tensors().items()}
    training = {
        "progress": progress.model_dump(),
        "optimizer": step.optimizers.kind,
        "loss_scale": step.loss_scale.model_dump(),
        "average_updates": step.average.updates,
    }
    description = Description(model=model, step=progress.step, training=training)
    path = folder.checkpoints / f"step_{progress.step:08}.safetensors"
    return Weights(path, description, snapshot(tensors))


def write_checkpoint(checkpoint: Weights, kept: int) -> None:
    write_weights(checkpoint.path, checkpoint.description, checkpoint.tensors)
    # Later ones can only be damaged files that resuming passed over.
    stored = _newest_first(checkpoint.path.parent)
    for path in [path for step, path in stored if step <= checkpoint.description.step][kept:]:
        path.unlink()


def newest_checkpoint(folder: RunFolder) -> Weights | None:
    """The newest checkpoint that is whole, or None if the run has not written any."""
    stored = _newest_first(folder.checkpoints) if folder.is_resumed else []
    problems: list[str] = []
    for step, path in stored:
        try:
            checkpoint = read_weights(path)
        except InputError as error:
            problems.append(str(error))
            continue
        if problems:
            cost = counted(stored[0][0] - step, "step")
            remark(f"Going back to the checkpoint of step {step:,}, at a cost of {cost}:")
            for problem in problems:
                remark(f"  {problem}")
        return checkpoint
    # Starting again from step 0 would write over these.
    if folder.best.exists() or folder.last.exists():
        raise InputError(
            f"no checkpoint is whole ({problems[0] if problems else 'there are none'}); "
            f"start a new run with --set train.start_from={folder.path}"
        )
    return None


def restore(checkpoint: Weights, step: Step) -> Progress:
    """Rates, betas and the precision stay as the present settings have them."""
    training = checkpoint.description.training
    if training is None:
        raise InputError(f"{checkpoint.path} holds weights only, so training cannot resume from it")
    checkpoint.load_into(step.average.nets)
    checkpoint.load_into(step.nets, _LIVE if checkpoint.under(_LIVE) else "")
    if step.objective.adversary is not None and (stored := checkpoint.under(_ADVERSARY)):
        step.objective.adversary.load_state_dict(stored)
    step.average.updates = training["average_updates"]
    if training["optimizer"] == step.optimizers.kind:
        step.optimizers.load(checkpoint.under(_OPTIMIZER))
    else:
        remark(f"The optimizer was {training['optimizer']}; {step.optimizers.kind} starts afresh")
    loss_scale = LossScale.model_validate(training["loss_scale"])
    if loss_scale.dynamic and step.loss_scale.dynamic:
        step.loss_scale = loss_scale
    return Progress.model_validate(training["progress"])


def _newest_first(folder: Path) -> list[tuple[int, Path]]:
    matches = ((_NAME.fullmatch(path.name), path) for path in folder.iterdir())
    return sorted(((int(match[1]), path) for match, path in matches if match), reverse=True)
