"""Finding where a run's numbers stop being finite, and saying what to try."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor

from stego.errors import StegoError
from stego.training.plan import Plan
from stego.training.step import Step


def diverged(plan: Plan, covers: Tensor, secrets: Tensor) -> StegoError:
    """The error for a run that keeps skipping, given its last step's pictures."""
    settings = plan.settings.train
    plan.seed(plan.progress.step - 1)
    batches = zip(
        covers.chunk(settings.accumulate), secrets.chunk(settings.accumulate), strict=True
    )
    places = (place for batch in batches for place in _not_finite(plan.step, *batch))
    place = next(places, None)
    found = f"The first value that is not finite is in {place}" if place else _elsewhere(plan)
    remedies = [f"a train.lr below {settings.lr:g}"]
    if settings.clip_norm is None:
        remedies.append("train.clip_norm=1")
    if plan.precision.name == "fp16" and not plan.step.loss_scale.dynamic:
        remedies.append("train.loss_scale=dynamic")
    if plan.precision.name != "fp32":
        remedies.append("precision=fp32")
    return StegoError(
        f"training stopped: the loss or its gradient was not finite for {settings.max_skips} "
        f"steps in a row. {found}. Try {', or '.join(remedies)}"
    )


def broken_weight(step: Step) -> str | None:
    """The name of the first weight that is not finite."""
    weights = step.nets.named_parameters()
    return next((name for name, weight in weights if not weight.isfinite().all()), None)


def _elsewhere(plan: Plan) -> str:
    where = " in this process" if plan.ranks.count > 1 else ""
    return f"The last step is finite when it is repeated{where}"


def _not_finite(step: Step, covers: Tensor, secrets: Tensor) -> Iterator[str]:
    """The places that hold a NaN or an infinity, in the order that they are computed."""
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
        loss, _, _ = step.objective(covers, secrets)
        check("the loss", loss)
        scaled = loss * step.loss_scale.value
        gradients = torch.autograd.grad(scaled, list(weights.values()), allow_unused=True)
        norm = torch.nn.utils.get_total_norm([each for each in gradients if each is not None])
        check("the gradient's norm", norm)
        for name, buffer in step.nets.named_buffers():
            check(name, buffer)
    yield from places
