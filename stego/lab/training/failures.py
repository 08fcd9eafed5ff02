"""Why a run failed, and what to try: numbers that stop being finite, and failures inside torch."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
from torch import Tensor

from stego.errors import StegoError, is_out_of_memory
from stego.lab.training.progress import Progress
from stego.lab.training.step import Step
from stego.system.terminal import counted


def diverged(step: Step, covers: Tensor, secrets: Tensor) -> StegoError:
    """Explains a run that keeps skipping, by repeating its last step with the same seed."""
    settings = step.settings.train
    places = (
        place for batch in step.batches(covers, secrets) for place in _not_finite(step, *batch)
    )
    place = next(places, None)
    where = " in this process" if step.ranks.count > 1 else ""
    found = (
        f"The first value that is not finite is in {place}"
        if place
        else f"The last step is finite when it is repeated{where}"
    )
    remedies = [f"a train.lr below {settings.lr:g}"]
    if settings.clip_norm is None:
        remedies.append("train.clip_norm=1")
    if step.precision.name == "fp16" and not step.loss_scale.dynamic:
        remedies.append("train.loss_scale=dynamic")
    if step.precision.name != "fp32":
        remedies.append("precision=fp32")
    return StegoError(
        f"training stopped: the loss or its gradient was not finite for {settings.max_skips} "
        f"steps in a row. {found}. Try {', or '.join(remedies)}"
    )


def check_mostly_finite(step: Step, progress: Progress) -> None:
    """Fails a run that has reached its limit without training for most of its steps."""
    if progress.skipped - step.loss_scale.halvings > progress.step / 2:
        raise StegoError(
            f"training failed: {progress.skipped:,} of {counted(progress.step, 'step')} were not "
            f"finite, and were skipped. Start a new run with a train.lr below "
            f"{step.settings.train.lr:g}"
        )


def broken_weight(step: Step) -> str | None:
    """Returns the name of the first weight that is not finite."""
    weights = step.nets.named_parameters()
    return next((name for name, weight in weights if not weight.isfinite().all()), None)


def _not_finite(step: Step, covers: Tensor, secrets: Tensor) -> Iterator[str]:
    """Yields the places that hold a NaN or an infinity, in the order of computing."""
    if name := broken_weight(step):
        yield f"the weight {name}"
    if not secrets.isfinite().all():
        yield "the sampler's secrets"
    places: list[str] = []

    def check(place: str, *values: object) -> None:
        if isinstance(values[-1], Tensor) and not values[-1].isfinite().all():
            places.append(place)

    with ExitStack() as undo, torch.compiler.set_stance("force_eager"):
        undo.callback(step.statistics.restore, step.statistics.copy())
        for name, module in step.nets.named_modules():
            place = f"the output of {name} ({type(module).__name__})"
            undo.callback(module.register_forward_hook(partial(check, place)).remove)
        weights = {name: w for name, w in step.nets.named_parameters() if w.requires_grad}
        for name, weight in weights.items():
            undo.callback(weight.register_hook(partial(check, f"the gradient of {name}")).remove)
        loss = step.objective(covers, step.objective.draw(covers, secrets, step.settings)).loss
        check("the loss", loss)
        scaled = loss * step.loss_scale.value
        gradients = torch.autograd.grad(scaled, list(weights.values()), allow_unused=True)
        norm = torch.nn.utils.get_total_norm([each for each in gradients if each is not None])
        check("the gradient's norm", norm)
        for name, buffer in step.nets.named_buffers():
            check(name, buffer)
    yield from places


@contextmanager
def explaining_failures() -> Iterator[None]:
    """Turns the failures that a user can mend from tracebacks into advice."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if advice := _advice(error):
            raise StegoError(advice) from error
        raise


def _advice(error: Exception) -> str | None:
    text = str(error).strip()
    first_line = text.partition("\n")[0].rstrip(". ")
    if is_out_of_memory(error):
        return (
            "out of memory; lower data.batch_size and raise train.accumulate to make up for it, "
            "or lower data.image_size or data.val_size"
        )
    if "DataLoader worker" in first_line:
        last_line = text.rpartition("\n")[2].rstrip(". ")
        return (
            f"a process that reads photos failed ({last_line}); it may have run out of memory "
            "or of shared memory, so lower data.workers"
        )
    if re.search("gloo|NCCL", text):
        return f"lost touch with another process, whose own message says why ({first_line})"
    if type(error).__module__.startswith(("torch._dynamo", "torch._inductor")):
        return f"torch.compile failed ({first_line}); set train.compile=false"
    return None
