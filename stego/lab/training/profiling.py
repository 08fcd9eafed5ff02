"""Where a training step's time and operations go, as `stego bench --profile` prints it."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, get_args

from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from stego.lab.attacks.differentiable import StepShapes
from stego.lab.devices import wait_for
from stego.lab.seeding import seeded
from stego.lab.training.runners import PartName, ResultT, Runner
from stego.lab.training.trainer import Trainer

_PARTS = get_args(PartName)
_WARM_UP_STEPS = 3
# Steps differ by the attack that they draw, so the mean needs many, unless they are slow.
_MOST_STEPS = 200
_FEWEST_STEPS = 3
_MOST_SECONDS = 15


class _Meter(Runner):
    """Runs the parts through another runner, and charges what a gauge reads to the part in hand."""

    def __init__(self, runner: Runner, gauge: Callable[[], float]) -> None:
        self.is_compiled, self.replays = runner.is_compiled, runner.replays
        self.totals = dict.fromkeys(_PARTS, 0.0)
        self._runner = runner
        self._gauge = gauge
        self._part: PartName = "data"
        self._last_reading = gauge()

    def switch_to(self, part: PartName) -> None:
        reading = self._gauge()
        self.totals[self._part] += reading - self._last_reading
        self._part, self._last_reading = part, reading

    def shapes_of(self, attack: int) -> Sequence[StepShapes]:
        return self._runner.shapes_of(attack)

    def one_pass(self) -> AbstractContextManager[None]:
        return self._runner.one_pass()

    def run(
        self,
        part: PartName,
        function: Callable[..., ResultT],
        *arguments: Any,
        is_compilable: bool = True,
    ) -> ResultT:
        self.switch_to(part)
        result = self._runner.run(part, function, *arguments, is_compilable=is_compilable)
        # The backward pass takes the parts in reverse, and enters each through one of its results.
        for output in tree_leaves(result):
            if isinstance(output, Tensor) and output.grad_fn is not None:
                output.grad_fn.register_prehook(lambda _: self.switch_to(part))
        return result


class _OperationCounter(TorchDispatchMode):
    """Counts torch's operations, less views. On a GPU, each is at least one kernel's launch."""

    count = 0

    def __torch_dispatch__(
        self, operation: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        self.count += not operation.is_view
        return operation(*args, **(kwargs or {}))


def profile(trainer: Trainer) -> dict[str, Any]:
    """Returns each part's mean `ms` and `operations` in a step, forward and backward together."""
    objective = trainer.step.objective

    def clock_ms() -> float:
        wait_for(trainer.device)
        return 1000 * time.perf_counter()

    with trainer.stepping() as step:

        def means(meter: _Meter, most_steps: int) -> tuple[dict[str, float], int]:
            began, steps = time.perf_counter(), 0
            with _running_with(meter, trainer), seeded(0):
                while steps < most_steps:
                    step()
                    meter.switch_to("data")
                    steps += 1
                    if steps >= _FEWEST_STEPS and time.perf_counter() - began > _MOST_SECONDS:
                        break
            return {part: total / steps for part, total in meter.totals.items()}, steps

        for _ in range(_WARM_UP_STEPS):
            step()
        times, steps = means(_Meter(objective.runner, clock_ms), _MOST_STEPS)
        # The counter cannot see into a compiled part, so it always counts the plain step.
        with _OperationCounter() as counter:  # type: ignore[no-untyped-call]
            operations, _ = means(_Meter(Runner(), lambda: counter.count), steps)
    return {
        "steps": steps,
        "compiled": objective.runner.is_compiled,
        "parts": {part: {"ms": times[part], "operations": operations[part]} for part in _PARTS},
    }


@contextmanager
def _running_with(runner: Runner, trainer: Trainer) -> Iterator[None]:
    objective = trainer.step.objective
    before, objective.runner = objective.runner, runner
    try:
        yield
    finally:
        objective.runner = before


def profile_lines(result: dict[str, Any]) -> list[str]:
    whole = Counter[str]()
    for part in result["parts"].values():
        whole.update(part)
    rows = {name.capitalize(): part for name, part in result["parts"].items()} | {"Step": whole}
    kind = "compiled" if result["compiled"] else "plain"
    return [
        f"A {kind} step, forward and backward: means of {result['steps']}",
        f"{'Part':9}  {'ms':>9}  Share  Plain operations",
        *(
            f"{title:9}  {x['ms']:9,.2f}  {x['ms'] / whole['ms']:5.0%}  {x['operations']:16,.0f}"
            for title, x in rows.items()
        ),
    ]
