"""Compiles all of a run's graphs before it steps, so that a rare attack holds nothing up later."""

from collections.abc import Iterator

import torch
from torch import Tensor

from stego.lab.attacks.plans import Operation
from stego.lab.nets.base import keeping_buffers
from stego.lab.seeding import keeping_generators
from stego.lab.training.objective import Objective, PassPlan
from stego.lab.training.phases import Timeline
from stego.lab.training.settings import Settings

# Enough to meet each of the few forms that an attack has, such as a median's windows.
_DRAWS = 24


def warm_up(objective: Objective, timeline: Timeline, covers: Tensor, secrets: Tensor) -> None:
    """Runs a pass with each form of each attack. Weights, buffers and generators stay the same."""
    variants = list(zip(*(stage.attacks for stage in timeline.stages), strict=True))
    objective.runner.prepare(variants, (covers.shape[-1], covers.shape[-2]))
    weights = [weight for weight in objective.parameters() if weight.requires_grad]
    seen: set[object] = set()
    with keeping_generators(), keeping_buffers(objective):
        for settings, attack in _attacks_in_use(timeline):
            for _ in range(_DRAWS):
                plan = objective.draw(covers, secrets, settings, attack)
                if (form := _form_of(plan)) not in seen:
                    seen.add(form)
                    with objective.runner.one_pass():
                        torch.autograd.grad(
                            objective(covers, plan).loss, weights, allow_unused=True
                        )


def _attacks_in_use(timeline: Timeline) -> Iterator[tuple[Settings, int]]:
    """Yields each variant of each attack once, as settings that have it and its number in them."""
    for number in range(len(timeline.stages[0].attacks)):
        if any(stage.attacks[number].weight for stage in timeline.stages):
            variants = {repr(stage.attacks[number]): stage for stage in timeline.stages}
            yield from ((stage, number) for stage in variants.values())


def _form_of(plan: PassPlan) -> object:
    """Returns what is equal for plans that the same graphs serve."""

    def signature(operation: Operation) -> object:
        arguments = operation.arguments if operation.is_compilable else ()
        return operation.function, *(x.shape if isinstance(x, Tensor) else x for x in arguments)

    return tuple(map(signature, plan.batch.attack.image.operations))
